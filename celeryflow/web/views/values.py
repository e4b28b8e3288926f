"""Users' values, as the API returns them."""

import json

from celeryflow.values import to_display_data
from celeryflow.web.views import JsonObject

MAX_PREVIEW_LENGTH = 50_000


def describe_value(value: object, *, is_complete: bool = True) -> JsonObject:
    """The page displays `preview`, since a browser would round the large numbers in `value`."""
    text = format_value(value)
    if len(text) > MAX_PREVIEW_LENGTH or not is_complete:
        return {"preview": text[:MAX_PREVIEW_LENGTH]}
    return {"value": to_display_data(value), "preview": text}


def format_value(value: object) -> str:
    return json.dumps(to_display_data(value), indent=2, ensure_ascii=False)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
