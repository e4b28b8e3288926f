"""The account databases. Each holds a subset of the accounts, and a copy of the holiday table.

Every write is idempotent, since a node or a shard runs at least once.
"""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import sqlalchemy as sa

from workers.settings import DATABASES

DATABASE_INDEXES = range(len(DATABASES))

_SCHEMA = [
    """CREATE TABLE IF NOT EXISTS orders (
        id text PRIMARY KEY, period text NOT NULL, fund text NOT NULL, account integer NOT NULL, holder text,
        cents bigint NOT NULL, paid boolean NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS orders_by_account ON orders (fund, account)",
    "CREATE INDEX IF NOT EXISTS unpaid_orders ON orders (period) WHERE NOT paid",
    "CREATE TABLE IF NOT EXISTS holidays (day text PRIMARY KEY, name text)",
]


def get_database_index(account: int) -> int:
    return account % len(DATABASES)


def create_tables(database_index: int) -> None:
    with _get_engine(database_index).begin() as connection:
        for statement in _SCHEMA:
            connection.execute(sa.text(statement))


def replace_holidays(database_index: int, holidays: Iterable[tuple[date, str]]) -> None:
    with _get_engine(database_index).begin() as connection:
        connection.execute(sa.text("DELETE FROM holidays"))
        for day, name in holidays:
            connection.execute(sa.text("INSERT INTO holidays VALUES (:day, :name)"), {"day": str(day), "name": name})


def count_days_to_next_business_day(database_index: int, day: date) -> int:
    holidays = {text for (text,) in _select_rows(database_index, "SELECT day FROM holidays")}
    next_day = day + timedelta(1)
    while next_day.weekday() >= 5 or str(next_day) in holidays:
        next_day += timedelta(1)
    return (next_day - day).days


def save_orders(database_index: int, orders: list[dict[str, Any]]) -> None:
    statement = """
        INSERT INTO orders VALUES (:id, :period, :fund, :account, :holder, :cents, :paid)
        ON CONFLICT (id) DO UPDATE SET fund = excluded.fund, cents = excluded.cents"""
    with _get_engine(database_index).begin() as connection:
        connection.execute(sa.text(statement), orders)


def select_balances(database_index: int, fund: str, before_key: str, accounts: range) -> list[tuple[int, Decimal]]:
    """Return each account's balance from the orders of the periods before `before_key`."""
    statement = """
        SELECT account, sum(cents) FROM orders
        WHERE fund = :fund AND account >= :start AND account < :stop AND period < :before
        GROUP BY account ORDER BY account"""
    rows = _select_rows(
        database_index, statement, fund=fund, before=before_key, start=accounts.start, stop=accounts.stop
    )
    return [(account, Decimal(cents).scaleb(-2)) for account, cents in rows]


def select_unpaid_orders(database_index: int, before_key: str) -> list[str]:
    rows = _select_rows(database_index, "SELECT id FROM orders WHERE NOT paid AND period < :before", before=before_key)
    return [order_id for (order_id,) in rows]


def mark_paid(database_index: int, order_id: str) -> None:
    with _get_engine(database_index).begin() as connection:
        connection.execute(sa.text("UPDATE orders SET paid = true WHERE id = :id"), {"id": order_id})


def _select_rows(database_index: int, statement: str, **parameters: object) -> list[Any]:
    with _get_engine(database_index).connect() as connection:
        return list(connection.execute(sa.text(statement), parameters))


@cache
def _get_engine(database_index: int) -> sa.Engine:
    """Create the engine lazily, so that it is created after the worker has forked."""
    url = DATABASES[database_index]
    return sa.create_engine(url, pool_pre_ping=True, connect_args={"timeout": 60} if url.startswith("sqlite") else {})
