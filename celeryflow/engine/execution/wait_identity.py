"""Digests that identify a wait in every execution of its node, whatever its position and line number."""

import dis
import hashlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from itertools import islice
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any
from uuid import UUID

_SCALAR_TYPES = (type(None), int, float, str, bytes, Decimal, date, time, timedelta, UUID, PurePath, Enum)
_MAX_DEPTH = 6


def compute_digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


@lru_cache(maxsize=1024)
def compute_call_digest(code: CodeType, instruction_offset: int) -> str:
    """Digest the names and constants in the call expression at `instruction_offset`."""
    first_line, last_line, first_column, last_column = next(islice(code.co_positions(), instruction_offset // 2, None))
    start, end = (first_line or 0, first_column or 0), (last_line or 0, last_column or 0)
    operands = {
        str(_describe_code(operand))
        for instruction in dis.get_instructions(code)
        if instruction.opname.startswith("LOAD_") and (position := instruction.positions)
        if start <= (position.lineno or 0, position.col_offset or 0) <= end
        for operand in (instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval])
    }
    return compute_digest(sorted(operands))


def compute_code_digest(predicate: Callable[[], object]) -> str:
    """Digest what `predicate` does, without the values that it is bound to."""
    return compute_digest(_describe_code(predicate))


def compute_arguments_digest(predicate: Callable[[], object], local_names: Collection[str] | None) -> str:
    """Digest the values that `predicate` is bound to: its closure, defaults, partial arguments and `self`.

    A mutable value may be the very state that is polled. It counts only if it is an argument or one of the caller's
    `local_names`, and never if those are None.
    """
    return compute_digest(_describe_arguments(predicate, local_names, _MAX_DEPTH))


def _describe_code(value: Any) -> object:
    match value:
        case partial():
            return _describe_code(value.func)
        case MethodType() | FunctionType():
            return _describe_code(getattr(value, "__code__", None))
        case CodeType():
            return value.co_code, value.co_names, value.co_freevars, [_describe_code(each) for each in value.co_consts]
        case _ if callable(value):
            return getattr(value, "__qualname__", type(value).__qualname__)
    return _describe_value(value, False, _MAX_DEPTH)


def _describe_arguments(function: Any, local_names: Collection[str] | None, depth: int) -> object:
    def describe(value: object, is_local: bool) -> object:
        if depth and isinstance(value, partial | FunctionType | MethodType | BuiltinMethodType):
            # A wrapped function is part of an unnamed wait's identity, like the wrapper's own code.
            code = None if local_names is None else _describe_code(value)
            return code, _describe_arguments(value, local_names, depth - 1)
        return _describe_value(value, is_local and local_names is not None, _MAX_DEPTH)

    if isinstance(function, partial):
        arguments = [*function.args, *function.keywords.values()]
        return [describe(function.func, False), *(describe(each, True) for each in arguments)]
    if not isinstance(function, FunctionType):
        return _describe_value(getattr(function, "__self__", function), False, _MAX_DEPTH)
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    described = [describe(each, True) for each in defaults]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not assigned yet
            described.append(describe(cell.cell_contents, name in (local_names or ())))
    return [each for each in described if each is not None]


def _describe_value(value: Any, includes_mutable: bool, depth: int) -> object:
    """Return a description whose repr is equal in every process, or None for a value that has none."""
    if isinstance(value, _SCALAR_TYPES):
        return hex(value) if type(value) is int else str(value)
    if not depth:
        return None
    describe = partial(_describe_value, includes_mutable=includes_mutable, depth=depth - 1)
    if isinstance(value, tuple) or (includes_mutable and isinstance(value, list)):
        return [describe(each) for each in value]
    if isinstance(value, frozenset) or (includes_mutable and isinstance(value, set)):
        return sorted(repr(describe(each)) for each in value)
    if includes_mutable and isinstance(value, Mapping):
        return sorted(repr(describe(item)) for item in value.items())
    kind: Any = type(value)
    if is_dataclass(kind) and (includes_mutable or vars(kind).get("__hash__")):
        return [describe(getattr(value, field.name, None)) for field in fields(kind)]
    if includes_mutable and hasattr(kind, "model_fields"):  # pydantic
        return describe(vars(value))
    return describe(value.pk) if hasattr(kind, "pk") else None  # Django
