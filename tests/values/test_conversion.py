import json
import sys
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NewType

import pytest
from pydantic import (
    BaseModel,
    HttpUrl,
    RootModel,
    field_validator,
)

from celeryflow.errors import InvalidInput
from celeryflow.values import (
    UNRESOLVED,
    DeclaredType,
    decode,
    decode_plain,
)
from tests.values.samples import (
    TRADE,
    Access,
    Account,
    Anything,
    Approved,
    Article,
    Book,
    Box,
    Cat,
    Color,
    Corner,
    Dog,
    Label,
    Level,
    Login,
    Pair,
    PartlyApproved,
    Priced,
    Refused,
    Savings,
    Side,
    Trade,
    encode_result,
    round_trip,
)


class Doubled(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def double_amount(cls, amount):
        return amount * 2


@dataclass
class Appended:
    numbers: list[int]

    def __post_init__(self):
        self.numbers.append(0)


ANNOTATED_VALUES = [
    (Trade, TRADE),
    (Trade, None),
    (list[Trade | None], [TRADE, None]),
    (Sequence[Side], [Side.BUY]),
    (Iterable[Side], [Side.BUY]),
    (Mapping[Side, list[Level]], {Side.BUY: [Level.LOW]}),
    (dict[Pair, int], {Pair(Side.BUY): 1}),
    (frozenset[Side], frozenset({Side.BUY})),
    (tuple, (1, 2)),
    (tuple[int, Side], (1, Side.BUY)),
    (Corner, Corner.ORIGIN),
    (Access, Access.READ | Access.WRITE),
    (Literal[Side.BUY, "other"], Side.BUY),
    (Annotated[NewType("Deal", Trade), "note"], TRADE),
    (Box[Trade], Box(TRADE)),
    (Book, {"best": TRADE}),
    (list[Cat | Dog], [Dog("dog"), Cat("cat")]),
    (list[Trade | str | dict], [TRADE, "text", {"a": 1}]),
    (Trade | Priced, {"a": 1}),
    (Account, Account(accountId=1, token="hunter2", home="https://example.com/a")),
    (Account | Savings, Savings(accountId=1, rate=Decimal("0.5"))),
    (Article, Article(title="name", heading="title", more=1)),
    (RootModel[list[Side]], RootModel[list[Side]]([Side.BUY])),
]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        *ANNOTATED_VALUES,
        (Approved | Refused, Refused(5)),
        (dict[str, list[Approved | Refused]], {"a": [Refused(5), Approved(5)]}),
        (list[Approved] | list[Refused], [Refused(5)]),
        (Approved | dict, Approved(5)),
        (Approved, PartlyApproved(5)),
        (Box, Box([Refused(5), (1, Side.BUY)])),
        (Box[Approved], Box({"amount": 5})),
        (Anything, Anything(content=[Refused(5), HttpUrl("https://example.com")])),
        (Priced, TRADE),
        (Color | Side | str, Side.BUY),
        (OrderedDict[str, Refused], OrderedDict(a=Refused(5))),
        (Doubled, Doubled(amount=2)),
        (Appended, Appended([1])),
    ],
)
def test_annotated_value_round_trips(annotation, value):
    decoded = round_trip(value, annotation)

    assert decoded == value
    assert repr(decoded) == repr(value)


@pytest.mark.parametrize(("annotation", "value"), ANNOTATED_VALUES)
def test_plain_data_converts_to_annotation(annotation, value):
    assert repr(round_trip(decode_plain(encode_result(value)), annotation)) == repr(value)


def test_non_init_field_round_trips():
    box = Box(1)
    box.opened = 3

    assert round_trip(box, Box).opened == 3


def test_dict_with_aliases_converts_to_model():
    assert round_trip({"accountId": "7"}, Account).account_id == 7


@pytest.mark.parametrize(
    "annotation", [int, str | None, Any, list[int], dict[str, Decimal], Literal["a"], "Trade", None]
)
def test_plain_annotation_neither_coerces_nor_checks(annotation):
    value = {"not": "that"}

    assert round_trip(value, annotation) == value


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (Trade, 5, "type int, where a dict of the fields of Trade"),
        (Trade, {"side": "buy"}, "missing.*'price'"),
        (list[Trade], [{"side": "hold", "price": 1}], r"\[0\]\['side'\] is not a value of Side.*'buy', 'sell'"),
        (Cat, {"kind": "cat", "lives": 9}, "lives"),
        (tuple[int, int], [1], "1 items, where 2"),
        (tuple[str, ...], "ab", "type str"),
        (Pair, ["buy", 1, 2], "Pair"),
        (Cat | Trade, {"x": 1}, "matches no member"),
        (Approved, Refused(5), "class Refused, but the annotation is Approved"),
        (list[Color], [Side.BUY], r"\[0\] is of class Side"),
        (Account, {"token": "hunter2"}, "accountId: Field required"),
    ],
)
def test_mismatch_error_does_not_quote_data(annotation, value, message):
    with pytest.raises(InvalidInput, match=message) as error:
        round_trip(value, annotation)

    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (Any, [Box(Account(accountId=1))], [{"content": {"account_id": 1, "token": None, "home": None}, "opened": 0}]),
        (dict, Approved(5), {"amount": 5}),
        (str, Side.BUY, "buy"),
        (list[int], (1, 2), [1, 2]),
        (list, Pair(Side.BUY), [Side.BUY, 1]),
    ],
)
def test_plain_annotation_receives_plain_data(annotation, value, expected):
    decoded = round_trip(value, annotation)

    assert decoded == expected
    assert type(decoded) is type(expected)


def test_model_keeps_unset_fields():
    assert round_trip(Account(accountId=1), Account).model_dump(exclude_unset=True) == {"account_id": 1}


def test_local_classes_with_one_name_are_distinguished():
    first, second = (Enum("State", "OPEN") for _ in range(2))

    assert round_trip([first.OPEN, second.OPEN]) == [first.OPEN, second.OPEN]


def test_local_class_of_another_process_is_found_by_name():
    class Unique(Enum):
        ONLY = 1

    assert decode(encode_result(Unique.ONLY).replace("#", "#another")) is Unique.ONLY


def test_stored_class_name_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "unloaded.py").write_text("import enum\nSide = enum.Enum('Side', {'BUY': 'buy'})")
    monkeypatch.syspath_prepend(tmp_path)
    text = encode_result(Side.BUY).replace(Side.__module__, "unloaded")

    with pytest.raises(InvalidInput, match=r"unloaded\.Side, which is not loaded"):
        decode(text)
    assert decode_plain(text) == decode(text, DeclaredType(str)) == "buy"
    assert "unloaded" not in sys.modules


@pytest.mark.parametrize("value", [Side.BUY, Label("a"), Approved(5)])
def test_class_of_another_kind_is_not_called(value):
    text = encode_result(value).replace(f"{Side.__module__}:{type(value).__name__}", "builtins:object")

    with pytest.raises(InvalidInput, match="cannot be restored as object"):
        decode(text, UNRESOLVED)


def test_moved_class_is_found_through_annotation():
    text = encode_result(Refused(5)).replace(Refused.__module__, "old_module")

    assert decode(text, DeclaredType(Approved | Refused)) == Refused(5)


def test_annotated_class_is_used_after_module_reload(monkeypatch):
    text = encode_result(Refused(5))
    monkeypatch.setattr("tests.values.samples.Refused", type("Refused", (), {}))

    assert decode(text, DeclaredType(Refused)) == Refused(5)


def test_renamed_class_needs_alias(monkeypatch):
    text = encode_result(Refused(5)).replace("Refused", "Declined")

    with pytest.raises(InvalidInput, match="keep its old name as an alias"):
        decode(text, DeclaredType(Refused))
    monkeypatch.setattr("tests.values.samples.Declined", Refused, raising=False)
    assert decode(text, DeclaredType(Refused)) == Refused(5)


def test_field_added_since_encoding_gets_default():
    text = encode_result(Login("ann")).replace('"token"', '"removed"')
    data = json.loads(text)
    del data["$cf"][3]["removed"]

    assert decode(json.dumps(data, separators=(",", ":")), DeclaredType(Login)) == Login("ann")


@pytest.mark.parametrize(
    ("text", "annotation", "expected"),
    [
        ('["buy",[1,2]]', Any, ["buy", [1, 2]]),
        ('"buy"', str | Side, Side.BUY),
        ("[1,2]", list[int] | tuple[int, ...], (1, 2)),
        ('{"amount":5}', Approved | Refused, Approved(5)),
        ('{"$cf":["validated","Doubled",{"amount":4}]}', Any, {"amount": 4}),
        ('{"$cf":["validated","Doubled",{"amount":4}]}', Doubled, Doubled(amount=2)),
        ('{"$cf":["validated","Appended",{"numbers":[1,0]}]}', Appended, Appended([1])),
        ('{"$cf":["dict",[[{"$cf":["tuple",["buy",1]]},2]]]}', dict[Pair, int], {Pair(Side.BUY): 2}),
    ],
)
def test_text_of_version_0_1_decodes_as_before(text, annotation, expected):
    assert repr(decode(text, DeclaredType(annotation))) == repr(expected)
