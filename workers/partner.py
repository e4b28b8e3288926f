"""A fake partner that generates the input files. A real deployment does not need this module."""

import fcntl
import random
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from celeryflow import files
from workers import templates
from workers.celery import app
from workers.settings import ACCOUNTS, ANNUAL_RATES, HOLIDAYS, HOME, INBOX, LAST_DAY, SINCE, ZONE, is_business_day

PERIOD_LENGTH = timedelta(minutes=5)
PURCHASES_PER_FILE = 30
DISPUTED_FUND = "B"


def request_payment(order_id: str, idempotency_key: str) -> str:
    return f"payment of {order_id} confirmed for {idempotency_key}"


@app.task(name="partner.deliver", ignore_result=True, shared=False)  # type: ignore[untyped-decorator]
def deliver_due_files() -> None:
    """Write the files that are due. This is a plain Celery task, scheduled in beat_schedule.py."""
    with (HOME / "partner.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        now = datetime.now(ZONE)
        end = min(now, _get_day_end(LAST_DAY)) if LAST_DAY else now
        if not (INBOX / "holidays.csv.ok").exists():
            send_holidays()
        for start in list_period_starts(end):
            if not build_orders_path(start).exists():
                if start + PERIOD_LENGTH == _get_day_end(start.date()) and is_business_day(start.date()):
                    send_positions(start.date())
                send_orders(start)


def list_period_starts(end: datetime) -> Iterator[datetime]:
    """Return the start of every five-minute period that has closed by `end`."""
    return (SINCE + index * PERIOD_LENGTH for index in range((end - SINCE) // PERIOD_LENGTH))


def build_orders_path(start: datetime) -> Path:
    return INBOX / f"{start:%Y%m%d}" / f"OFD_{start:%Y%m%d%H%M}.TXT"


def send_holidays() -> None:
    with files.write(INBOX / "holidays.csv", templates.HOLIDAYS) as table:
        for year in range(SINCE.year, SINCE.year + 10):
            table.write_rows({"day": date(year, *day), "name": name} for day, name in HOLIDAYS.items())
    (INBOX / "holidays.csv.ok").touch()


def send_orders(start: datetime) -> None:
    head = {"sender": "PARTNER", "period": f"{start:%Y%m%d%H%M}"}
    with files.write(build_orders_path(start), templates.ORDERS, head=head) as file:
        file.write_rows(_generate_orders(start))


def send_positions(day: date) -> None:
    """On the first day one balance differs by a cent, so that the close needs an approval."""
    balances: dict[str, dict[int, Decimal]] = {fund: defaultdict(Decimal) for fund in ANNUAL_RATES}
    for start in list_period_starts(_get_day_end(day)):
        for order in _generate_orders(start):
            sign = 1 if order["kind"] == templates.PURCHASE else -1
            balances[order["fund"]][order["account"]] += sign * order["amount"]
    if day == SINCE.date():
        balances[DISPUTED_FUND][min(balances[DISPUTED_FUND])] += Decimal("0.01")
    for fund, accounts in balances.items():
        path = INBOX / f"{day:%Y%m%d}" / f"positions_{fund}.txt"
        with files.write(path, templates.POSITIONS) as file:
            file.write_rows({"account": account, "balance": balance} for account, balance in accounts.items())
        Path(f"{path}.ok").touch()


def _generate_orders(start: datetime) -> list[dict[str, Any]]:
    """Redemptions are half of a purchase in the previous period, so no balance is ever negative."""
    previous_purchases = _generate_purchases(start - PERIOD_LENGTH)[-PURCHASES_PER_FILE // 5 :] if start > SINCE else []
    redemptions = [
        order | {"kind": templates.REDEMPTION, "amount": order["amount"] // 2} for order in previous_purchases
    ]
    orders = _generate_purchases(start) + redemptions
    if start.minute == 20:  # once an hour an order is left unpaid
        orders[0]["paid"] = "N"
    if start.minute == 40:  # and one is large
        orders[0]["amount"] += 1_000_000
    return [order | {"id": f"{start:%Y%m%d%H%M}{index:04}"} for index, order in enumerate(orders)]


def _generate_purchases(start: datetime) -> list[dict[str, Any]]:
    generator = random.Random(start.isoformat())
    return [
        {
            "fund": generator.choice(list(ANNUAL_RATES)),
            "account": account,
            "holder": f"持有人{account:03}",
            "kind": templates.PURCHASE,
            "amount": Decimal(generator.randrange(100_00, 50_000_00)).scaleb(-2),
            "paid": "Y",
        }
        for account in generator.choices(ACCOUNTS, k=PURCHASES_PER_FILE)
    ]


def _get_day_end(day: date) -> datetime:
    return datetime.combine(day + timedelta(1), time(), ZONE)
