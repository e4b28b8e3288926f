"""The stored format: JSON in which every other type is an object {"$cf": [tag, *arguments]}.

Parsing looks up no class. Values of user-defined classes become `StoredInstance` nodes, which `conversion` resolves.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

lazy from pydantic import SecretBytes, SecretStr

TAG = "$cf"
MAX_DECIMAL_INTEGER = 10**600  # sys.set_int_max_str_digits() can lower the limit to 640 digits

type InstanceKind = Literal["enum", "fields", "root", "subclass"]


@dataclass(eq=False, slots=True)
class StoredInstance:
    """`data` is an enum's value, a dataclass's or model's fields, a root model's root, or a value of a base class."""

    kind: InstanceKind
    class_reference: str
    data: Any
    options: Sequence[str] = ()  # the unset fields of a model, or the default_factory of a defaultdict


@dataclass(eq=False, slots=True)
class Masked:
    """Data that is declared as a secret but is not a SecretStr. It decodes to `data` and is displayed as a mask."""

    data: Any


@dataclass(eq=False, slots=True)
class Exact:
    """Data whose strings, lists and dicts had those types when encoded.

    Version 0.1 also stored enums, tuples and dataclasses that way, so unmarked data under a union is matched by shape.
    """

    data: Any


class ValidatedFields(dict[str, Any]):
    """How version 0.1 stored an object whose validators had run."""

    def __init__(self, class_name: str, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.class_name = class_name


def parse(text: str) -> Any:
    return (_parse_tagged if TAG in text else parse_untagged)(text)[0]


def is_final(text: str) -> bool:
    """Whether `parse(text)` contains neither a node class of this module nor a tuple."""
    return TAG not in text or not _NODE_TAG.search(text)


def _serialize_time(value: datetime | time) -> list[Any]:
    if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
        return [value.replace(tzinfo=None).isoformat(), value.fold, value.tzinfo.key]
    return [value.isoformat(), 1] if value.fold else [value.isoformat()]


def _parse_time(cls: type[datetime | time], text: str, fold: int = 0, zone: str | None = None) -> datetime | time:
    value = cls.fromisoformat(text)
    return value.replace(fold=fold, tzinfo=ZoneInfo(zone) if zone else value.tzinfo) if fold or zone else value


SERIALIZERS: dict[type, Callable[[Any], list[Any]]] = {
    Decimal: lambda value: ["decimal", str(value)],
    datetime: lambda value: ["datetime", *_serialize_time(value)],
    date: lambda value: ["date", value.isoformat()],
    time: lambda value: ["time", *_serialize_time(value)],
    timedelta: lambda value: ["timedelta", value.days, value.seconds, value.microseconds],
    UUID: lambda value: ["uuid", str(value)],
    bytes: lambda value: ["bytes", b64encode(value).decode()],
    bytearray: lambda value: ["bytearray", b64encode(value).decode()],
    type(Path()): lambda value: ["path", str(value)],
}
_PARSERS: dict[str, Callable[..., Any]] = {
    "decimal": Decimal,
    "datetime": partial(_parse_time, datetime),
    "date": date.fromisoformat,
    "time": partial(_parse_time, time),
    "timedelta": timedelta,
    "uuid": UUID,
    "bytes": b64decode,
    "bytearray": lambda text: bytearray(b64decode(text)),
    "path": Path,
    "int": partial(int, base=16),
    "float": float,
    "str": lambda text: b64decode(text).decode(errors="surrogatepass"),
    "secret": lambda value: SecretStr(value) if isinstance(value, str) else SecretBytes(value),
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "instance": StoredInstance,
    "masked": Masked,
    "exact": Exact,
    "validated": ValidatedFields,
}
_NODE_TAG = re.compile(r'"\$cf":\["(?:tuple|instance|masked|exact|validated)"')


def parse_object(data: dict[str, Any]) -> Any:
    if TAG not in data:
        return data
    tag, *arguments = data[TAG]
    return _PARSERS[tag](*arguments)


parse_untagged = json.JSONDecoder().raw_decode
_parse_tagged = json.JSONDecoder(object_hook=parse_object).raw_decode
