"""JSON output. Decimals and times become strings, and secrets are masked."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import click

from celeryflow.cli.output import UNSAFE_CHARACTER, Unmasked
from celeryflow.values import to_display_data


def print_json(content: object) -> None:
    click.echo(format_json(content, indent=2))


def format_json(content: object, indent: int | None = None) -> str:
    data = _to_plain_data(content)
    text = json.dumps(_restore_unmasked(data, to_display_data(data)), ensure_ascii=False, indent=indent)
    return UNSAFE_CHARACTER.sub(lambda match: json.dumps(match[0])[1:-1], text)


def _to_plain_data(content: Any) -> object:
    if is_dataclass(content):
        content = {field.name: getattr(content, field.name) for field in fields(content)}
    elif hasattr(content, "model_fields_set"):
        content = dict(content)
    elif isinstance(content, Enum):
        content = content.value
    if isinstance(content, Mapping):
        return {key: _to_plain_data(value) for key, value in content.items()}
    return [_to_plain_data(each) for each in content] if isinstance(content, list | tuple) else content


def _restore_unmasked(original: object, masked: Any) -> object:
    if isinstance(original, dict):
        pairs = zip(original.values(), masked.items(), strict=False)
        return {name: _restore_unmasked(value, masked_value) for value, (name, masked_value) in pairs}
    if isinstance(original, list):
        return list(map(_restore_unmasked, original, masked, strict=True))
    return original if isinstance(original, Unmasked) else masked
