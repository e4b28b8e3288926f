"""The syntax of date patterns, a subset of Java's SimpleDateFormat."""

import re
from functools import cache
from typing import NamedTuple

from celeryflow.files.errors import FileError

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_SYMBOLS = (
    *("yyyy", "yy", "MMMM", "MMM", "MM", "M", "dd", "d", "HH", "H", "hh", "h", "a"),
    *("mm", "m", "ss", "s", "SSS", "SSSSSS", "XXX"),
)
_TOKEN = re.compile(r"([A-Za-z])\1*|'((?:[^']|'')*)'|[^A-Za-z']")
_TEXT_FIELD_REGEXES = {
    "MMMM": f"(?P<month_name>(?ai:{'|'.join(MONTH_NAMES)}))",
    "MMM": f"(?P<month_name>(?ai:{'|'.join(name[:3] for name in MONTH_NAMES)}))",
    "a": "(?P<a>[AaPp][Mm])",
    "XXX": "(?:Z|(?P<offset_sign>[+-])(?P<offset_hours>[0-9]{2}):(?P<offset_minutes>[0-9]{2}))",
}
_COMMON_DATE_PATTERNS = (
    *("yyyy-MM-dd", "yyyy/MM/dd", "yyyyMMdd", "dd/MM/yyyy", "MM/dd/yyyy", "dd.MM.yyyy", "dd-MM-yyyy", "MM-dd-yyyy"),
    *("dd/MM/yy", "MM/dd/yy", "dd.MM.yy", "dd-MMM-yyyy", "dd-MMM-yy", "dd MMM yyyy", "dd MMMM yyyy"),
    *("MMM dd, yyyy", "MMMM dd, yyyy"),
)
_COMMON_TIME_PATTERNS = ("HH:mm", "HH:mm:ss", "HH:mm:ss.SSS", "HH:mm:ss.SSSSSS", "hh:mm a", "hh:mm:ss a")


class Token(NamedTuple):
    text: str
    is_field: bool

    @property
    def is_numeric(self) -> bool:
        return self.is_field and self.text not in _TEXT_FIELD_REGEXES


class DatePattern:
    """`symbols` maps each letter of the pattern to its field, such as "M" to "MMM". `regex` names groups by letter."""

    def __init__(self, pattern: str) -> None:
        matches = list(_TOKEN.finditer(pattern))
        fields = [match[0] for match in matches if match[1]]
        self.symbols = {field[0]: field for field in fields}
        is_tokenized = "".join(match[0] for match in matches) == pattern
        if not (is_tokenized and fields and set(fields) <= set(_SYMBOLS) and len(self.symbols) == len(fields)):
            reason = (
                f"Build a date pattern from {', '.join(_SYMBOLS)}, each at most once, with other letters in quotes."
            )
            raise FileError(reason, value=pattern)
        letters = self.symbols.keys()
        if ("h" in letters) != ("a" in letters) or {"h", "H"} <= letters:
            raise FileError("Build a date pattern with either HH, or hh together with a.", value=pattern)
        self.has_date, self.has_time = bool(letters & set("yMd")), bool(letters - set("yMd"))
        if "X" in letters and not (self.has_date and letters & set("Hh")):
            raise FileError("A date pattern with XXX needs both a date and an hour.", value=pattern)
        self.tokens = [
            Token(match[0] if match[2] is None else match[2].replace("''", "'") or "'", bool(match[1]))
            for match in matches
        ]
        self.regex = re.compile("".join(map(self._compile_token, range(len(self.tokens)))))

    def _compile_token(self, index: int) -> str:
        token = self.tokens[index]
        if not token.is_numeric:
            return _TEXT_FIELD_REGEXES[token.text] if token.is_field else re.escape(token.text)
        neighbors = self.tokens[max(index - 1, 0) : index] + self.tokens[index + 1 : index + 2]
        # Spreadsheets drop leading zeros, which is unambiguous between literals.
        is_delimited = neighbors and not any(neighbor.is_numeric for neighbor in neighbors)
        min_width = 1 if is_delimited and token.text[0] not in "yS" else len(token.text)
        return f"(?P<{token.text[0]}>[0-9]{{{min_width},{max(len(token.text), 2)}}})"


def suggest_patterns(text: str) -> list[str]:
    """Return the common patterns whose syntax `text` has."""
    return [pattern for pattern, regex in _compile_common_patterns().items() if regex.fullmatch(text)]


@cache
def _compile_common_patterns() -> dict[str, re.Pattern[str]]:
    patterns = [*_COMMON_DATE_PATTERNS, *_COMMON_TIME_PATTERNS]
    patterns += [f"{date} {time}" for date in _COMMON_DATE_PATTERNS for time in _COMMON_TIME_PATTERNS]
    patterns += [f"yyyy-MM-dd'T'{time}{zone}" for time in _COMMON_TIME_PATTERNS[:4] for zone in ("", "XXX")]
    return {pattern: DatePattern(pattern).regex for pattern in patterns}
