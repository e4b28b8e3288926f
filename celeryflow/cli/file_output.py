"""The output of `celeryflow file`. Unlike other output, a file's cells are never masked, wrapped or shortened."""

import functools
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
lazy from rich.progress import DownloadColumn, Progress

lazy from celeryflow.files import storage


@contextmanager
def show_progress(action: str, urls: Iterable[str]) -> Iterator[Callable[[int], object] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    total_size = sum(entry.size for entry in map(storage.stat, urls) if entry)
    with Progress(
        *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        yield functools.partial(bar.advance, bar.add_task(action, total=total_size))


def report_output(url: str, summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_exact_json({"file": storage.redact_url(url), "summary": summary})
    else:
        print_line(f"Wrote {storage.redact_url(url)}: {format_fields(summary)}")


def print_records(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in names:
        is_numeric = any(type(row.get(name)) in (int, float, Decimal) for row in rows)
        table.add_column(Text(_escape_control_characters(name)), justify="right" if is_numeric else "left")
    for row in rows:
        table.add_row(*(Text(_escape_control_characters(_format_value(row.get(name)))) for name in names))
    click.secho(_escape_control_characters(title), bold=True)
    if rows:
        Console(width=1 << 21).print(table, "")  # wide enough that no value is truncated


def print_exact_json(content: object) -> None:
    text = json.dumps(content, default=_format_value, ensure_ascii=False, indent=2)
    click.echo("".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text))


def print_line(text: str) -> None:
    click.echo(_escape_control_characters(text))


def format_fields(record: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {_format_value(value)}" for name, value in record.items())


def _format_value(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


def _escape_control_characters(text: str) -> str:
    """Prevent a file's content from sending escape sequences to the terminal."""
    return "".join(char if char.isprintable() or char in "\u3000\xa0" else ascii(char)[1:-1] for char in text)
