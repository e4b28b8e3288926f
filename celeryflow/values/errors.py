"""The internal error of encoding and conversion, which records the path to the invalid element."""

import reprlib
from collections.abc import Callable, Iterable
from typing import Any

_MAX_PATH_LENGTH = 12


class ElementError(Exception):
    """The path is collected while the exception propagates, so valid values do not pay for tracking it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.reversed_path: list[object] = []

    def __str__(self) -> str:
        path = "".join(f"[{reprlib.repr(key)}]" for key in self.reversed_path[::-1][:_MAX_PATH_LENGTH])
        ellipsis = "..." if len(self.reversed_path) > _MAX_PATH_LENGTH else ""
        return f"the element at {path}{ellipsis} {self.reason}" if path else f"it {self.reason}"


def map_elements(convert: Callable[[Any, Any], Any], elements: Iterable[tuple[Any, Any]]) -> list[Any]:
    """Call `convert(key, element)` on each pair, and add the key to the path of an ElementError."""
    converted = []
    for key, element in elements:
        try:
            converted.append(convert(key, element))
        except ElementError as error:
            error.reversed_path.append(key)
            raise
    return converted
