"""Files that a flow delivers: their URLs, and how their parts are published."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Any
from uuid import uuid4

from celeryflow import files
from celeryflow.api.context import Context
from celeryflow.engine.execution.event_loop import resolve_awaitable
from celeryflow.files import storage
from celeryflow.files.columns import ROW_COUNT_KEY
from celeryflow.files.storage.urls import split_path
from celeryflow.recipes.paths import PathTemplate, render_sibling_url, render_url, validate_path_template
from celeryflow.recipes.staging import StagingArea

type RecordSource = Mapping[str, Any] | Callable[[Context], Mapping[str, Any] | Awaitable[Mapping[str, Any]]] | None
type PartsByFile = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Exported:
    """A published file. `totals` holds its count, sums and statistics."""

    url: str
    totals: dict[str, int | Decimal]

    @property
    def name(self) -> str:
        return split_path(self.url)[1]

    @property
    def rows(self) -> int:
        return int(self.totals[ROW_COUNT_KEY])


@dataclass
class OutputSpec(ABC):
    url: PathTemplate
    template: files.TemplateLike
    _: KW_ONLY
    head: RecordSource = None
    tail: RecordSource = None
    marker: str | None = None
    rounding: str | None = None

    def __post_init__(self) -> None:
        for path in self.url, *filter(None, [self.marker]):
            validate_path_template(path)
        self.template = files.Template.load(self.template)

    @abstractmethod
    def render_directory(self, ctx: Context) -> str: ...

    def _merge_parts(self, part_names: Sequence[str], staging: StagingArea, ctx: Context) -> Exported:
        head, tail = (
            resolve_awaitable(record(ctx)) if callable(record) else record for record in (self.head, self.tail)
        )
        url = staging.get_url(uuid4().hex)
        return Exported(url, files.merge(map(staging.get_url, part_names), url, self.template, head=head, tail=tail))

    def _list_marker_urls(self, urls: list[str], ctx: Context) -> list[str]:
        if not self.marker:
            return []
        if self.marker.startswith("."):
            return [url + self.marker for url in urls]
        return [render_sibling_url(self.render_directory(ctx), self.marker, ctx)]

    def _write_markers(self, urls: list[str], ctx: Context) -> None:
        for marker_url in self._list_marker_urls(urls, ctx):
            storage.write_bytes(marker_url, b"")


@dataclass
class OutFile(OutputSpec):
    """A file to write. `head` and `tail` are dicts, or functions of ctx; counts and sums are filled in."""

    def render_directory(self, ctx: Context) -> str:
        return split_path(render_url(self.url, ctx))[0]

    def publish(self, parts: PartsByFile, staging: StagingArea, ctx: Context) -> Exported:
        url, staged_file = render_url(self.url, ctx), self._merge_parts(parts.get("", ()), staging, ctx)
        staging.fail_if_superseded()
        storage.move(staged_file.url, url)
        self._write_markers([url], ctx)
        return Exported(storage.redact_url(url), staged_file.totals)


@dataclass
class OutFolder(OutputSpec):
    """A directory to write files in. None is published before all are merged, and the marker is written last."""

    def render_directory(self, ctx: Context) -> str:
        return render_url(self.url, ctx)

    def publish(self, parts: PartsByFile, staging: StagingArea, ctx: Context) -> list[Exported]:
        directory = self.render_directory(ctx)
        urls = {name: storage.join(directory, name) for name in sorted(parts)}
        staged_files = {name: self._merge_parts(parts[name], staging, ctx) for name in urls}
        staging.fail_if_superseded()
        obsolete_urls = [storage.join(directory, name) for name in staging.read_manifest() if name not in urls]
        for url in self._list_marker_urls([*urls.values(), *obsolete_urls], ctx) + obsolete_urls:
            storage.remove(url)
        staging.write_manifest(list(urls))
        for name, url in urls.items():
            storage.move(staged_files[name].url, url)
        self._write_markers(list(urls.values()), ctx)
        return [Exported(storage.redact_url(url), staged_files[name].totals) for name, url in urls.items()]
