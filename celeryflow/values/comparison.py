"""Comparison of stored dicts, which works without their classes and across the formats of all versions."""

from typing import Any

from celeryflow.values.classes import get_class_name
from celeryflow.values.conversion import decode_plain
from celeryflow.values.tags import Exact, Masked, StoredInstance, parse


def compare_by_key(left_text: str, right_text: str) -> dict[str, bool]:
    """Return, for each key of two stored dicts, dataclasses or models, whether both have the same value for it.

    Classes count only where both texts record one, because version 0.1 recorded none.
    """
    left, right = decode_plain(left_text), decode_plain(right_text)
    left_fields, right_fields = _get_data(parse(left_text)), _get_data(parse(right_text))
    return {
        key: left.get(key, ...) == right.get(key, ...) and _have_same_classes(left_fields[key], right_fields[key])
        for key in left.keys() | right.keys()
    }


def _get_data(node: Any, wrappers: tuple[Any, ...] = (Exact, Masked, StoredInstance)) -> Any:
    return _get_data(node.data, wrappers) if isinstance(node, wrappers) else node


def _have_same_classes(left: Any, right: Any) -> bool:
    """Compare two parsed values whose plain data is equal."""
    left, right = _get_data(left, (Exact, Masked)), _get_data(right, (Exact, Masked))
    if isinstance(left, StoredInstance) and isinstance(right, StoredInstance):
        is_same_class = get_class_name(left.class_reference) == get_class_name(right.class_reference)
        return is_same_class and _have_same_classes(left.data, right.data)
    if isinstance(left, dict) and isinstance(right, dict):
        return all(_have_same_classes(left[key], right[key]) for key in left.keys() & right.keys())
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return all(map(_have_same_classes, left, right, strict=True))
    return True
