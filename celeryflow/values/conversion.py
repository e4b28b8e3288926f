"""Decoding text, and converting the parsed data to the classes that are stored in it or declared for it."""

import dataclasses
import reprlib
import sys
import typing
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from celeryflow.errors import InvalidInput
from celeryflow.values import classes, instances
from celeryflow.values.annotations import ANY, UNRESOLVED, DeclaredType, Member, get_class_type
from celeryflow.values.encoding import encode_unlimited
from celeryflow.values.errors import ElementError, map_elements
from celeryflow.values.tags import TAG, Exact, Masked, StoredInstance, ValidatedFields, is_final, parse, parse_untagged

_SEQUENCE_TYPES = (list, tuple, set, frozenset)
_COMPOUND_TYPES = frozenset({*_SEQUENCE_TYPES, dict, ValidatedFields})
_KIND_BY_CATEGORY = {"enum": ("enum",), "model": ("fields", "root"), "record": ("fields", "subclass")}


class _Mode(Enum):
    """How data without a class reference is converted."""

    LENIENT = auto()  # to the first union member that matches its shape
    STRICT = auto()  # not at all if the union allows its type, or else to the only member that matches
    VERBATIM = auto()  # not at all, because it is inside an instance that must be restored as it was


class _AmbiguousUnion(ElementError):
    pass


def decode(text: str, declared: DeclaredType = ANY) -> Any:
    """Return the value that was encoded as `text`. Dataclasses and models that `declared` omits become dicts.

    Raise InvalidInput if the value does not match `declared`, or if its class is not loaded.
    """
    if TAG not in text and declared.is_plain:
        return parse_untagged(text)[0]
    if declared.is_plain and is_final(text):
        return parse(text)
    try:
        return _convert(parse(text), declared, _Mode.LENIENT)
    except ElementError as error:
        raise InvalidInput(f"The stored value cannot be decoded: {error}") from None


def decode_plain(text: str, mask: str | None = None) -> Any:
    """Decode without loading a class: enums become values, tuples lists, and dataclasses and models dicts.

    With `mask`, that string replaces the data that is marked as secret.
    """
    return parse(text) if is_final(text) else _to_plain(parse(text), mask)


def _to_plain(data: Any, mask: str | None = None, is_key: bool = False) -> Any:
    if isinstance(data, Masked) and mask is not None:
        return mask
    if isinstance(data, StoredInstance | Masked | Exact):
        return _to_plain(data.data, mask, is_key)
    if isinstance(data, dict):
        return {_to_plain(key, mask, True): _to_plain(child, mask) for key, child in data.items()}
    if isinstance(data, set | frozenset):
        return type(data)(_to_plain(child, mask, True) for child in data)
    if isinstance(data, list | tuple):
        return (tuple if is_key else list)(_to_plain(child, mask, is_key) for child in data)
    return data


def _has_same_data(value: Any, data: Any) -> bool:
    """Whether `value` is stored as the parsed `data`, if classes are ignored."""
    try:
        return bool(decode_plain(encode_unlimited(value)) == _to_plain(data))
    except ElementError:
        return False


def _convert(data: Any, declared: DeclaredType, mode: _Mode) -> Any:
    cls = type(data)
    if cls is StoredInstance:
        return _convert_instance(data, declared, mode)
    if cls is Masked:
        return _convert(data.data, declared, mode)
    if cls is Exact:
        return _convert(data.data, declared, _Mode.STRICT)
    if data is None or (cls not in _COMPOUND_TYPES and (mode is _Mode.VERBATIM or declared.is_plain)):
        return data
    if mode is _Mode.VERBATIM:
        return _convert_children(data, declared.members, mode)
    if len(declared.members) == 1:
        return _convert_to_member(data, declared.members[0], mode)
    return _convert_to_union(data, declared.members, mode)


def _convert_children(data: Any, members: Sequence[Member], mode: _Mode) -> Any:
    """Convert the elements of a container, and keep its type."""

    def convert_child(key: Any, child: Any) -> Any:
        if len(members) == 1:
            return _convert(child, members[0].get_child_type(key), mode)
        return _convert(child, DeclaredType.create_union(member.get_child_type(key) for member in members), mode)

    if isinstance(data, dict):
        key_type = (
            members[0].key_type
            if len(members) == 1
            else DeclaredType.create_union(member.key_type for member in members)
        )
        keys = [_convert(key, key_type, mode) for key in data]
        converted: Any = dict(zip(keys, map_elements(convert_child, data.items()), strict=True))
    elif isinstance(data, _SEQUENCE_TYPES):
        converted = type(data)(map_elements(convert_child, enumerate(data)))
    else:
        return data
    if len(converted) < len(data):
        raise ElementError("has keys that are equal after conversion, such as an enum and its value. Remove one.")
    return converted


# Data with a class reference


def _convert_instance(stored: StoredInstance, declared: DeclaredType, mode: _Mode) -> Any:
    members, is_record = declared.members, stored.kind in ("fields", "root")
    cls = _find_stored_class(stored, members)
    if cls and (matches := [member for member in members if _is_subclass(cls, member)]):
        return _restore_instance(stored, cls, matches, mode)
    categories = {member.category for member in members}
    if mode is _Mode.VERBATIM or "unresolved" in categories or ("any" in categories and not is_record):
        if cls is None:
            raise _create_unloaded_class_error(stored)
        return _restore_instance(stored, cls, (ANY if categories == {"any"} else UNRESOLVED).members, mode)
    # What remains is an annotation that asks for the plain data, or one that names another class.
    other_classes = [member for member in members if _has_stored_kind(member, stored) or _is_user_class(member)]
    plain_members = [member for member in members if member not in other_classes]
    if other_classes and not any(member.accepts(_to_plain(stored.data)) for member in plain_members):
        if cls is None:
            raise _create_unloaded_class_error(stored)
        expected = " or ".join(dict.fromkeys(member.origin.__name__ for member in members))
        raise ElementError(f"is of class {cls.__name__}, but the annotation is {expected}. Change one of them.")
    return _convert(stored.data, DeclaredType(tuple(plain_members)), mode)


def _find_stored_class(stored: StoredInstance, members: Sequence[Member]) -> type | None:
    """Return the loaded class that `stored` refers to, or else a declared class of that name, which may have moved."""
    reference = stored.class_reference
    cls = classes.find_class(reference)
    if cls and any(cls is member.origin for member in members):
        return cls
    # A module that was reloaded, or both run as the main script and imported, has two objects for each class.
    bases = [member.origin for member in members if _has_stored_kind(member, stored) or _is_user_class(member)]
    candidates = {
        candidate
        for base in bases
        for candidate in classes.get_class_hierarchy(base)
        if cls is None
        or "__main__" in (cls.__module__, candidate.__module__)
        or classes.get_qualified_name(candidate) == reference
    }
    for get_key in (classes.remove_class_id, classes.get_class_name):
        matches = [each for each in candidates if get_key(classes.get_qualified_name(each)) == get_key(reference)]
        matches = [candidate for candidate in matches if candidate in bases] or matches
        if len(matches) == 1:
            return matches[0]
    return cls or classes.find_local_class(reference)


def _has_stored_kind(member: Member, stored: StoredInstance) -> bool:
    category = "enum" if issubclass(member.origin, Enum) else member.category
    return stored.kind in _KIND_BY_CATEGORY.get(category, ()) and (
        stored.kind != "subclass" or (issubclass(member.origin, tuple) and type(stored.data) is tuple)
    )


def _is_user_class(member: Member) -> bool:
    """Whether `member` is a base class or protocol that plain data cannot satisfy."""
    return member.category == "other" and member.origin.__module__.partition(".")[0] not in sys.stdlib_module_names


def _is_subclass(cls: type, member: Member) -> bool:
    if member.category in ("any", "unresolved", "typed_dict"):
        return False
    return typing.is_protocol(member.origin) or issubclass(cls, member.origin)


def _create_unloaded_class_error(stored: StoredInstance) -> ElementError:
    module, _, name = classes.remove_class_id(stored.class_reference).partition(":")
    return ElementError(
        f"is of class {module}.{name}, which is not loaded in this process or is not unique. Import {module} at the "
        "top of the module that defines the flow. If the class was renamed or moved, keep its old name as an alias."
    )


def _restore_instance(stored: StoredInstance, cls: Any, members: Sequence[Member], mode: _Mode) -> Any:
    own = next((member for member in members if member.origin is cls), None) or get_class_type(cls).members[0]
    if stored.kind == "enum":
        if issubclass(cls, Enum):
            return _convert_to_enum(stored.data, cls)
    elif stored.kind == "subclass":
        is_declared = members[0].category != "any" and (own.category == "record" or not members[0].arguments)
        is_verbatim = is_declared and cls.__module__ not in ("builtins", "collections")
        value = _convert_children(
            stored.data, [own] if is_verbatim else members, _Mode.VERBATIM if is_verbatim else mode
        )
        if own.category == "record" and len(value) != len(cls._fields):
            return _convert_to_record(stored.data, own, _Mode.STRICT)
        with suppress(TypeError, ValueError):
            return instances.from_base_value(cls, value, *stored.options)
    elif own.category == "model":
        data = {"root": stored.data} if stored.kind == "root" else stored.data
        fields = _convert_children(data, [own], _Mode.VERBATIM)
        if fields.keys() >= own.fields.keys():
            return instances.restore_model(cls, fields, stored.options)
        return _convert_to_model(stored.data, own)  # the class has gained fields
    elif dataclasses.is_dataclass(cls) and stored.kind == "fields":
        if stored.data.keys() == {field.name for field in dataclasses.fields(cls)}:
            return instances.restore_dataclass(cls, _convert_children(stored.data, [own], _Mode.VERBATIM))
        return _convert_to_record(stored.data, own, _Mode.STRICT)  # the class has gained or lost fields
    raise ElementError(f"cannot be restored as {cls.__name__}, because that class has changed since it was stored.")


# Data without a class reference


def _convert_to_member(data: Any, member: Member, mode: _Mode) -> Any:
    match member.category:
        case "enum":
            return _convert_to_enum(data, member.origin)
        case "literal":
            value = member.literal_values[0]
            return value if isinstance(value, Enum) and _has_same_data(value, data) else _convert(data, ANY, mode)
        case "secret" if isinstance(data, str | bytes):
            return member.origin(data)
        case "model":
            return _convert_to_model(data, member)
        case "record":
            return _convert_to_record(data, member, mode)
        case "typed_dict":
            _check_type(data, dict, f"a dict of the fields of {member.origin.__name__}")
        case "tuple":
            _check_type(data, list | tuple if member.is_fixed_length else _SEQUENCE_TYPES, "a tuple")
            if member.is_fixed_length and len(data) != len(member.arguments):
                raise ElementError(f"has {len(data)} items, where {len(member.arguments)} are expected.")
            return tuple(_convert_children(list(data), [member], mode))
        case "mapping" if not all(argument.is_plain for argument in member.arguments):
            _check_type(data, dict, "a dict")
        case "iterable":
            if not all(argument.is_plain for argument in member.arguments):
                _check_type(data, _SEQUENCE_TYPES, "a list")
            if type(data) is tuple and member.origin is list:
                data = list(data)
    return _convert_children(data, [member], mode)


def _convert_to_union(data: Any, members: Sequence[Member], mode: _Mode) -> Any:
    as_is = [member for member in members if member.accepts(data)]
    if as_is and (mode is _Mode.STRICT or type(data) is tuple):
        return _convert_children(data, as_is, mode)
    candidates = [member for member in members if not DeclaredType((member,)).is_plain or member.fields]
    candidates.sort(key=lambda member: not _was_validated_by(member.origin, data))
    exact_matches, partial_matches, reasons = [], [], []
    for member in candidates:
        try:
            value = _convert_to_member(data, member, mode)
        except _AmbiguousUnion:
            raise
        except ElementError as error:
            reasons.append(error.reason)
            continue
        if not _matches_literals(value, member):
            continue
        if not _has_same_data(value, data):
            partial_matches.append(value)
        elif mode is _Mode.LENIENT:
            return value
        else:
            exact_matches.append(value)
    matches = exact_matches or partial_matches
    if mode is _Mode.STRICT and matches:
        if len(names := dict.fromkeys(type(value).__qualname__ for value in matches)) > 1 or any(
            value != matches[0] for value in matches
        ):
            raise _AmbiguousUnion(f"matches {' and '.join(names)} equally. Pass an instance of the intended class.")
        return matches[0]
    # Plain annotations are not checked, so only a list or a dict needs a member of its own type.
    plain_members = [member for member in members if member not in candidates]
    if plain_members and (not isinstance(data, list | dict) or not candidates or set(as_is) & set(plain_members)):
        return _convert_children(data, as_is or ANY.members, mode)
    if not matches and all(member.category == "literal" for member in candidates):
        return _convert(data, ANY, mode)
    if not matches:
        raise ElementError(" It ".join(["matches no member of the union.", *reasons]))
    return matches[0]


def _matches_literals(value: Any, member: Member) -> bool:
    """A Literal field discriminates between dataclasses that have the same fields."""
    if member.category == "literal":
        return value is member.literal_values[0]
    return not dataclasses.is_dataclass(value) or all(
        any(getattr(value, name, None) in (None, *literal.literal_values) for literal in field.members)
        for name, field in member.fields.items()
        if all(literal.category == "literal" for literal in field.members)
    )


def _check_type(data: object, expected_type: Any, description: str) -> None:
    if not isinstance(data, expected_type):
        raise ElementError(f"is of type {type(data).__name__}, where {description} is expected.")


def _was_validated_by(cls: type, data: object) -> bool:
    return isinstance(data, ValidatedFields) and any(
        subclass.__name__ == data.class_name for subclass in classes.get_class_hierarchy(cls)
    )


def _convert_to_enum(data: Any, cls: type[Enum]) -> Enum:
    with suppress(TypeError, ValueError, ElementError):
        return cls(_convert(data, UNRESOLVED, _Mode.VERBATIM))
    for member in cls:
        if _has_same_data(member, data):
            return member
    raise ElementError(f"is not a value of {cls.__name__}. Use one of {reprlib.repr([each.value for each in cls])}.")


def _convert_to_record(data: Any, member: Member, mode: _Mode) -> Any:
    """Construct a dataclass or a named tuple."""
    cls = member.origin
    if issubclass(cls, tuple) and isinstance(data, list | tuple) and len(data) <= len(cls._fields):
        data = dict(zip(cls._fields, data, strict=False))
    _check_type(data, dict, f"a dict of the fields of {cls.__name__}")
    arguments = _convert_children(data, [member], mode)
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    if _was_validated_by(cls, data) and data.keys() == {field.name for field in fields}:
        return _restore_validated_dataclass(data, member, arguments)
    attributes = {field.name: arguments.pop(field.name) for field in fields if not field.init and field.name in data}
    try:
        record = cls(**arguments)
    except (TypeError, ValueError, AttributeError) as error:
        raise ElementError(f"is not a valid {cls.__name__}: {_format_validation_error(error)}.") from None
    for name, value in attributes.items():
        object.__setattr__(record, name, value)
    return record


def _restore_validated_dataclass(data: ValidatedFields, member: Member, fields: dict[str, Any]) -> Any:
    """Keep what validation makes of a field if it has the stored data, since that may have a more specific class."""
    record = instances.restore_dataclass(member.origin, fields)
    with suppress(TypeError, ValueError, AttributeError):
        arguments = _convert_children(data, [member], _Mode.LENIENT)
        validated = member.origin(
            **{each.name: arguments[each.name] for each in dataclasses.fields(record) if each.init}
        )
        for name, value in instances.get_fields(validated).items():
            if _has_same_data(value, data[name]):
                object.__setattr__(record, name, value)
    return record


def _convert_to_model(data: Any, member: Member) -> Any:
    cls = member.origin

    def create_input() -> Any:  # a validator may modify it
        return _convert_children(data, [member], _Mode.VERBATIM)

    model = instances.validate_by_name(cls, create_input())
    if model is not None and _has_same_data(model, data):
        return model
    if _was_validated_by(cls, data) and data.keys() >= member.fields.keys():
        validated = {} if model is None else instances.get_fields(model)
        fields = {
            name: validated[name]
            if name in validated and _has_same_data(validated[name], child)
            else _convert(child, member.get_child_type(name), _Mode.LENIENT)
            for name, child in data.items()
        }
        return instances.restore_model(cls, fields)
    try:
        return cls.model_validate(create_input(), by_alias=True, by_name=True)
    except ValueError as error:
        raise ElementError(f"is not a valid {cls.__name__}: {_format_validation_error(error)}.") from None


def _format_validation_error(error: Any) -> str:
    """Pydantic's own message quotes the input, which may be a secret."""
    if not classes.is_pydantic_class(type(error), "ValidationError"):
        return str(error)
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'value'}: {each['msg']}" for each in error.errors()[:10])
