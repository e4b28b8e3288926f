from contextlib import closing, contextmanager
from enum import StrEnum
from random import Random
from typing import NamedTuple

import pytest

from celeryflow.store.compiler import (
    LOCK,
    as_filter,
    as_table,
    by_dialect,
    compile_query,
    declare_columns,
    list_columns,
    one_of,
)
from celeryflow.store.database import Database
from celeryflow.store.statement import as_scalar, as_tuple

SQL_LIKE_TEXTS = [
    "'; DROP TABLE celeryflow_runs; --",
    'a "quoted", {braced} text',
    "back\\slash\\",
    "? $1 :name @runs %s %(name)s 100%",
    "NULL",
    " padded ",
    "",
    "基金 😀",
    '["json"]',
    "007",
]
ROW_COUNTS = [0, 1, 4, 5, 50]  # more than 4 rows are sent as JSON


class Color(StrEnum):
    RED = "red"


class SampleRow(NamedTuple):
    number: int
    amount: float | None
    is_set: bool
    label: str | None


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path_factory.mktemp('compiler')}/flows.db"
    else:
        url = request.getfixturevalue("postgres").create_database()
    with closing(Database(url, is_temporary=True)) as database:
        yield database


@pytest.fixture(params=["own connection", "external connection"])
def tx(request, database):
    """The two kinds of session use different placeholders."""

    @contextmanager
    def join_external_transaction():
        with database.sqlalchemy.connect() as connection, database.borrow(connection) as driver:
            yield database.join(driver)

    database.get_identity()  # creates the tables
    with database.transaction() if request.param == "own connection" else join_external_transaction() as tx:
        yield tx


@pytest.mark.parametrize("is_sqlite", [True, False])
@pytest.mark.parametrize("text", SQL_LIKE_TEXTS)
def test_value_never_changes_the_sql_text(text, is_sqlite):
    def compile_with(value):
        rows = as_table("name text", [(value,)] * 2), as_table("name text", [(value,)] * 9)
        query = (
            t"{value} {t'{value}'} {as_filter(t'{value}')} {one_of([value])} {one_of([value] * 2)} {rows[0]} {rows[1]}"
        )
        return compile_query(query, is_sqlite=is_sqlite)

    assert compile_with(text).segments == compile_with("plain").segments


def test_nested_templates_keep_the_order_of_their_parameters():
    inner = t"b = {2} AND c = {3}"

    sql = compile_query(t"a = {1} AND {inner} AND d = {4}", is_sqlite=False)

    assert sql == (("a = ", " AND b = ", " AND c = ", " AND d = ", ""), [1, 2, 3, 4])


@pytest.mark.parametrize(("is_sqlite", "expected"), [(True, "lite "), (False, "pg FOR NO KEY UPDATE")])
def test_fragment_renders_for_the_dialect(is_sqlite, expected):
    query = t"{by_dialect(postgres=t'pg', sqlite=t'lite')} {LOCK}"

    assert compile_query(query, is_sqlite=is_sqlite) == ((expected,), [])


def test_literals_that_resemble_placeholders_are_unchanged(tx):
    query = t"SELECT '? $1 :name @runs %s 100%', 7 % 4, CAST({'value'} AS text)"

    assert tx.add(query, as_tuple).one == ("? $1 :name @runs %s 100%", 3, "value")
    assert tx.add(t"SELECT 'abc' LIKE 'a%'", bool).one


def test_json_operators_are_unchanged(tx):
    document, key = '{"a": 1, "b": 2}', "a"
    postgres = t"""CAST({document} AS jsonb) @> '{{"a": 1}}', CAST({document} AS jsonb) ? {key},
        CAST({document} AS jsonb) ?| ARRAY['b', 'z'], {document}::jsonb ->> 'b' = '2'"""
    sqlite = t"{document} ->> '$.a' = 1, {document} -> {key} = '1', '@>' = '@' || '>', {document} ->> 'b' = 2"

    assert tx.add(t"SELECT {by_dialect(postgres=postgres, sqlite=sqlite)}", as_tuple).one == (True,) * 4


def test_parameters_round_trip(tx):
    for text in [*SQL_LIKE_TEXTS, "line\nbreak\t", None]:
        assert tx.add(t"SELECT CAST({text} AS text)", as_scalar).one == text
    assert tx.add(t"SELECT CAST({Color.RED} AS text)", as_scalar).one == "red"


def test_one_of_selects_exactly_the_given_values(tx):
    table = as_table("name text", [(text,) for text in [*SQL_LIKE_TEXTS, "other"]])

    for expected in ([], *([text] for text in SQL_LIKE_TEXTS), SQL_LIKE_TEXTS):
        selected = tx.add(t"SELECT name FROM {table} AS k WHERE name {one_of(expected)}", str)
        assert sorted(selected) == sorted(expected)


def test_one_of_accepts_bigints(tx):
    table = as_table("id bigint", [(2**53 - 1,), (2**53 - 2,), (1,)])

    assert tx.add(t"SELECT id FROM {table} AS k WHERE id {one_of({2**53 - 1, 2})}", int).rows == [2**53 - 1]


@pytest.mark.parametrize("row_count", ROW_COUNTS)
def test_as_table_round_trips_typed_rows(tx, row_count):
    random, labels = Random(row_count), [*SQL_LIKE_TEXTS, "line\nbreak\t", None]
    expected = [
        SampleRow(2**53 - index, 1.8e9 + random.random() if index % 5 else None, index % 2 == 0, labels[index % 12])
        for index in range(row_count)
    ]

    table = as_table(declare_columns(SampleRow), expected)

    assert (
        tx.add(t"SELECT {list_columns(SampleRow)} FROM {table} AS k ORDER BY number DESC", SampleRow).rows == expected
    )
