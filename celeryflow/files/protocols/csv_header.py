"""Matching a template's columns to the labels in a CSV header."""

from collections.abc import Sequence

from celeryflow.files.columns import WHITESPACE, Column
from celeryflow.files.errors import FileError
from celeryflow.files.template_spec import TemplateSpec


def is_header(labels: list[str], columns: Sequence[Column]) -> bool:
    """Whether `labels` name most of the columns."""
    return sum(map(bool, _find_candidates(labels, columns))) * 2 > min(len(columns), max(len(labels), 2))


def map_columns(labels: list[str], template: TemplateSpec) -> list[int | None]:
    """Return the field index of each body column, or None for one that a lenient template may lack."""
    field_indices: list[int | None] = []
    for column, candidates in zip(template.body, _find_candidates(labels, template.body), strict=True):
        if len(candidates) > 1 or (candidates and candidates[0] in field_indices):
            reason = f"More than one column is named {column.label!r}. Give each a unique name."
        elif not candidates and (column.required or not template.lenient):
            reason = f"The header has no column named {column.label!r}."
        else:
            field_indices.append(candidates[0] if candidates else None)
            continue
        raise FileError(reason, kind="labels-mismatch", column=column.name, value=labels)
    other_labels = [
        label for index, label in enumerate(labels) if index not in field_indices and label.strip(WHITESPACE)
    ]
    if other_labels and not (template.ignore_other_columns or template.lenient):
        reason = 'The template has no such columns. Add them, or set "ignoreOtherColumns": true.'
        raise FileError(reason, kind="labels-mismatch", value=other_labels)
    return field_indices


def _find_candidates(labels: list[str], columns: Sequence[Column]) -> list[list[int]]:
    """An exact label takes precedence over a normalized one, and a label over a name."""
    exact: dict[str, list[int]] = {}
    normalized: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        exact.setdefault(label.strip(WHITESPACE), []).append(index)
        normalized.setdefault(_normalize_label(label), []).append(index)
    return [
        exact.get(column.label)
        or normalized.get(_normalize_label(column.label))
        or normalized.get(_normalize_label(column.name), [])
        for column in columns
    ]


def _normalize_label(label: str) -> str:
    """Remove case, spaces, underscores and a formula escape."""
    return "".join(label.replace("_", " ").split()).lstrip("'").casefold()
