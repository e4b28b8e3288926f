"""Each annotation form converts plain data, which has no class references to fall back on."""

import typing
from dataclasses import dataclass, make_dataclass
from decimal import Decimal
from functools import partial, wraps
from typing import TYPE_CHECKING, Annotated, Final, Literal, NewType, NotRequired, ReadOnly, Self, TypedDict, TypeVar

import pytest
lazy from not_installed import LazyMissing

from celeryflow.values import decode, decode_plain, get_signature
from tests.values.samples import Approved, Box, Refused, Side, encode_result
lazy from tests.values.samples import Color as LazyColor

if TYPE_CHECKING:
    from collections.abc import Sequence

    from not_installed import Missing

    import tests.values.samples
    from tests.values.samples import Side as CheckedSide

    type CheckedSides = list[CheckedSide]

type Sides = list[Side]
type Rows[T] = list[T]
type Swapped[K, V] = dict[V, K]
type Defaulted[T = Side] = list[T]
type Variadic[*Ts] = tuple[int, *Ts]
type Tree[T] = T | list[Tree[T]]
type Cyclic = Cyclic | Side
type Buy = Literal[Side.BUY]
type PartlyMissing = tuple[Side, Missing]
QuotedTree = typing.Union[Side, list["QuotedTree"]]  # noqa: UP007
Direction = NewType("Direction", Side)
Bounded = TypeVar("Bounded", bound="Side")


@dataclass
class SideBox(Box[Side]):
    pass


@dataclass
class Chain:
    side: Final[CheckedSide]
    next: Self | None = None
    note: Missing | None = None


class Order(TypedDict, extra_items=Side):
    side: ReadOnly[NotRequired[Side]]


def annotated[B: Side, C: (Side, Approved), L: list[Side]](
    alias: Sides,
    generic_alias: Rows[Side],
    nested_alias: Rows[Rows[Side]],
    swapped_alias: Swapped[Side, str],
    default_parameter: Defaulted,
    variadic_alias: Variadic[Side, Approved],
    unpacked_tuple: tuple[Side, *tuple[Side, ...]],
    recursive_alias: Tree[Side],
    cyclic_alias: Cyclic,
    quoted_recursion: QuotedTree,
    literal_alias: Literal[Buy, "other"],
    bound: B,
    constraints: C,
    list_bound: L,
    quoted_parameter: "B",  # noqa: UP037
    quoted_bound: Bounded,
    new_type: Direction,
    metadata: Annotated[Side, {"unhashable": []}],
    quoted: "list[Side]",  # noqa: UP037
    nested_quoted: list["Side"],  # noqa: UP037
    typing_alias: typing.Optional[typing.List[Side]],  # noqa: UP006, UP045
    type_checking: CheckedSide,
    type_checking_union: CheckedSide | None,
    type_checking_generic: Sequence[CheckedSide],
    type_checking_module: tests.values.samples.Side,
    type_checking_alias: CheckedSides,
    partly_missing: PartlyMissing,
    lazy_import: list[LazyColor],
    generic_base: SideBox,
    fields: Chain,
    typed_dict: Order,
): ...


EXPECTED_VALUES = {
    "nested_alias": [[Side.BUY]],
    "swapped_alias": {"a": Side.BUY},
    "variadic_alias": (1, Side.BUY, Approved(5)),
    "unpacked_tuple": (Side.BUY, Side.SELL, Side.BUY),
    "recursive_alias": [Side.BUY, [[Side.SELL]]],
    "quoted_recursion": [Side.BUY, [[Side.SELL]]],
    "constraints": Approved(5),
    "partly_missing": (Side.BUY, 1),
    "lazy_import": [LazyColor.RED],
    "generic_base": SideBox(Side.BUY),
    "fields": Chain(Side.BUY, Chain(Side.SELL, note=1)),
    "typed_dict": {"side": Side.BUY, "extra": Side.SELL},
}
LIST_FORMS = """alias generic_alias default_parameter list_bound quoted nested_quoted typing_alias
type_checking_generic type_checking_alias"""
EXPECTED_VALUES |= {name: [Side.BUY] for name in LIST_FORMS.split()}


def convert_plain_data(value, declared):
    return decode(encode_result(decode_plain(encode_result(value))), declared)


@pytest.mark.parametrize("name", get_signature(annotated).parameters)
def test_annotation_form_is_resolved(name):
    declared, expected = get_signature(annotated).parameters[name].annotation, EXPECTED_VALUES.get(name, Side.BUY)

    assert repr(convert_plain_data(expected, declared)) == repr(expected)
    assert repr(decode(encode_result(expected), declared)) == repr(expected)


def test_undefined_name_decodes_stored_class():
    def receive[T](missing: Missing, lazy: list[LazyMissing], text: "any decision", unbounded: T): ...  # noqa: F722

    for parameter in get_signature(receive).parameters.values():
        assert decode(encode_result([Refused(5)]), parameter.annotation) == [Refused(5)]


def test_string_annotation_is_resolved_in_module_of_wrapped_function():
    def receive(side: "Side", unused=None): ...  # noqa: UP037

    class Receiver:
        def __call__(self, side: "Side"): ...  # noqa: UP037

    for function in (partial(receive, unused=1), wraps(receive)(lambda **_: None), Receiver(), Receiver().__call__):
        assert decode('"buy"', get_signature(function).parameters["side"].annotation) is Side.BUY


def test_field_default_does_not_shadow_type():
    shadowing = make_dataclass("Shadowing", [("Side", "Side", None), ("amount", "Decimal", Decimal(1))])

    def receive(value: shadowing): ...

    assert decode('{"Side":"buy"}', get_signature(receive).parameters["value"].annotation).Side is Side.BUY
