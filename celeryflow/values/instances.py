"""Taking instances of user-defined classes apart, and constructing equal ones from the parts."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

lazy from pydantic import SecretBytes, SecretStr, TypeAdapter

from celeryflow.values.classes import is_pydantic_class

_DATE_FIELDS = ("year", "month", "day")
_TIME_FIELDS = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")


def _copy_fields(*names: str) -> Callable[[Any, Any], Any]:
    return lambda cls, value: cls(**{name: getattr(value, name) for name in names})


def _copy_value(cls: Any, value: Any) -> Any:
    return cls(value)


# For each base class: the class that is stored, and how to convert between it and a subclass in either direction.
_BASE_CLASSES: dict[type, tuple[type, Callable[[Any, Any], Any]]] = {
    str: (str, lambda cls, value: cls(str.__str__(value))),
    datetime: (datetime, _copy_fields(*_DATE_FIELDS, *_TIME_FIELDS)),
    date: (date, _copy_fields(*_DATE_FIELDS)),
    time: (time, _copy_fields(*_TIME_FIELDS)),
    timedelta: (timedelta, _copy_fields("days", "seconds", "microseconds")),
    UUID: (UUID, lambda cls, value: cls(str(value))),
    PurePath: (type(Path()), lambda cls, value: cls(str(value))),
    tuple: (tuple, lambda cls, value: getattr(cls, "_make", cls)(value)),
    Mapping: (dict, _copy_value),
    **{base: (base, _copy_value) for base in (int, float, Decimal, bytes, bytearray, list, set, frozenset)},
}
DEFAULT_FACTORIES: dict[str, type | None] = {"": None} | {
    cls.__name__: cls for cls in (int, float, bool, str, Decimal, list, tuple, set, dict)
}


def to_base_value(value: Any) -> Any:
    """Return `value` as an instance of its storable base class, or None if it has none."""
    cls = type(value)
    if is_pydantic_class(cls, "SecretStr", "SecretBytes"):
        secret = value.get_secret_value()
        return SecretStr(secret) if isinstance(secret, str) else SecretBytes(secret)
    for base, (stored_class, convert) in _BASE_CLASSES.items():
        if isinstance(value, base):
            return convert(stored_class, value)
    return str(value) if _is_parsed_from_text(cls) else None


def from_base_value(cls: Any, value: Any, default_factory: str = "") -> Any:
    """Invert `to_base_value`. Raise TypeError unless `cls` is a class that is stored as `type(value)`."""
    if cls is defaultdict:
        return defaultdict(DEFAULT_FACTORIES[default_factory], value)
    if is_pydantic_class(cls, "SecretStr", "SecretBytes"):
        return cls(value.get_secret_value())
    for base, (stored_class, convert) in _BASE_CLASSES.items():
        if issubclass(cls, base) and type(value) is stored_class:
            return convert(cls, value)
    if not _is_parsed_from_text(cls):
        raise TypeError(f"{cls.__name__} is not a subclass of {type(value).__name__}")
    return _get_text_parser(cls)(value)


def _is_parsed_from_text(cls: type) -> bool:
    """Whether `cls` is a URL or an address class."""
    return cls.__module__.startswith(("pydantic", "ipaddress")) or is_pydantic_class(cls, "AnyUrl")


@cache
def _get_text_parser(cls: type) -> Callable[[str], Any]:
    return TypeAdapter(cls).validate_python


def get_fields(instance: Any) -> dict[str, Any]:
    """Return the fields of a dataclass instance or a pydantic model."""
    if dataclasses.is_dataclass(instance):
        return {field.name: getattr(instance, field.name, None) for field in dataclasses.fields(instance)}
    return {name: getattr(instance, name, None) for name in type(instance).model_fields} | (instance.model_extra or {})


def restore_dataclass(cls: Any, fields: dict[str, Any]) -> Any:
    """Return an instance with exactly these fields. __init__ runs only for the other attributes that it derives."""
    is_validated = hasattr(cls, "__post_init__") or hasattr(cls, "__pydantic_validator__")
    snapshot = _copy_deeply(fields) if is_validated else fields
    try:
        instance = cls(**{field.name: fields[field.name] for field in dataclasses.fields(cls) if field.init})
    except Exception:  # a validator may reject its own output
        instance = object.__new__(cls)
    for name, value in snapshot.items():
        if not _is_identical(getattr(instance, name, ...), value):
            object.__setattr__(instance, name, value)
    return instance


def restore_model(cls: Any, fields: dict[str, Any], unset_fields: Collection[str] = ()) -> Any:
    """Return a model with exactly these fields. Validators run only for the private attributes that they set."""
    snapshot = _copy_deeply(fields)
    model = validate_by_name(cls, fields["root"] if cls.__pydantic_root_model__ else fields)
    if type(model) is not cls:
        model = cls.model_construct(**_copy_deeply(snapshot))
    for name, value in snapshot.items():
        attributes = vars(model) if name in cls.model_fields else model.model_extra
        if attributes is not None and not _is_identical(attributes.get(name, ...), value):
            attributes[name] = value
    object.__setattr__(model, "__pydantic_fields_set__", snapshot.keys() - set(unset_fields))
    return model


def has_restorable_private_attributes(model: Any) -> bool:
    """Private attributes are not stored, but they take part in a model's equality."""
    if not model.__pydantic_private__:
        return True
    return bool(restore_model(type(model), _copy_deeply(get_fields(model))) == model)


def validate_by_name(cls: Any, data: Any) -> Any:
    """Return a model from data keyed by field name, or None. Aliases are ignored: one may be another field's name."""
    with suppress(Exception):  # a validator may reject its own output
        return cls.model_validate(data, strict=False, by_alias=False, by_name=True)
    return None


def _copy_deeply(fields: dict[str, Any]) -> dict[str, Any]:
    """A validator may modify its input in place."""
    with suppress(TypeError):  # a mappingproxy cannot be copied
        return deepcopy(fields)
    return dict(fields)


def _is_identical(left: Any, right: Any) -> bool:
    """Unlike ==, this distinguishes [1] from [1.0] and a StrEnum member from its value."""
    return left is right or (type(left) is type(right) and left == right and repr(left) == repr(right))
