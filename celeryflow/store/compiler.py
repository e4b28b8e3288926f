"""Compiles template strings to SQL. An interpolated value is always a bound parameter, never SQL text.

SQL is composed only from other templates, and from the fragments below, which hide the differences between dialects.
"""

import json
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import chain
from string.templatelib import Template
from typing import Any, NamedTuple, get_args


class Sql(NamedTuple):
    """`params` belong between consecutive `segments`."""

    segments: Sequence[str]
    params: Sequence[Any]


type Fragment = Callable[[bool], Template | Sql]  # takes is_sqlite

_MAX_INLINE_ROWS = 4
_SQL_TYPES = {int: "bigint", float: "float8", bool: "boolean"}
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def compile_query(query: Template, *, is_sqlite: bool) -> Sql:
    segments: list[str] = [""]
    params: list[Any] = []
    _append(query, segments, params, is_sqlite)
    return Sql(tuple(segments), params)


def _append(query: Template | Sql, segments: list[str], params: list[Any], is_sqlite: bool) -> None:
    if isinstance(query, Sql):
        segments[-1] += query.segments[0]
        segments += query.segments[1:]
        params += query.params
        return
    for text, value in zip(query.strings, query.values, strict=False):
        segments[-1] += text
        if type(value) is Template:
            _append(value, segments, params, is_sqlite)
        elif callable(value):
            _append(value(is_sqlite), segments, params, is_sqlite)
        else:
            params.append(value)
            segments.append("")
    segments[-1] += query.strings[-1]


def by_dialect(*, postgres: Template, sqlite: Template = t"") -> Fragment:
    return lambda is_sqlite: sqlite if is_sqlite else postgres


# A SQLite transaction locks the whole file. FOR UPDATE would also block PostgreSQL's readers that only lock the key.
LOCK = by_dialect(postgres=t"FOR NO KEY UPDATE")
LOCK_OR_SKIP = by_dialect(postgres=t"FOR NO KEY UPDATE SKIP LOCKED")


def one_of(values: Collection[str] | Collection[int]) -> Fragment:
    """Complete `column {one_of(values)}`. Strings must be printable, so that a JSON array is a valid array literal."""
    if len(values) == 1:
        return lambda _: Sql(("= ", ""), list(values))
    text = _encode_json(list(values))
    return by_dialect(postgres=t"= ANY({f'{{{text[1:-1]}}}'})", sqlite=t"IN (SELECT value FROM json_each({text}))")


def as_filter(condition: Template) -> Template:
    """Keep `condition` from selecting an index, where another condition in the query selects fewer rows."""
    return t"({condition}) IS TRUE"


def as_table(columns: str, rows: Sequence[Sequence[Any]]) -> Fragment:
    """Return a subquery that yields `rows`. `columns` is like "run_id bigint, node text".

    A few rows are bound as they are, so the planner treats a batch of one like a statement on constants.
    """

    def render(is_sqlite: bool) -> Sql:
        if 0 < len(rows) <= _MAX_INLINE_ROWS:
            return Sql(_render_inline_rows(columns, len(rows), is_sqlite), list(chain.from_iterable(rows)))
        # PostgreSQL unpacks an array for each column faster than an array for each row.
        params = [_encode_json(each) for each in ([rows] if is_sqlite else zip(*rows, strict=True))]
        segments = _render_json_rows(columns, is_sqlite)
        return Sql(segments, params or ["[]"] * (len(segments) - 1))

    return render


@cache
def _render_inline_rows(columns: str, row_count: int, is_sqlite: bool) -> list[str]:
    cells = (f"? AS {name}" if is_sqlite else f"CAST(? AS {kind}) AS {name}" for name, kind in _parse(columns))
    return f"({' UNION ALL '.join([f'SELECT {", ".join(cells)}'] * row_count)})".split("?")


@cache
def _render_json_rows(columns: str, is_sqlite: bool) -> list[str]:
    names = [name for name, _ in _parse(columns)]
    if is_sqlite:
        cells = ", ".join(f"json_extract(value, '$[{index}]') AS {name}" for index, name in enumerate(names))
        return f"(SELECT {cells} FROM json_each(?))".split("?")
    cells = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in _parse(columns))
    arrays = ", ".join(["jsonb_array_elements_text(CAST(? AS jsonb))"] * len(names))
    return f"(SELECT {cells} FROM ROWS FROM ({arrays}) AS given ({', '.join(names)}))".split("?")


def _parse(columns: str) -> list[list[str]]:
    return [column.split() for column in columns.split(",")]


def list_columns(row_type: type, table: str = "") -> Template:
    """Return the select list for a dataclass or a named tuple."""
    return Template(", ".join(f"{table}.{name}" if table else name for name in row_type.__annotations__))


def declare_columns(row_type: type) -> str:
    """Return the `columns` of `as_table` for a dataclass or a named tuple."""
    types = {name: (*get_args(hint), hint)[0] for name, hint in row_type.__annotations__.items()}
    return ", ".join(f"{name} {_SQL_TYPES.get(each, 'text')}" for name, each in types.items())
