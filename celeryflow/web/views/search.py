"""Runs across flows, and the filters that bulk actions share with that list."""

from collections.abc import Sequence
from urllib.parse import unquote

from pydantic import BaseModel, ConfigDict

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.search import RunFilter
from celeryflow.engine.diagnostics import search
from celeryflow.engine.diagnostics.attention import find_concern_members
from celeryflow.engine.runs.keys import get_run
from celeryflow.errors import InvalidInput
from celeryflow.model.names import check_key
from celeryflow.web.views import JsonObject, Offset
from celeryflow.web.views.flows import get_display_state, list_flow_names

_MAX_PAGE_SIZE = 200


class SearchFilters(BaseModel):
    """The arguments of CeleryFlow.search(), and `concern`, which is the id of a cause on the overview."""

    model_config = ConfigDict(extra="forbid")

    flow: str | None = None
    state: str | None = None
    key: str | None = None
    error: str | None = None
    ended_after: str | None = None
    ended_before: str | None = None
    partition: str | None = None
    first: str | None = None
    last: str | None = None
    backfill: str | None = None
    concern: str | None = None

    def build(self, app: CeleryFlow, runs: Sequence[tuple[str, str]] | None = None) -> RunFilter:
        """`runs` restricts the filter to these flows and keys."""
        engine, run_ids = app.runtime.engine, None
        if self.concern is not None:
            run_ids = find_concern_members(engine, list_flow_names(app), self.concern)
        if runs is not None:
            selected_ids = {get_run(engine, check_key(flow, "flow name"), check_key(key)).id for flow, key in runs}
            run_ids = selected_ids if run_ids is None else run_ids & selected_ids
        return search.build_run_filter(
            engine,
            app.runtime.timezone,
            **self.model_dump(exclude={"partition", "concern"}),
            partition=None if self.partition is None else parse_partition(self.partition),
            run_ids=run_ids,
        )


def search_runs(app: CeleryFlow, *, limit: int = 50, offset: Offset = 0, **filters: str) -> JsonObject:
    if not 1 <= limit <= _MAX_PAGE_SIZE:
        raise InvalidInput(f"limit must be from 1 to {_MAX_PAGE_SIZE}; got {limit}.")
    engine, run_filter = app.runtime.engine, SearchFilters(**filters).build(app)
    return {
        "total": search.count_runs(engine, run_filter),
        "runs": [
            {name: getattr(run, name) for name in ("flow", "key", "created_at", "ended_at", "error")}
            | {"state": get_display_state(run)}
            for run in search.list_runs(engine, run_filter, limit, offset=offset)
        ],
        "flows": sorted(engine.catalog.names),
    }


def parse_partition(text: str) -> dict[str, str]:
    """`text` is formatted as in a key, such as "fund=A/side=in"."""
    pairs = [pair.partition("=") for pair in text.split("/") if pair]
    if not pairs or not all(separator for _, separator, _ in pairs):
        raise InvalidInput(f"Write a partition as NAME=VALUE; got {text!r:.80}.")
    return {name: unquote(value) for name, _, value in pairs}
