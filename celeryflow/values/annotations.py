"""Annotations in a normal form: a union of classes with type arguments, free of aliases, variables and qualifiers."""

import dataclasses
import inspect
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import AsyncIterable, Callable, Collection, Container, Iterable, Iterator, Mapping, Sized
from enum import Enum
from functools import cache, cached_property, lru_cache, partial
from types import NoneType
from typing import Any, Literal, TypeAliasType, TypeVar, TypeVarTuple, get_args, get_origin

from celeryflow.values.classes import is_pydantic_class
from celeryflow.values.forward_references import create_adapter, evaluate_reference

type Category = Literal[
    "any", "unresolved", "literal", "enum", "secret", "model", "record", "typed_dict", "tuple", "mapping",
    "iterable", "other",
]  # fmt: skip
type _Bindings = Mapping[Any, Any]

_QUALIFIERS = (typing.Annotated, typing.Final, typing.Required, typing.NotRequired, typing.ReadOnly)
_CONVERTED_CATEGORIES = frozenset({"enum", "secret", "model", "record", "tuple"})


class _Unresolved:
    """The class of an undefined name or an unbounded type variable."""


class DeclaredType:
    """An annotation with its scope. It is resolved at first use and one level at a time, so it may be recursive."""

    def __init__(self, annotation: Any, owner: Any = None, bindings: _Bindings = frozendict()) -> None:
        """`owner` is the function, class or alias that has the annotation. `bindings` maps its type variables."""
        self._annotation, self._owner, self._bindings = annotation, owner, bindings

    @classmethod
    def create_union(cls, alternatives: Iterable[DeclaredType]) -> DeclaredType:
        distinct = tuple(dict.fromkeys(alternatives))
        return cls(distinct) if len(distinct) > 1 else distinct[0] if distinct else ANY

    @cached_property
    def members(self) -> tuple[Member, ...]:
        """The members of the union, without None. Any other annotation has one member."""
        return tuple(_expand(self._annotation, self._owner, self._bindings, ())) or ANY.members

    @cached_property
    def element_type(self) -> DeclaredType | None:
        """The type of the elements, if this is an iterable with type arguments."""
        element_types = [
            argument
            for member in self.members
            if member.category in ("iterable", "tuple", "unresolved")
            for argument in (member.arguments if member.category == "tuple" else member.arguments[:1])
        ]
        return DeclaredType.create_union(element_types) if element_types else None

    @cached_property
    def is_plain(self) -> bool:
        """Whether data without class references needs no conversion."""
        return not any(member.is_converted for declared in self._reachable_types for member in declared.members)

    @cached_property
    def is_resolved(self) -> bool:
        return not self._contains("unresolved")

    @cached_property
    def has_secrets(self) -> bool:
        return self._contains("secret")

    @cached_property
    def has_converted_union(self) -> bool:
        return any(len(declared.members) > 1 and not declared.is_plain for declared in self._reachable_types)

    @cached_property
    def record_classes(self) -> list[type]:
        """The dataclasses, named tuples, typed dicts and models that this type refers to, with their bases."""
        members = (member for declared in self._reachable_types for member in declared.members if member.fields)
        return list(dict.fromkeys(base for member in members for base in member.origin.__mro__))

    def _contains(self, category: Category) -> bool:
        return any(member.category == category for declared in self._reachable_types for member in declared.members)

    @cached_property
    def _reachable_types(self) -> list[DeclaredType]:
        """Each annotation is expanded once, which ends the recursion. Its type arguments are visited regardless."""
        reachable, visited = [self], set()
        for declared in reachable:
            if (key := (id(declared._annotation), id(declared._owner))) not in visited:
                visited.add(key)
                for member in declared.members:
                    reachable += [*member.arguments, *member.fields.values()]
            bound_types = (bound for bound in declared._bindings.values() if isinstance(bound, DeclaredType))
            reachable += [bound for bound in bound_types if bound not in reachable]
        return reachable


@dataclasses.dataclass(frozen=True, eq=False)
class Member:
    """One member of a union. For a Literal, `origin` is the class of `literal_values[0]`."""

    origin: Any
    arguments: tuple[DeclaredType, ...] = ()
    is_fixed_length: bool = False
    literal_values: tuple[Any, ...] = ()

    @cached_property
    def category(self) -> Category:
        cls = self.origin
        conditions: dict[Category, bool] = {
            "any": cls is object,
            "unresolved": cls is _Unresolved,
            "literal": bool(self.literal_values),
            "enum": issubclass(cls, Enum),
            "secret": is_pydantic_class(cls, "SecretStr", "SecretBytes", "Secret"),
            "model": is_pydantic_class(cls, "BaseModel"),
            "record": dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields")),
            "typed_dict": hasattr(cls, "__required_keys__"),
            "tuple": cls is tuple,
            "mapping": issubclass(cls, Mapping),
            "iterable": issubclass(cls, Iterable | AsyncIterable | Container | Sized)
            and not issubclass(cls, str | bytes),
        }
        return next((category for category, holds in conditions.items() if holds), "other")

    @property
    def is_converted(self) -> bool:
        return self.category in _CONVERTED_CATEGORIES or issubclass(self.origin, Enum)

    @cached_property
    def fields(self) -> dict[str, DeclaredType]:
        if self.category == "model":
            bindings = _bind(self.origin.__pydantic_generic_metadata__["parameters"], self.arguments)
            return {
                name: DeclaredType(field.annotation, self.origin, bindings)
                for name, field in self.origin.model_fields.items()
            }
        if self.category in ("record", "typed_dict"):
            return _get_field_types(self.origin, self.arguments, self.origin)
        return {}

    @cached_property
    def key_type(self) -> DeclaredType:
        return self.arguments[0] if self.category == "mapping" and self.arguments else self._default_type

    def accepts(self, data: object) -> bool:
        """Whether `data` is an instance of this member without conversion, regardless of its elements."""
        if self.category == "literal":
            return type(data) is self.origin and data in self.literal_values
        if self.category == "typed_dict":
            return isinstance(data, dict) and data.keys() >= self.origin.__required_keys__
        return self.category == "unresolved" or typing.is_protocol(self.origin) or isinstance(data, self.origin)

    def get_child_type(self, key: Any) -> DeclaredType:
        """Return the type of the field, mapping value or sequence element at `key`."""
        if self.fields:
            if isinstance(key, int) and key < len(names := getattr(self.origin, "_fields", ())):
                key = names[key]
            return self.fields.get(key) or self._extra_type
        index = key if self.is_fixed_length else int(self.category == "mapping")
        has_argument = self.category != "other" and isinstance(index, int) and 0 <= index < len(self.arguments)
        return self.arguments[index] if has_argument else self._default_type

    @cached_property
    def _extra_type(self) -> DeclaredType:
        extra_items = getattr(self.origin, "__extra_items__", typing.NoExtraItems)
        return ANY if extra_items is typing.NoExtraItems else DeclaredType(extra_items, self.origin)

    @property
    def _default_type(self) -> DeclaredType:
        return UNRESOLVED if self.category == "unresolved" else ANY


ANY = DeclaredType(Any)
"""No annotation: dataclasses and models are decoded as dicts."""

UNRESOLVED = DeclaredType(_Unresolved)
"""Every value is decoded as its stored class."""


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Like inspect.signature(), but each annotation is a DeclaredType, and an undefined name raises no NameError."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    owner = inspect.unwrap(function)
    while isinstance(owner, partial):
        owner = inspect.unwrap(owner.func)

    def declare(annotation: Any) -> Any:
        is_final = annotation is signature.empty or isinstance(annotation, DeclaredType)
        return annotation if is_final else DeclaredType(annotation, owner)

    parameters = [
        parameter.replace(annotation=declare(parameter.annotation)) for parameter in signature.parameters.values()
    ]
    return signature.replace(parameters=parameters, return_annotation=declare(signature.return_annotation))


def create_type_adapter(cls: type) -> Any:
    """Return pydantic's TypeAdapter for `cls`, whose fields may use names imported under TYPE_CHECKING."""
    return create_adapter(cls, get_class_type(cls).record_classes)


@lru_cache(maxsize=4096)
def get_class_type(cls: type) -> DeclaredType:
    return DeclaredType(cls)


def _expand(annotation: Any, owner: Any, bindings: _Bindings, enclosing: tuple[Any, ...]) -> Iterator[Member]:
    """Yield the members of `annotation`. `enclosing` holds the references being expanded, to stop at a cycle."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if isinstance(annotation, DeclaredType):
        yield from annotation.members
    elif isinstance(annotation, Member):
        yield annotation
    elif isinstance(annotation, str | ForwardRef):
        source = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        value = _Unresolved if source in enclosing else evaluate_reference(annotation, owner)
        yield from _expand(value, owner, bindings, (*enclosing, source))
    elif isinstance(annotation, tuple) or origin is typing.Union:
        for alternative in arguments or annotation:
            yield from _expand(alternative, owner, bindings, enclosing)
    elif isinstance(annotation, TypeVar):
        yield from _expand(bindings.get(annotation) or _get_upper_bound(annotation), owner, bindings, enclosing)
    elif isinstance(annotation, typing.NewType):
        yield from _expand(annotation.__supertype__, annotation, bindings, enclosing)
    elif isinstance(annotation, dataclasses.InitVar):
        yield from _expand(annotation.type, owner, bindings, enclosing)
    elif origin in _QUALIFIERS and arguments:
        yield from _expand(arguments[0], owner, bindings, enclosing)
    elif origin is Literal:
        for value in arguments:
            is_alias = isinstance(value, TypeAliasType) or value is None
            yield from (
                _expand(value, owner, {}, enclosing) if is_alias else [Member(type(value), literal_values=(value,))]
            )
    elif isinstance(origin, TypeAliasType):
        if origin not in enclosing:
            alias_bindings = _bind(origin.__type_params__, _declare_arguments(arguments, owner, bindings))
            yield from _expand(_get_alias_value(origin), origin, alias_bindings, (*enclosing, origin))
    elif origin is typing.Self:
        yield from _expand(bindings.get(typing.Self, _Unresolved), owner, bindings, enclosing)
    elif origin is not None and origin is not NoneType:
        yield _create_member(origin, _declare_arguments(arguments, owner, bindings))


def _create_member(origin: Any, arguments: list[Any]) -> Member:
    if origin is Any or not isinstance(origin, type):
        return Member(object)
    declared = tuple(argument for argument in arguments if argument is not ...)
    if origin is tuple and ... in arguments and len(declared) > 1:  # tuple[A, *tuple[B, ...]]
        return Member(tuple, (DeclaredType.create_union(declared),))
    return Member(origin, declared, is_fixed_length=origin is tuple and bool(arguments) and ... not in arguments)


def _declare_arguments(arguments: Iterable[Any], owner: Any, bindings: _Bindings) -> list[Any]:
    """Return a DeclaredType or an ellipsis for each type argument, with unpacked ones spliced in."""
    declared: list[Any] = []
    for argument in arguments:
        if get_origin(argument) is typing.Unpack or getattr(argument, "__unpacked__", False) is True:
            unpacked = get_args(argument)[0] if get_origin(argument) is typing.Unpack else argument
            if isinstance(unpacked, TypeVarTuple):
                declared += bindings.get(unpacked, (UNRESOLVED, ...))
            else:
                declared += _declare_arguments(get_args(unpacked), owner, bindings)
        elif isinstance(argument, TypeVar) and argument in bindings:
            declared.append(bindings[argument])
        else:
            declared.append(argument if argument is ... else DeclaredType(argument, owner, bindings))
    return declared


def _bind(parameters: Collection[Any], arguments: Iterable[Any]) -> dict[Any, Any]:
    bindings: dict[Any, Any] = {}
    remaining = list(arguments)
    for index, parameter in enumerate(parameters):
        if isinstance(parameter, TypeVarTuple) and remaining:
            count = len(remaining) - (len(parameters) - index - 1)
            bindings[parameter], remaining = tuple(remaining[:count]), remaining[count:]
        elif remaining:
            bindings[parameter] = remaining.pop(0)
        elif isinstance(parameter, TypeVar) and parameter.has_default():
            bindings[parameter] = DeclaredType(_evaluate(parameter.evaluate_default), parameter, dict(bindings))
    return bindings


def _evaluate(evaluate_function: Any, owner: Any = None) -> Any:
    return evaluate_function and call_evaluate_function(evaluate_function, Format.FORWARDREF, owner=owner)


@cache
def _get_alias_value(alias: TypeAliasType) -> Any:
    return _evaluate(alias.evaluate_value, alias)


@cache
def _get_upper_bound(variable: TypeVar) -> Any:
    return _evaluate(variable.evaluate_bound) or _evaluate(variable.evaluate_constraints) or _Unresolved


@lru_cache(maxsize=4096)
def _get_own_annotations(cls: type) -> dict[str, Any]:
    return get_annotations(cls, format=Format.FORWARDREF)


def _get_field_types(cls: type, arguments: Iterable[Any], self_type: type) -> dict[str, DeclaredType]:
    """Return the annotations of `cls` and its bases, each in the scope of the class that declares it."""
    bindings = _bind(getattr(cls, "__parameters__", ()), arguments) | {typing.Self: self_type}
    fields: dict[str, DeclaredType] = {}
    for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
        if isinstance(origin := get_origin(base) or base, type) and origin not in (object, typing.Generic):
            fields |= _get_field_types(origin, _declare_arguments(get_args(base), cls, bindings), self_type)
    for name, annotation in _get_own_annotations(cls).items():
        # A TypedDict repeats the annotations of its bases as its own.
        if name not in fields or not hasattr(cls, "__required_keys__"):
            fields[name] = DeclaredType(annotation, cls, bindings)
    return fields
