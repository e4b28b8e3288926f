"""Encoding a value as text. A value that would not decode to an equal one of the same class is rejected."""

import dataclasses
import json
import math
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, time, timezone
from enum import Enum
from functools import lru_cache
from itertools import chain
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

from celeryflow.errors import UnstorableValue
from celeryflow.values import instances
from celeryflow.values.annotations import get_class_type
from celeryflow.values.classes import get_class_reference, is_pydantic_class
from celeryflow.values.errors import ElementError, map_elements
from celeryflow.values.masking import mark_secrets
from celeryflow.values.tags import (
    MAX_DECIMAL_INTEGER,
    SERIALIZERS,
    TAG,
    Exact,
    InstanceKind,
    Masked,
    StoredInstance,
    ValidatedFields,
    parse,
    parse_object,
)

MAX_DEPTH = 100

_JSON_TYPES = frozenset({NoneType, bool, int, float, str, list, dict})
_SIZED_TYPES = frozenset({str, list, dict})
# JSON parses these two code points as one.
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")

_dump_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode


def encode(value: object, description: str, max_size: int) -> str:
    """Return the text to store, or raise UnstorableValue.

    `description` begins the error message, as in "The result of node 'totals'". `max_size` limits the bytes of data;
    the tags that record classes are not counted.
    """
    try:
        if value is None:
            text = "null"
        elif type(value) is int and -MAX_DECIMAL_INTEGER < value < MAX_DECIMAL_INTEGER:
            text = repr(value)
        elif type(value) is str and value.isascii() and len(value) <= max_size:
            text = _dump_json(value)
        elif not (text := _dump_untagged(value, max_size)):
            return _Encoder(max_size).encode(value)
        if len(text) > max_size:
            raise _SizeLimitExceeded
    except _SizeLimitExceeded:
        raise UnstorableValue(
            f"{description} is larger than the limit of {max_size:,} bytes. Write the data to a file and store its "
            "path instead, or raise the max_value_size setting of CeleryFlow."
        ) from None
    except ElementError as error:
        raise UnstorableValue(f"{description} cannot be stored: {error}") from None
    return text


def encode_unlimited(value: object) -> str:
    """Encode a value or parsed data, without a size limit. Raise ElementError."""
    return _Encoder(math.inf).encode(value)


class _SizeLimitExceeded(Exception):
    pass


def _dump_untagged(value: object, max_size: int) -> str:
    """Return the text of a value that needs no tags, or "". Checking level by level keeps most of the work in C."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        types = set(map(type, level))
        if not types <= _JSON_TYPES:
            return ""
        if types.isdisjoint(_SIZED_TYPES):
            break
        by_type: dict[type, Any] = {
            cls: level if len(types) == 1 else [element for element in level if type(element) is cls]
            for cls in types & _SIZED_TYPES
        }
        max_size -= sum(map(len, chain(*by_type.values())))
        if max_size < 0:
            return ""
        by_type.pop(str, None)
        if not by_type:
            break
        level, keys = [], []
        for mapping in by_type.get(dict, ()):
            keys += mapping
            level += mapping.values()
        for sequence in by_type.get(list, ()):
            level += sequence
        # Keys are not counted towards max_size above, so long ones take the slow path.
        if keys and (set(map(type, keys)) != {str} or TAG in keys or max(map(len, set(keys))) > 100):
            return ""
    else:
        return ""
    try:
        text = _dump_json(value)
    except ValueError:  # nan, infinity or an integer with too many digits
        return ""
    return "" if "\\" in text and "\\ud" in text and parse(text) != value else text


class _Encoder:
    """Converts one value to tagged JSON data, and stops as soon as the data exceeds `max_size`."""

    def __init__(self, max_size: float) -> None:
        self._max_size = self._remaining_size = max_size
        self._class_tag_size = 0
        self._ancestor_ids: set[int] = set()

    def encode(self, value: Any) -> str:
        text = _dump_json(self._serialize(value))
        if len(text) - self._class_tag_size > self._max_size:
            raise _SizeLimitExceeded
        return text

    def _serialize(self, value: Any, is_key: bool = False) -> Any:
        cls = type(value)
        self._remaining_size -= len(value) + 2 if cls is str or cls is bytes or cls is bytearray else 1
        if self._remaining_size < 0:
            raise _SizeLimitExceeded
        if cls is str:
            if value.isascii() or not _SURROGATE_PAIR.search(value):
                return value
            return self._tag_scalar(["str", b64encode(value.encode(errors="surrogatepass")).decode()])
        if cls is int:
            return (
                value if -MAX_DECIMAL_INTEGER < value < MAX_DECIMAL_INTEGER else self._tag_scalar(["int", hex(value)])
            )
        if cls is float:
            return value if math.isfinite(value) else {TAG: ["float", repr(value)]}
        if value is None or cls is bool:
            return value
        if cls in SERIALIZERS:
            data = self._tag_scalar(SERIALIZERS[cls](value))
            has_custom_zone = cls in (datetime, time) and not isinstance(value.tzinfo, NoneType | timezone | ZoneInfo)
            if has_custom_zone and parse_object(data) != value:
                raise ElementError(f"has a tzinfo of type {type(value.tzinfo).__name__}. Use zoneinfo.ZoneInfo.")
            return data
        if cls is Masked or cls is Exact:
            return self._tag_class("masked" if cls is Masked else "exact", data=self._serialize(value.data, is_key))
        if id(value) in self._ancestor_ids:
            raise ElementError("contains itself. Remove the circular reference.")
        if len(self._ancestor_ids) >= MAX_DEPTH:
            raise ElementError(f"is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        self._ancestor_ids.add(id(value))
        data = self._serialize_compound(value, is_key)
        self._ancestor_ids.remove(id(value))
        return data

    def _tag_scalar(self, arguments: list[Any]) -> Any:
        self._remaining_size -= 12 + len(str(arguments[1]))
        return {TAG: arguments}

    def _tag_class(self, *header: str, data: Any, options: Sequence[str] = ()) -> Any:
        trailer = [tuple(options)] if options else []
        self._class_tag_size += _get_tag_size(*header, *trailer)
        return {TAG: [*header, data, *trailer]}

    def _tag_instance(self, kind: InstanceKind, cls: type, data: Any, options: Sequence[str] = ()) -> Any:
        if get_class_type(cls).has_secrets and not is_pydantic_class(cls, "_SecretBase"):
            text = _dump_json(data)
            marked_text = encode_unlimited(mark_secrets(parse(text), [get_class_type(cls)]))
            self._class_tag_size += len(marked_text) - len(text)
            data = json.loads(marked_text)
        return self._tag_class("instance", kind, get_class_reference(cls), data=data, options=options)

    def _serialize_compound(self, value: Any, is_key: bool) -> Any:
        cls = type(value)
        if cls is list or cls is tuple:
            if len(value) > self._remaining_size:
                raise _SizeLimitExceeded
            elements = map_elements(lambda _, element: self._serialize(element, is_key), enumerate(value))
            return elements if cls is list else self._tag_class("tuple", data=elements)
        if cls is dict:
            return self._serialize_dict(value)
        if cls is set or cls is frozenset:
            # Sorted, so that equal sets have equal text.
            return {TAG: [cls.__name__, sorted((self._serialize(element, True) for element in value), key=_dump_json)]}
        if cls is StoredInstance:
            data = self._serialize_payload(value.data, is_key)
            return self._tag_class("instance", value.kind, value.class_reference, data=data, options=value.options)
        if cls is ValidatedFields:
            return self._tag_class("validated", value.class_name, data=self._serialize_dict(value))
        if isinstance(value, Enum):
            return self._tag_instance("enum", cls, self._serialize(value.value, is_key))
        if cls.__name__ in ("SecretStr", "SecretBytes") and cls.__module__.startswith("pydantic"):
            return {TAG: ["secret", self._serialize(value.get_secret_value())]}
        is_model = is_pydantic_class(cls, "BaseModel")
        is_dataclass = dataclasses.is_dataclass(cls) and not isinstance(value, list | tuple | dict | set | str | int)
        if is_key and (is_model or is_dataclass or isinstance(value, Mapping | list | set)):
            raise ElementError(f"has a {cls.__name__} as a key or set member. Use a list, or a tuple as the key.")
        if is_model:
            return self._serialize_model(value)
        if is_dataclass:
            return self._tag_instance("fields", cls, self._serialize_dict(instances.get_fields(value)))
        return self._serialize_subclass(value, is_key)

    def _serialize_payload(self, data: Any, is_key: bool) -> Any:
        """An instance and the container that holds its data count as one level of nesting."""
        is_container = type(data) in (list, tuple, dict, set, frozenset)
        return self._serialize_compound(data, is_key) if is_container else self._serialize(data, is_key)

    def _serialize_dict(self, value: Mapping[Any, Any]) -> Any:
        keys = [self._serialize(key, True) for key in value]
        elements = map_elements(lambda _, element: self._serialize(element), value.items())
        if all(type(key) is str for key in keys) and TAG not in keys:
            return dict(zip(keys, elements, strict=True))
        return {TAG: ["dict", list(zip(keys, elements, strict=True))]}

    def _serialize_model(self, model: Any) -> Any:
        cls = type(model)
        if cls.__pydantic_root_model__:
            data = self._tag_instance("root", cls, self._serialize(model.root))
        else:
            unset_fields = [name for name in cls.model_fields if name not in model.model_fields_set]
            data = self._tag_instance("fields", cls, self._serialize_dict(instances.get_fields(model)), unset_fields)
        if not instances.has_restorable_private_attributes(model):
            raise ElementError(
                f"is a {cls.__name__} whose private attributes cannot be derived from its fields. Make them fields."
            )
        return data

    def _serialize_subclass(self, value: Any, is_key: bool) -> Any:
        """Store the base class's value, if the subclass's constructor reproduces `value` from it."""
        cls, is_reproducible = type(value), False
        factory = value.default_factory if cls is defaultdict else None
        options = [name for name, candidate in instances.DEFAULT_FACTORIES.items() if factory and candidate is factory]
        with suppress(Exception):  # the conversions run arbitrary code, and pandas.NaT raises in them
            base_value = instances.to_base_value(value)
            copy = instances.from_base_value(cls, base_value, *options)
            is_equal = copy == value or (isinstance(value, float) and math.isnan(value) and math.isnan(copy))
            is_reproducible = type(copy) is cls and bool(is_equal) and _get_state(copy) == _get_state(value)
        if not is_reproducible:
            raise ElementError(
                f"is of type {cls.__name__}, which cannot be decoded as an equal value. "
                "Convert it to a built-in type, None, a dataclass or a pydantic model."
            )
        return self._tag_instance("subclass", cls, self._serialize_payload(base_value, is_key), options)


def _get_state(value: Any) -> object:
    """Return the public attributes, which == may ignore."""
    if type(value) is defaultdict:
        return value.default_factory
    if type(value).__module__ == "ipaddress":  # its attributes are cached properties
        return None
    return {name: attribute for name, attribute in getattr(value, "__dict__", {}).items() if not name.startswith("_")}


@lru_cache(maxsize=4096)
def _get_tag_size(*arguments: object) -> int:
    """Return the length of a tag with these arguments, and of the comma before its data."""
    return len(_dump_json({TAG: arguments})) + 1
