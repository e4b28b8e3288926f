"""The settings of a template, which protocols read. `Template` adds what depends on the protocol."""

import codecs
import hashlib
from collections.abc import Sequence
from itertools import combinations

from celeryflow.files.codecs.number_formats import PLAIN_FORMAT, ExplicitFormat
from celeryflow.files.columns import LAYOUT_KEY, ROW_COUNT_KEY, Column, Layout, Total, parse_columns
from celeryflow.files.errors import TemplateError

SECTIONS = ("head", "body", "tail")
NEXT_LINE = "\x85"  # EBCDIC's line break

_ASCII_LINE_BREAKS = ("\r\n", "\n", "\r")


class TemplateSpec:
    def __init__(
        self,
        protocol: str,
        *,
        head: Sequence[Column | str] = (),
        body: Sequence[Column | str] = (),
        tail: Sequence[Column | str] = (),
        layouts: Sequence[Layout] = (),
        sums: Sequence[str] = (),
        statistics: Sequence[str] = (),
        encoding: str = "utf-8",
        line_break: str = "\r\n",
        final_line_break: bool = True,
        separator: str | None = None,
        starts_with_separator: Sequence[str] = (),
        ends_with_separator: Sequence[str] = (),
        lenient: bool = False,
        count_columns: Sequence[Column | str] = (),
        ignore_other_columns: bool = False,
        escape_formulas: bool = True,
        has_header: bool = True,
        decimal_separator: str = ".",
        grouping_separator: str | None = None,
        currency_symbol: str | None = None,
        blocking_factor: int = 1,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        if bool(body) == bool(layouts):
            raise TemplateError("A template needs either 'body' or 'multiBodys' (layouts), and not both.")
        self.protocol = protocol.strip().upper()
        self.head = parse_columns(head, "head")
        self.tail = parse_columns(tail, "tail")
        self.layouts = tuple(layouts) or (Layout("body", parse_columns(body, "body")),)
        self.has_layouts = bool(layouts)
        self.body = tuple({column.name: column for layout in self.layouts for column in layout.columns}.values())
        self.row_keys = [column.name for column in self.body] + [LAYOUT_KEY] * self.has_layouts
        self.totals = (Total(ROW_COUNT_KEY), *map(Total.parse_sum, sums), *map(Total.parse_statistic, statistics))
        self.encoding = _normalize_encoding(encoding)
        # Lines are found in the raw bytes. A file whose encoding does not allow that is processed as UTF-8.
        self.line_encoding = self.encoding if _extends_ascii(self.encoding) else "utf-8"
        self.line_break = line_break
        self.final_line_break = final_line_break
        self.separator = self._get_default_separator() if separator is None else separator
        self.starts_with_separator = tuple(starts_with_separator)
        self.ends_with_separator = tuple(ends_with_separator)
        self.lenient = lenient
        self.count_columns = parse_columns(count_columns, "protocolDataType")
        self.ignore_other_columns = ignore_other_columns
        self.escape_formulas = escape_formulas
        self.has_header = has_header
        self.number_format = ExplicitFormat(decimal_separator, grouping_separator or "", currency_symbol or "")
        self.blocking_factor = blocking_factor
        self._validate()

    @property
    def is_ebcdic(self) -> bool:
        return "0".encode(self.encoding) == b"\xf0"

    def list_all_columns(self) -> list[Column]:
        return [*self.head, *(column for layout in self.layouts for column in layout.columns), *self.tail]

    def compute_fingerprint(self) -> str:
        """Return a digest that is equal for templates whose rows and totals can be mixed in one file."""
        line_format = self.protocol, self.encoding, self.separator, self.line_break, self.escape_formulas
        edges = "body" in self.starts_with_separator, "body" in self.ends_with_separator
        settings: tuple[object, ...] = (line_format, edges, self.layouts, self.totals)
        # Stored parts contain this digest, so these settings contribute only if they are used.
        attributes = [(column.overpunch, column.implied) for column in self.list_all_columns()]
        if self.number_format != PLAIN_FORMAT or set(attributes) != {(False, None)}:
            settings += (self.number_format, attributes)
        return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]

    def _get_default_separator(self) -> str:
        raise NotImplementedError

    def _validate(self) -> None:
        self._validate_line_settings()
        names = [layout.name for layout in self.layouts]
        if len(set(names)) < len(names):
            raise TemplateError("Two layouts have the same name. Give each a unique name.")
        if self.has_layouts and any(column.name == LAYOUT_KEY for column in self.body):
            raise TemplateError(f"{LAYOUT_KEY!r} holds the name of a row's layout. Rename that column.")
        for first, second in combinations(self.totals, 2):
            if first.key == second.key and not (first.column == second.column and first.excludes(second)):
                reason = "Keep one, or give them conditions that no row meets together."
                raise TemplateError(f"The total {first.key!r} is defined twice. {reason}")

    def _validate_line_settings(self) -> None:
        is_fixed = self.protocol == "FIXED"
        if self.line_break not in (*_ASCII_LINE_BREAKS, *[""] * is_fixed, *[NEXT_LINE] * self.is_ebcdic):
            raise TemplateError(
                rf"The line break must be '\r\n', '\n', '\r', '\x85' in EBCDIC or '' in FIXED, not {self.line_break!r}."
            )
        if not self.separator or {"\r", "\n"} & set(self.separator):
            raise TemplateError(f"separator={self.separator!r} cannot be empty or contain a line break.")
        for section in self.starts_with_separator + self.ends_with_separator:
            if section not in SECTIONS:
                raise TemplateError(f"{section!r} is not a section. Use head, body or tail.")
        if self.blocking_factor != 1 and not (is_fixed and self.tail and 1 < self.blocking_factor <= 1000):
            reason = "needs the FIXED protocol, a tail, and a value from 1 to 1000."
            raise TemplateError(f"blocking_factor={self.blocking_factor!r} {reason}")


def _normalize_encoding(name: str) -> str:
    try:
        encoding = codecs.lookup(name).name.removesuffix("-sig")
        "\r\n,09azAZ".encode(encoding)
    except LookupError, UnicodeError:
        raise TemplateError(f"encoding={name!r} is not a Python text codec. Name one such as UTF-8 or GBK.") from None
    return encoding


def _extends_ascii(encoding: str) -> bool:
    """Whether ASCII bytes stand for themselves, and lines decode independently of each other."""
    ascii_text = "\r\n |,09azAZ+~"
    is_stateful = encoding.startswith("iso2022")
    return ascii_text.encode(encoding, "replace") == ascii_text.encode() and not is_stateful
