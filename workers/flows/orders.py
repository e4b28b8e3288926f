"""Every five minutes the partner sends its orders. They are imported in chunks, each into its account's database.

load (shards) --+-- if any is large --> report_large --+--> receipt
                +--------------------------------------+
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

from celeryflow import Context, recipes
from workers import account_store, templates
from workers.celery import flows
from workers.settings import INBOX, LAST_DAY, SINCE

LARGE_ORDER_AMOUNT = Decimal(1_000_000)
PARTNER_FILE = recipes.InFile(INBOX / "{period:%Y%m%d}" / "OFD_{key}.TXT", templates.ORDERS, poll="5s")

orders = flows.flow(
    "orders", period="5min", schedule=True, covers="previous", since=SINCE, until=LAST_DAY, max_retries=3
)


@dataclass
class ImportSummary:
    """Stored as a result, so renaming a field would make the results of earlier runs unreadable."""

    count: int
    net_cents: dict[str, int]  # by fund
    large: list[str]  # order ids


def route_order(order: recipes.Row) -> int:
    return account_store.get_database_index(order["account"])


# The generated files are small, and so are the chunks. Omit `size` for real files.
@recipes.import_routed(orders, PARTNER_FILE, by=route_order, size=1500)
def load(database: int, rows: list[recipes.Row], ctx: Context) -> ImportSummary:
    net_cents = Counter[str]()
    for row in rows:
        sign = {templates.PURCHASE: 1, templates.REDEMPTION: -1}[row["kind"]]
        row.update(period=ctx.key, cents=sign * int(row["amount"] * 100), paid=row["paid"] == "Y")
        net_cents[row["fund"]] += row["cents"]
    account_store.save_orders(database, rows)
    return ImportSummary(len(rows), dict(net_cents), [row["id"] for row in rows if row["amount"] >= LARGE_ORDER_AMOUNT])


@load.merge
def merge_summaries(results: Iterator[list[ImportSummary]]) -> ImportSummary:
    order_count, net_cents, large_order_ids = 0, Counter[str](), []
    for summary in chain.from_iterable(results):
        order_count += summary.count
        net_cents.update(summary.net_cents)
        large_order_ids += summary.large
    return ImportSummary(order_count, dict(net_cents), large_order_ids)


@orders.node(after=[load.when(lambda summary: summary.large)])
def report_large(load: ImportSummary, ctx: Context) -> int:
    ctx.log.info("Large orders, for compliance: %s", ", ".join(load.large))
    return len(load.large)


@orders.node(join="any")
def receipt(load: ImportSummary, report_large: int | None) -> dict[str, int]:
    return {"orders": load.count, "reported": report_large or 0}
