"""The elements of a template: columns, conditions, body layouts and control totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from celeryflow.files.errors import TemplateError

NUMERIC_TYPES = ("Integer", "Long", "BigDecimal", "Float", "Double")
TEXT_TYPES = ("String", "DigitalChar")
TYPES = (*TEXT_TYPES, *NUMERIC_TYPES, "Boolean", "Date")
ROW_COUNT_KEY = "totalCount"
LAYOUT_KEY = "_layout"
# U+3000 and U+00A0 are data in these formats, so `strip()` without an argument would be wrong.
WHITESPACE = "".join(map(chr, range(0x21)))

_TYPES_BY_LOWER_CASE = {name.lower(): name for name in TYPES}
_FLAGS = ("required", "overpunch", "implied")
_WIDTH = re.compile(r"\[\s*([0-9]{1,7})\s*(?:,\s*([0-9]{1,2})\s*)?\]")
_TERM = re.compile(r"\s*([^=(]+?)\s*(?:\(\s*([0-9]+)\s*,\s*([0-9]+)\s*\))?\s*=([^=:]+)")
# "Date", "String" and "Required" are plausible labels, and stay valid.
_ATTRIBUTE_AS_LABEL = re.compile(
    rf"(?i:{'|'.join(NUMERIC_TYPES)}|DigitalChar|Boolean|Date:.+)|{_WIDTH.pattern}|{'|'.join(_FLAGS)}|default:.*"
)


@dataclass(frozen=True)
class Column:
    """One field of a line. `width` is in bytes, and `scale` is the number of decimal places."""

    name: str
    type: str = "String"
    label: str = ""
    width: int | None = None
    scale: int = 0
    required: bool = False
    default: str | None = None
    pattern: str | None = None
    # Stored parts contain a digest of the repr, so `TemplateSpec.compute_fingerprint` adds these only if they are set.
    overpunch: bool = field(default=False, repr=False)
    implied: bool | None = field(default=None, repr=False)  # None means the protocol's default

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)
        if not self.name:
            raise TemplateError("A column has no name. Write it as name|label|attribute...")
        if self.type not in TYPES:
            raise TemplateError(f"{self.type!r} is not a type. Use one of: {', '.join(TYPES)}.", column=self.name)
        if self.type == "Date" and not self.pattern:
            raise TemplateError("A Date needs a pattern, such as Date:yyyyMMdd.", column=self.name)
        if self.width == 0 or not 0 <= self.scale <= 38:
            raise TemplateError("The width must be at least 1, and the scale from 0 to 38.", column=self.name)
        if (self.overpunch or self.implied) and self.type not in NUMERIC_TYPES:
            raise TemplateError(f"overpunch and implied need a numeric type, not {self.type}.", column=self.name)
        if self.overpunch and self.implied is False:
            raise TemplateError("An overpunch field has no decimal separator. Remove implied:false.", column=self.name)

    @classmethod
    def parse(cls, spec: str) -> Column:
        """Parse `name|label|attribute|attribute...`."""
        name, _, remainder = spec.partition("|")
        label, *attributes = remainder.split("|")
        settings: dict[str, Any] = {}
        for attribute in filter(str.strip, attributes):
            keyword, _, argument = attribute.partition(":")
            keyword = keyword.strip().lower()
            if keyword in _TYPES_BY_LOWER_CASE:
                settings.update(type=_TYPES_BY_LOWER_CASE[keyword], pattern=argument.strip() or None)
            elif match := _WIDTH.fullmatch(keyword):
                settings.update(width=int(match[1]), scale=int(match[2] or 0))
            elif keyword in _FLAGS and argument.strip().lower() in ("", "true", "false"):
                settings[keyword] = argument.strip().lower() != "false"
            elif keyword == "default":
                settings["default"] = argument
            else:
                raise TemplateError(
                    f"{attribute!r} in {spec!r} is not an attribute. Use a type ({', '.join(TYPES)}), "
                    "[width,scale], required, default:text, implied or overpunch."
                )
        if "type" not in settings and _ATTRIBUTE_AS_LABEL.fullmatch(label.strip()):
            raise TemplateError(
                f"{label!r} is in the label position of {spec!r}. Write {f'{name}||{remainder}'!r}, "
                f"or {f'{spec}|String'!r} if it is the label of a text column."
            )
        return cls(name.strip(), label=label.strip(), **settings)


def parse_columns(specs: Iterable[Column | str], section: str) -> tuple[Column, ...]:
    if isinstance(specs, str) or not all(isinstance(spec, Column | str) for spec in specs):
        raise TemplateError(f'The {section} must be a list of columns, such as ["amount|Amount|BigDecimal"].')
    columns = tuple(Column.parse(spec) if isinstance(spec, str) else spec for spec in specs)
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise TemplateError(f"The {section} has {count} columns named {name!r}. Give each a unique name.")
    return columns


@dataclass(frozen=True)
class Term:
    """`column=literal`, or `column(start,stop)=literal` for a substring."""

    column: str
    literal: str
    start: int = 0
    stop: int | None = None

    def matches(self, text: str) -> bool:
        return (text.strip(WHITESPACE) if self.stop is None else text[self.start : self.stop]) == self.literal


def parse_condition(text: str) -> tuple[Term, ...]:
    """Parse `[match:]term|term...`. An empty condition always holds."""
    terms = []
    for term in filter(None, text.strip().removeprefix("match:").split("|")):
        match = _TERM.fullmatch(term)
        if not match or not match[4].strip():
            raise TemplateError(
                f"Cannot parse the condition {text!r}. Write column=value or column(start,end)=value, joined by '|'. "
                "Callbacks to Java classes are not supported."
            )
        terms.append(Term(match[1], match[4].strip(), int(match[2] or 0), int(match[3]) if match[3] else None))
    return tuple(terms)


class Layout:
    """One record type of the body. A template with several selects the first whose condition holds."""

    def __init__(self, name: str, columns: Iterable[Column | str], condition: str = "") -> None:
        self.name = name
        self.columns = parse_columns(list(columns), f"layout {name!r}" if condition else "body")
        self.names = tuple(column.name for column in self.columns)
        self.condition = parse_condition(condition)
        for term in self.condition:
            if term.column not in self.names:
                raise TemplateError(f"The condition of layout {name!r} tests {term.column!r}, which it does not have.")
        self.indexed_terms = [(self.names.index(term.column), term) for term in self.condition]

    def matches(self, fields: Sequence[str]) -> bool:
        return all(index < len(fields) and term.matches(fields[index]) for index, term in self.indexed_terms)

    def __repr__(self) -> str:
        return f"Layout({self.name!r}, {self.columns!r}, {self.condition!r})"


@dataclass(frozen=True)
class Total:
    """A head or tail column that holds the sum of a body column or, if `column` is None, a row count."""

    key: str
    column: str | None = None
    condition: tuple[Term, ...] = ()

    @classmethod
    def parse_sum(cls, spec: str) -> Total:
        key, _, remainder = spec.partition("|")
        column, _, condition = remainder.partition("|")
        return cls(key.strip(), column.strip(), parse_condition(condition))

    @classmethod
    def parse_statistic(cls, spec: str) -> Total:
        key, _, condition = spec.partition("|")
        return cls(key.strip(), None, parse_condition(condition))

    def excludes(self, other: Total) -> bool:
        """Whether no row can meet both conditions."""
        return any(
            (term.column, term.start, term.stop) == (other_term.column, other_term.start, other_term.stop)
            and term.literal != other_term.literal
            for term in self.condition
            for other_term in other.condition
        )
