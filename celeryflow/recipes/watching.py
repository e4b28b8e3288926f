"""Watching an imported file for a correction.

The importing run must be able to end, so a run of a companion flow, with the same key, does the polling. It receives
the version to compare with as a notification, which each new import of the file replaces.
"""

import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from celeryflow import files
from celeryflow.api.context import Context
from celeryflow.api.flow import Flow, declare_companion
from celeryflow.errors import WaitTimeout
from celeryflow.files import storage
from celeryflow.files.completeness import is_concurrent_change
from celeryflow.files.paging import combine_checksums, read_checksums
from celeryflow.files.references import ReadState
from celeryflow.files.storage.urls import copy_credentials, remove_credentials
from celeryflow.model.declarations import NodeOptions
from celeryflow.recipes.function import select_placement_options
from celeryflow.recipes.inputs import InFile, InputSpec, InputVersion
from celeryflow.states import NodeState

_NOTIFICATION = "imported"
_TIMESTAMP_RESOLUTION_SECONDS = 2.0


@dataclass(frozen=True)
class Baseline:
    """The content that was imported, or the last correction that was reported."""

    urls: list[str | None]  # of the file, its marker and its index
    version: str
    digest: str
    generation: int
    # Until then the file can be replaced without a change of `version`, so its content is compared.
    ambiguous_until: float | None


class FileWatcher:
    """Does nothing unless `source` has `watch`."""

    def __init__(self, flow: Flow, source: InputSpec, options: NodeOptions, suffix: str = "watch") -> None:
        self._flow, self._node = flow, options["name"]
        self._watch_flow: Flow | None = None
        if isinstance(source, InFile) and source.watch is not None:
            self._source = source
            self._watch_flow = declare_companion(flow, f"{flow.name}_{self._node}_{suffix}")
            watch_options: NodeOptions = {"name": "watch", "max_retries": 8, "autoretry_for": Exception}
            self._watch_flow.node(self._watch_file, **(watch_options | select_placement_options(options)))

    def start_watching(self, ctx: Context, items: list[InputVersion]) -> list[InputVersion]:
        """Return `items`, which together are the validated file."""
        if self._watch_flow:
            checksums: dict[int, str] = {}
            for item in items:
                checksums |= ReadState.deserialize(item.get_file_version().state).checksums or {}
            baseline = Baseline(
                [url and self._remove_credentials(url) for url in self._source.render_urls(ctx)],
                items[0].version,
                combine_checksums(checksums),
                ctx.generation,
                _get_ambiguity_end(),
            )
            if not (run := self._watch_flow.start(key=ctx.key)).is_new:
                run.rerun()
            self._set_baseline(ctx.key, baseline)
        return items

    def _watch_file(self, ctx: Context) -> None:
        source = self._source
        with suppress(WaitTimeout):
            baseline = Baseline(**ctx.wait_for(_NOTIFICATION, source.watch))
            description = f"a correction of {storage.redact_url(baseline.urls[0] or '')}"
            ctx.wait_until(
                lambda: self._poll(ctx, baseline), source.watch_poll or source.poll, source.watch, what=description
            )

    def _poll(self, ctx: Context, baseline: Baseline) -> bool:
        """Return True if there is nothing left to watch."""
        try:
            if not (current := self._read_if_changed(baseline)):
                return False
        except files.FileError as error:
            if not is_concurrent_change(error):
                ctx.log.warning("Cannot check for a correction. %s", error)
            return False
        if current.digest != baseline.digest:
            if not (run := self._flow.get(ctx.key)) or run.pruned:
                return True
            status = run.nodes[self._node]
            if status.state != NodeState.SUCCEEDED or status.generation != baseline.generation:
                return False  # the import has not ended, or will read the file again
            run.mark_stale(self._node, f"{storage.redact_url(baseline.urls[0] or '')} was corrected after its import")
        self._set_baseline(ctx.key, current)
        return False

    def _read_if_changed(self, baseline: Baseline) -> Baseline | None:
        """Return the file's current content, if it is complete and may differ from `baseline`."""
        url, marker, index = (url and copy_credentials(self._url_template, url) for url in baseline.urls)
        assert url
        entry, now = storage.stat(url), time.time()
        if entry is None or (entry.version == baseline.version and baseline.ambiguous_until is None):
            return None
        if isinstance(version := self._source.find_version(url, marker, index), str):
            return None
        with storage.open_source(url) as source:
            digest = combine_checksums(read_checksums(source))
        if source.version != version.version or storage.stat(url) != entry:
            return None
        if (version.version, digest) != (baseline.version, baseline.digest):
            return replace(baseline, version=version.version, digest=digest, ambiguous_until=_get_ambiguity_end())
        return replace(baseline, ambiguous_until=None) if now > (baseline.ambiguous_until or 0) else None

    def _set_baseline(self, key: str, baseline: Baseline) -> None:
        assert self._watch_flow
        self._watch_flow.notify(key, _NOTIFICATION, asdict(baseline))

    @property
    def _url_template(self) -> str:
        return "" if callable(self._source.url) else os.fspath(self._source.url)

    def _remove_credentials(self, url: str) -> str:
        """Credentials that `_url_template` can restore are not stored."""
        stored_url = remove_credentials(url)
        return stored_url if copy_credentials(self._url_template, stored_url) == url else url


def _get_ambiguity_end() -> float:
    return time.time() + _TIMESTAMP_RESOLUTION_SECONDS
