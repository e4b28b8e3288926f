import json
import math
import subprocess
import sys
from collections import Counter, OrderedDict, defaultdict
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Network
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import MappingProxyType

import numpy
import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import (
    BaseModel,
    HttpUrl,
    PrivateAttr,
    Secret,
    SecretBytes,
    SecretStr,
)

from celeryflow.errors import UnstorableValue
from celeryflow.values import MAX_DEPTH, decode, decode_plain, to_display_data
from tests.values.samples import (
    NEW_YORK,
    TRADE,
    Access,
    Account,
    Anything,
    Approved,
    Box,
    Color,
    Corner,
    Label,
    Level,
    Pair,
    Side,
    Trade,
    create_nested_list,
    encode_result,
    round_trip,
)

zones = st.sampled_from([None, NEW_YORK, timezone(timedelta(hours=5, minutes=45))])
texts = st.text(st.sampled_from('a$cf"\\ud\x00é😀\ud83d\ude00'), max_size=5) | st.just("$cf")
plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts
scalars = st.one_of(
    plain,
    st.decimals(allow_nan=False),
    st.dates(),
    st.times(timezones=zones),
    st.datetimes(timezones=zones),
    st.timedeltas(),
    st.uuids(),
    st.binary(max_size=5),
)
keys = scalars | st.tuples(plain, plain) | st.frozensets(plain, max_size=1)
values = st.recursive(
    plain | scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | keys, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=400, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(values)
def test_round_trip_through_strict_ascii_json(value):
    text = encode_result(value)

    assert text.isascii()
    assert text.isprintable()
    json.loads(text, parse_constant=pytest.fail)
    assert decode(text) == value
    assert repr(decode(text)) == repr(value)  # the types, zones, folds and order too
    json.dumps(to_display_data(decode(text)), allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "value",
    [
        pytest.param([-(10**5000)], id="huge integer in a list"),
        pytest.param(10**5000, id="huge integer"),
        {"$cf": ["decimal", "1"]},
        [{"a": {"$cf": 1}}],
        {"__type__": "datetime", "__value__": "x"},
        {1: "a", "1": "b", None: "c", (1, (2, 3)): "d"},
        [{"a": 1}, {2: 1}],
        pytest.param(["\ud83d\ude00", "😀", "\udc00", "\x00"], id="surrogates"),
        pytest.param({"\ud83d\ude00": 1, "😀": 2}, id="surrogate keys"),
        {1, "a", (2, 3), frozenset({4})},
        Path("/data/a b.csv"),
        OrderedDict(a=1),
        Counter("aab"),
        defaultdict(list, a=[1]),
        defaultdict(Decimal),
        frozendict(a=(1, 2)),
        MappingProxyType({"a": 1}),
        (1, [2, (3,)], ()),
        [Side.BUY, Level.LOW, Color.RED, Corner.ORIGIN, Access.READ | Access.WRITE],
        [{"red": 1}, {Color.RED: 1}],
        {Side.BUY: 1, "buy": 2, Corner.ORIGIN: 3, (0, 0): 4},
        Pair(Side.BUY),
        Label("a"),
        PurePosixPath("/a"),
        PureWindowsPath("c:/a"),
        IPv4Network("10.0.0.0/8"),
        HttpUrl("https://example.com"),
        numpy.float64(1.5),
        pandas.Timestamp("2027-01-02 10:00:00.5", tz=NEW_YORK),
        pandas.Timedelta("1h"),
        bytearray(b"\xff"),
        SecretStr("hunter2"),
        [SecretBytes(b"\xff")],
        pytest.param(create_nested_list(MAX_DEPTH), id="deepest"),
    ],
)
def test_edge_case_round_trips(value):
    decoded = round_trip(value)

    assert decoded == value
    assert type(decoded) is type(value)
    if not isinstance(value, set):
        assert encode_result(decoded) == encode_result(value)  # compares the classes of the elements


def test_ambiguous_datetime_keeps_fold():
    decoded = round_trip(datetime(2027, 11, 7, 1, 30, tzinfo=NEW_YORK, fold=1))

    assert (decoded.tzinfo, decoded.isoformat()) == (NEW_YORK, "2027-11-07T01:30:00-05:00")


def test_nan_round_trips():
    number, decimal = round_trip([math.nan, Decimal("NaN")])

    assert math.isnan(number)
    assert decimal.is_nan()


def test_equal_sets_have_equal_text():
    left, right = set(range(0, 9, 8)), set(range(8, -1, -8))

    assert list(left) != list(right)
    assert encode_result(left) == encode_result(right)


def test_decode_plain_removes_classes():
    assert decode_plain(encode_result([Level.LOW, (1, 2), Pair(Side.BUY), Box(1), Account(accountId=1)])) == [
        1,
        [1, 2],
        ["buy", 1],
        {"content": 1, "opened": 0},
        {"account_id": 1, "token": None, "home": None},
    ]


def create_label_with_attribute():
    label = Label("a")
    label.language = "en"
    return label


def create_model_with_private_attribute():
    class Counted(BaseModel):
        _count: int = PrivateAttr(0)

    model = Counted()
    model._count = 1
    return model


def test_class_tags_do_not_count_towards_size_limit():
    value = [(Side.BUY, Approved(1))]
    size = len('[["buy",{"amount":1}]]')

    assert decode(encode_result(value, max_size=size)) == [(Side.BUY, {"amount": 1})]
    with pytest.raises(UnstorableValue, match="larger than the limit"):
        encode_result(value, max_size=size - 1)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "it is of type object"),
        ({"rows": [1, {"open": len}]}, r"\['rows'\]\[1\]\['open'\] is of type builtin_function"),
        (Box(iter([])), r"\['content'\] is of type list_iterator"),
        (Trade, "of type type"),
        ({"paid_at": pandas.NaT}, r"\['paid_at'\] is of type NaTType"),
        (Box(pandas.NaT), r"\['content'\] is of type NaTType"),
        ([pandas.NA], "NAType"),
        (numpy.datetime64("NaT", "s"), "datetime64"),
        (numpy.array([1, 2]), "ndarray"),
        (pandas.Timestamp("2027-01-02 00:00:00.000000001"), "Timestamp"),
        (pandas.Timedelta(1), "Timedelta"),
        (defaultdict(lambda: 1), "defaultdict"),
        (create_label_with_attribute(), "Label"),
        (create_model_with_private_attribute(), "private attributes"),
        ({TRADE: 1}, "Trade as a key"),
        (Anything(content=Secret[str]("hunter2")), "Secret, which cannot be decoded"),
        pytest.param(create_nested_list(MAX_DEPTH + 1), "more than 100 levels", id="too deep"),
        pytest.param(create_nested_list(5000), "more than 100 levels", id="far too deep"),
    ],
)
def test_unstorable_value_error_names_path(value, message):
    with pytest.raises(UnstorableValue, match=f"^The result of node 'totals' cannot be stored: .*{message}"):
        encode_result(value)


def test_cycle_is_rejected_and_shared_reference_is_accepted():
    shared = [Decimal(1)]
    assert round_trip([shared, shared]) == [shared, shared]

    shared += [{"again": shared}, shared]
    with pytest.raises(UnstorableValue, match=r"\[1\]\['again'\] contains itself"):
        encode_result(shared)


@pytest.mark.parametrize(
    "value", ["abc", "é", 123456, None, [1, {"a": "b"}], {1: date.min}, b"abc", [[]] * 9, {"": ""}]
)
def test_size_limit_is_exact(value):
    size = len(encode_result(value))

    assert len(encode_result(value, max_size=size)) == size
    with pytest.raises(UnstorableValue, match=r"store its path.*max_value_size"):
        encode_result(value, max_size=size - 1)


@pytest.mark.parametrize("leaf", [0, "x" * 1000, Decimal(1), {"k" * 1000: 1}], ids=type)
def test_exponentially_large_value_is_rejected_before_serialization(leaf):
    value = leaf
    for _ in range(12):
        value = [value] * 10

    with pytest.raises(UnstorableValue, match="larger than the limit of 10,000 bytes"):
        encode_result(value, max_size=10_000)


def test_builtin_values_do_not_import_pydantic():
    script = (
        "import sys; from celeryflow import values as v;"
        "v.to_display_data(v.decode(v.encode([{1}], '', 99), v.DeclaredType(tuple[int])));"
        "print('pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
