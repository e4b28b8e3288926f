"""Marking the parts of parsed data that an annotation declares as secrets."""

from collections.abc import Iterator, Sequence
from typing import Any

from celeryflow.values.annotations import DeclaredType, Member, get_class_type
from celeryflow.values.classes import find_class, is_pydantic_class
from celeryflow.values.tags import Exact, Masked, StoredInstance, ValidatedFields


def mark_secrets(data: Any, declared_types: Sequence[DeclaredType]) -> Any:
    """Wrap in `Masked` each part of `data` that any member of any of `declared_types` declares as a secret."""
    members = [member for declared in declared_types if declared.has_secrets for member in _get_members(declared)]
    if data is None or not members or isinstance(data, Masked) or is_pydantic_class(type(data), "_SecretBase"):
        return data
    if isinstance(data, Exact):
        return Exact(mark_secrets(data.data, declared_types))
    if any(member.category == "secret" for member in members):
        return Masked(data)
    if isinstance(data, StoredInstance):
        own_types = [get_class_type(cls)] if (cls := find_class(data.class_reference)) else []
        marked = mark_secrets(data.data, [*declared_types, *own_types])
        return StoredInstance(data.kind, data.class_reference, marked, data.options)

    def mark_child(key: Any, child: Any) -> Any:
        return mark_secrets(child, [declared for member in members for declared in _get_child_types(member, key)])

    if isinstance(data, dict):
        key_types = [member.key_type for member in members]
        items = {mark_secrets(key, key_types): mark_child(key, child) for key, child in data.items()}
        return ValidatedFields(data.class_name, items) if isinstance(data, ValidatedFields) else items
    if isinstance(data, list | tuple | set | frozenset):
        return type(data)(mark_child(index, child) for index, child in enumerate(data))
    return data


def _get_members(declared: DeclaredType) -> Iterator[Member]:
    """A root model is stored as its root."""
    for member in declared.members:
        is_root_model = getattr(member.origin, "__pydantic_root_model__", False)
        yield from member.fields["root"].members if is_root_model else [member]


def _get_child_types(member: Member, key: Any) -> Iterator[DeclaredType]:
    yield member.get_child_type(key)
    for name, field in getattr(member.origin, "__pydantic_fields__", {}).items():
        alias = field.validation_alias or field.alias
        for choice in getattr(alias, "choices", [alias]):
            path = getattr(choice, "path", [choice])
            if path[0] == key and name in member.fields:
                declared = member.fields[name]
                for part in path[1:]:
                    declared = DeclaredType((dict[str, declared], list[declared])[isinstance(part, int)])  # type: ignore[valid-type]
                yield declared
