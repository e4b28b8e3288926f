"""Formatting of values and text for display, with secrets and passwords masked."""

import math
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from celeryflow.values.classes import is_pydantic_class
from celeryflow.values.tags import MAX_DECIMAL_INTEGER

MASK = "***"

_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)(?![0-9]{1,5}/)(?:(?!://)\S)+@")
_NAMED_PASSWORD = re.compile(r"""(?i)((?:password|passwd|pwd)=)(?:'[^']*'|"[^"]*"|[^\s&;'"]+)""")


def mask_passwords(text: str) -> str:
    """Mask the passwords in URLs and connection strings."""
    return _NAMED_PASSWORD.sub(rf"\1{MASK}", _URL_PASSWORD.sub(rf"\1{MASK}@", text))


def to_display_data(value: Any) -> Any:
    """Convert a decoded value to JSON-compatible data, with secrets and passwords masked."""
    if isinstance(value, str):
        return mask_passwords(value).encode(errors="backslashreplace").decode()
    if isinstance(value, int):
        return value if abs(value) < MAX_DECIMAL_INTEGER else hex(value)
    if value is None or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        displayed: dict[str, Any] = {}
        for index, (key, item) in enumerate(value.items(), 1):
            name = str(to_display_data(key))
            displayed[f"{name} ({index})" if name in displayed else name] = to_display_data(item)
        return displayed
    if isinstance(value, list | tuple):
        return [to_display_data(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(to_display_data, value), key=str)
    if isinstance(value, date | time):
        return value.isoformat()
    return MASK if is_pydantic_class(type(value), "SecretStr", "SecretBytes") else to_display_data(str(value))
