"""Terminal output. Passwords are masked, and untrusted text is never interpreted as markup or as escape sequences."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from celeryflow.cli.app_options import qualify_commands
from celeryflow.values import mask_passwords

# Control characters, surrogates, and bidirectional formatting characters.
UNSAFE_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"(?:`[^`]*`|\S)+")
_HANGING_INDENT = re.compile(r".{0,24}  (?:→ )?|[•→] ")  # a label or a bullet
_UNBOUNDED_WIDTH = 1 << 20


class Unmasked(str):
    """A run's key, or a command that contains one. Masking `pwd=` in it would make it name another run."""


def sanitize_text(text: str) -> str:
    masked = text if isinstance(text, Unmasked) else mask_passwords(text)
    return UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], masked)


def make_text(value: object, style: str = "") -> Text:
    return Text.assemble((sanitize_text(value if isinstance(value, Unmasked) else str(value)), style))


def make_truncated_text(text: str) -> Text:
    """For a table's last column: a terminal truncates it rather than wrapping it."""
    return Text(sanitize_text(text), no_wrap=True, overflow="ellipsis")


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        options.update(emoji=False, markup=False, highlight=False)
        return super().render_str(sanitize_text(text), **options)


stdout_console = _PlainConsole()
stderr_console = _PlainConsole(stderr=True)


def print_line(*parts: str | Text, console: Console = stdout_console) -> None:
    """Commands in a `str` get this invocation's app options. A `Text` is printed unchanged."""
    text = Text.assemble(*(_qualify_text(part) if isinstance(part, str) else part for part in parts))
    is_wrapped = console.is_terminal and "\n" not in text.plain
    console.print(_wrap_text(text, console.width) if is_wrapped else text, soft_wrap=True)


def print_warning(*parts: str | Text) -> None:
    print_line(make_text("Warning: ", "bold yellow"), *parts, console=stderr_console)


def print_error(message: str) -> None:
    print_line(make_text("Error: ", "bold red"), make_text(message), console=stderr_console)


def _qualify_text(text: str) -> Text:
    qualified = qualify_commands(text)
    return make_text(Unmasked(qualified) if isinstance(text, Unmasked) else qualified)


def _wrap_text(text: Text, width: int) -> Text:
    """Break between words, but never inside a `command`, so that it can be copied."""
    indent = len(prefix[0]) if (prefix := _HANGING_INDENT.match(text.plain)) else 0
    offsets: list[int] = []
    for word in _WORD.finditer(text.plain):
        line = text.plain[offsets[-1] if offsets else 0 : word.end()]
        if cell_len(line) + indent * bool(offsets) > width and word.start() > indent:
            offsets.append(word.start())
    lines = text.divide(offsets)
    for each in lines:
        each.rstrip()
    return Text(f"\n{' ' * indent}").join(lines)


def build_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """The last column wraps first. A header that starts with > is right-aligned. An empty column is omitted."""
    cells = [[_make_cell(value) for value in row] for row in rows]
    indexes = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    table = Table(box=None, pad_edge=False, header_style="bold dim")
    for index in indexes:
        name = headers[index].removeprefix(">")
        wraps = index == indexes[-1] or max(row[index].cell_len for row in cells) > stdout_console.width // 2
        table.add_column(
            name, justify="left" if name == headers[index] else "right", no_wrap=not wraps, overflow="fold"
        )
    for row in cells:
        table.add_row(*(row[index] for index in indexes))
    return table


def _make_cell(value: object) -> Text:
    return value if isinstance(value, Text) else make_text("" if value is None else value)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_renderable(build_table(headers, rows))


def print_renderable(content: RenderableType) -> None:
    """Fit the terminal. In a pipe, keep each row on one line."""
    if stdout_console.is_terminal:
        stdout_console.print(content)
        return
    for line in stdout_console.render_lines(content, stdout_console.options.update_width(_UNBOUNDED_WIDTH), pad=False):
        click.echo("".join(segment.text for segment in line).rstrip())


def print_page_footer(noun: str, offset: int, row_count: int, total_count: int, *, as_json: bool) -> None:
    """State the total unless the page holds every row. Beside JSON, it goes to standard error."""
    if row_count == total_count:
        return
    end = offset + row_count
    summary = f"{noun} {offset + 1:,} to {end:,} of {total_count:,}." if row_count else f"{noun}: {total_count:,}."
    advice = "The offset is past the last one." if not row_count else f"Next page: --offset {end}" * (end < total_count)
    print_line(make_text(f"{summary} {advice}".rstrip(), "dim"), console=stderr_console if as_json else stdout_console)


class _ConsoleLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = record.levelname.capitalize()
        label_style = "bold yellow" if record.levelno == logging.WARNING else "bold red"
        label = make_text(f"{level}: " * (record.levelno > logging.INFO), label_style)
        line = label + make_text(self.format(record), "" if label else "dim")
        # Only the console that draws live progress can print above it.
        is_interactive = stdout_console.is_terminal and stderr_console.is_terminal
        (stdout_console if is_interactive else stderr_console).print(line, soft_wrap=True)


@contextmanager
def redirect_logs() -> Iterator[None]:
    """Print the engine's warnings, and the log records of an embedded worker's nodes."""
    logger, handler = logging.getLogger("celeryflow"), _ConsoleLogHandler()
    handler.addFilter(lambda record: record.module != "lanes")  # a million shards may fail; commands show a few
    propagates, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagates
