"""The JSON representation of a template."""

import difflib
import json
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from celeryflow.files.columns import Layout
from celeryflow.files.errors import TemplateError, abbreviate_value

_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[}\]])')


def parse_json(content: bytes) -> Mapping[str, Any]:
    try:
        text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", content.decode("utf-8-sig"))
        parsed = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
    except (ValueError, RecursionError) as error:
        raise TemplateError(f"A template must be JSON in UTF-8: {error}.") from None
    if not isinstance(parsed, dict):
        raise TemplateError('A template must be a JSON object, such as {"protocol": "DE", "body": [...]}.')
    return parsed


def convert_to_arguments(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of `Template` for a JSON template."""
    settings = {}
    for key, value in document.items():
        if key not in _KEYS:
            _check_unknown_key(key, value)
        elif value is not None:
            setting, convert = _KEYS[key]
            try:
                settings[setting] = convert(value)
            except TypeError as expected:
                raise TemplateError(f"{key!r} must be {expected}, not {abbreviate_value(value)}.") from None
    if "protocol" not in settings:
        raise TemplateError('The template names no protocol. Add one, such as "protocol": "DE".')
    return settings


def _check_unknown_key(key: str, value: object) -> None:
    if key in ("totalCountKey", "params") or (key == "rowCodecMode" and value in (None, "", "default")):
        return
    if key == "rowCodecMode":
        raise TemplateError(f"rowCodecMode {value!r} is not supported. Register a protocol that reads such rows.")
    keys_by_lower_case = {name.lower(): name for name in _KEYS}
    if suggestions := difflib.get_close_matches(key.strip().lower(), keys_by_lower_case, n=1, cutoff=0.75):
        raise TemplateError(f"{key!r} is not a template key. Did you mean {keys_by_lower_case[suggestions[0]]!r}?")
    warnings.warn(f"The template key {key!r} has no effect.", stacklevel=4)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if document.setdefault(key, value) != value:
            raise TemplateError(f"The key {key!r} is given twice. Keep one.")
    return document


def _parse_string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("a string")
    return value


def _parse_strings(value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise TypeError("a list of strings")
    return list(value)


def _parse_boolean(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise TypeError("true or false")
    return str(value).lower() == "true"


def _parse_integer(value: object) -> int:
    if type(value) is not int:
        raise TypeError("an integer")
    return value


def _parse_sections(value: object) -> list[str]:
    return [section.strip().lower() for section in _parse_string(value).split("|") if section.strip()]


def _parse_layouts(value: Any) -> list[Layout]:
    try:
        return [
            Layout(_parse_string(item["name"]), _parse_strings(item["bodyColumns"]), _parse_string(item["condition"]))
            for item in value
        ]
    except TypeError, KeyError:
        raise TypeError("a list of objects with a name, a condition and bodyColumns") from None


_KEYS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "protocol": ("protocol", _parse_string),
    "head": ("head", _parse_strings),
    "body": ("body", _parse_strings),
    "tail": ("tail", _parse_strings),
    "multiBodys": ("layouts", _parse_layouts),
    "summaryColumnPairs": ("sums", _parse_strings),
    "statisticColumnPairs": ("statistics", _parse_strings),
    "fileEncoding": ("encoding", _parse_string),
    "lineBreak": ("line_break", _parse_string),
    "isAppendLinebreakAtLast": ("final_line_break", _parse_boolean),
    "columnSplit": ("separator", _parse_string),
    "startWithSplit": ("starts_with_separator", _parse_sections),
    "endWithSplit": ("ends_with_separator", _parse_sections),
    "relationReadRowCompatibility": ("lenient", _parse_boolean),
    "protocolDataType": ("count_columns", _parse_strings),
    "ignoreOtherColumns": ("ignore_other_columns", _parse_boolean),
    "escapeFormulas": ("escape_formulas", _parse_boolean),
    "hasHeader": ("has_header", _parse_boolean),
    "decimalSeparator": ("decimal_separator", _parse_string),
    "groupingSeparator": ("grouping_separator", _parse_string),
    "currencySymbol": ("currency_symbol", _parse_string),
    "blockingFactor": ("blocking_factor", _parse_integer),
}
