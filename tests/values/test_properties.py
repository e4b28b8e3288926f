"""Seeded property tests over generated annotations and values of those types."""

import json
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, NewType, Union

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr

from celeryflow.values import Codec, DeclaredType, to_display_data
from tests.values.samples import Approved, Box, Color, Level, Pair, PartlyApproved, Refused, Side

type Alias[T] = T
type Rows[T] = list[T]


class Paid(BaseModel):
    amount: int


class Unpaid(BaseModel):
    amount: int


seeded = settings(
    max_examples=300, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
amounts = st.integers(0, 2)
# Pairs of an annotation and a strategy for its values. Many have the same plain data.
LEAF_TYPES = [
    (int, amounts),
    (str, st.sampled_from(["buy", "red", "$cf"])),
    (None, st.none()),
    (Decimal, st.builds(Decimal, amounts)),
    (date, st.dates()),
    (dict, st.fixed_dictionaries({"amount": amounts})),
    (Pair, st.builds(Pair, st.sampled_from(Side), amounts)),
    (Approved, st.builds(Approved, amounts) | st.builds(PartlyApproved, amounts)),
    *((cls, st.builds(cls, amount=amounts)) for cls in (Refused, Paid, Unpaid)),
    *((cls, st.sampled_from(cls)) for cls in (Side, Color, Level)),
]


def create_mappings(values):
    return st.dictionaries(st.sampled_from(["amount", "content"]), values, max_size=2)


CONTAINER_FACTORIES = [
    lambda hint, values: (list[hint], st.lists(values, max_size=2)),
    lambda hint, values: (Rows[hint], st.lists(values, max_size=2)),
    lambda hint, values: (Sequence[hint], st.lists(values, max_size=2) | st.tuples(values)),
    lambda hint, values: (tuple[hint, ...], st.lists(values, max_size=2).map(tuple)),
    lambda hint, values: (tuple[int, hint], st.tuples(amounts, values)),
    lambda hint, values: (dict[str, hint], create_mappings(values)),
    lambda hint, values: (dict[Side, hint], st.dictionaries(st.sampled_from(Side), values)),
    lambda hint, values: (Mapping[str, hint], create_mappings(values).map(OrderedDict)),
    lambda hint, values: (frozendict[str, hint], create_mappings(values).map(frozendict)),
    lambda hint, values: (Box[hint], st.builds(Box, values)),
    lambda hint, values: (Alias[hint], values),
    lambda hint, values: (Annotated[hint, "metadata"], values),
    lambda hint, values: (NewType("Derived", hint), values),
]


def create_containers(types):
    return st.builds(lambda factory, pair: factory(*pair), st.sampled_from(CONTAINER_FACTORIES), types)


def create_union(left, right):
    return Union[left[0], right[0]], left[1] | right[1]  # noqa: UP007


typed_strategies = st.recursive(
    st.sampled_from(LEAF_TYPES),
    lambda types: create_containers(types) | st.builds(create_union, types, types),
    max_leaves=5,
)
secret_strategies = st.recursive(st.just((SecretStr, st.just("hunter2"))), create_containers, max_leaves=4)


@seeded
@given(typed_strategies, st.data())
def test_value_decodes_equal_with_same_classes(typed_strategy, data):
    annotation, values = typed_strategy
    value, codec = data.draw(values), Codec(DeclaredType(annotation))

    decoded = codec.decode(codec.encode(value, "The value", 2**20))

    assert decoded == value
    assert repr(decoded) == repr(value)


@seeded
@given(typed_strategies, st.data())
def test_display_needs_no_loaded_class(typed_strategy, data):
    text = Codec(DeclaredType(typed_strategy[0])).encode(data.draw(typed_strategy[1]), "The value", 2**20)

    without_classes = Codec().decode_masked(text.replace("tests.values", "unloaded"))

    assert json.dumps(to_display_data(without_classes)) == json.dumps(to_display_data(Codec().decode_masked(text)))


@seeded
@given(secret_strategies, st.data())
def test_declared_secret_is_masked_by_writer_or_reader(typed_strategy, data):
    annotation, values = typed_strategy
    value, typed, untyped = data.draw(values), Codec(DeclaredType(annotation)), Codec()
    marked_text, unmarked_text = (codec.encode(value, "The value", 2**20) for codec in (typed, untyped))

    assert "hunter2" not in repr([untyped.decode_masked(marked_text), typed.decode_masked(unmarked_text)])
    assert untyped.decode(marked_text, DeclaredType(Any)) == untyped.decode(unmarked_text)
