"""A node's log: by page, by search, or whole."""

import re
from collections.abc import Iterator
from copy import replace
from dataclasses import asdict

from celeryflow.api.flows import CeleryFlow
from celeryflow.domain.reports import LogChunk
from celeryflow.engine.runs.keys import get_run
from celeryflow.web.views import JsonObject

_CHUNKS_PER_QUERY = 200
_MAX_PAGE_SIZE, _MAX_SCANNED_SIZE = 300_000, 20_000_000  # in characters
_MAX_ID = (1 << 63) - 1
_ANSI_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|)")


def get_logs(
    app: CeleryFlow, flow: str, *, key: str, node: str, shard: int = -1, before: int = _MAX_ID, search: str = ""
) -> JsonObject:
    """Return the newest lines before the chunk id `before`, oldest first. `search` is a case-insensitive substring."""
    inspection, address = app.runtime.engine.inspection, _resolve_address(app, flow, key, node, shard)
    chunks, page_size, scanned_size, cursor = list[LogChunk](), 0, 0, min(max(before, 0), _MAX_ID)

    def make_page(older: int | None) -> JsonObject:
        logs = [asdict(chunk) for chunk in reversed(chunks)]
        return {"logs": logs, "older": older, "total_size": inspection.measure_log(*address).one}

    while batch := inspection.get_logs_before(*address, cursor, _CHUNKS_PER_QUERY).rows:
        for chunk in batch:
            if page_size >= _MAX_PAGE_SIZE or len(chunks) >= _CHUNKS_PER_QUERY or scanned_size >= _MAX_SCANNED_SIZE:
                return make_page(cursor)
            lines = _ANSI_ESCAPE.sub("", chunk.text).splitlines(keepends=True)
            if text := "".join(line for line in lines if search.casefold() in line.casefold()):
                chunks.append(replace(chunk, text=text))
            cursor, page_size, scanned_size = chunk.id, page_size + len(text), scanned_size + len(chunk.text)
    return make_page(None)


def iterate_log_text(app: CeleryFlow, flow: str, *, key: str, node: str, shard: int = -1) -> Iterator[str]:
    """Yield the whole log in parts, with a heading wherever the attempt changes."""
    inspection, address = app.runtime.engine.inspection, _resolve_address(app, flow, key, node, shard)
    cursor, heading = 0, ""
    while batch := inspection.get_logs_after(*address, cursor, _CHUNKS_PER_QUERY).rows:
        parts = []
        for chunk in batch:
            if heading != (heading := _format_heading(chunk)):
                parts.append(heading)
            parts.append(_ANSI_ESCAPE.sub("", chunk.text))
        yield "".join(parts)
        cursor = batch[-1].id


def _resolve_address(app: CeleryFlow, flow: str, key: str, node: str, shard: int) -> tuple[int, str, int | None]:
    engine = app.runtime.engine
    row = get_run(engine, flow, key)
    engine.catalog.get_spec(flow, row.definition).check_node_name(node, key)
    return row.id, node, None if shard < 0 else min(shard, 1 << 30)


def _format_heading(chunk: LogChunk) -> str:
    shard = "" if chunk.shard is None else f"shard {chunk.shard}, "
    return f"== {shard}generation {chunk.generation}, attempt {chunk.attempt} ==\n"
