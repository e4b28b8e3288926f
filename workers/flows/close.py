"""The close of each fund on each business day.

positions --> agreed --> breaks --+-- if there are any --> approval --+--> interest (shards) --> index
                                  +-----------------------------------+
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from celeryflow import Context, Fail, Needs, files, recipes
from workers import account_store, templates
from workers.celery import flows
from workers.flows.holidays import holidays
from workers.flows.ledger import balances, ledger
from workers.settings import ACCOUNTS, ANNUAL_RATES, INBOX, LAST_DAY, OUTBOX, SINCE, is_business_day

CENT = Decimal("0.01")
ACCOUNTS_PER_SHARD = 50
OUR_POSITIONS = OUTBOX / "{period}" / "positions_{fund}.txt"
PARTNER_POSITIONS = INBOX / "{period}" / "positions_{fund}.txt"

close = flows.flow(
    "close",
    period="day",
    schedule="10 0 * * *",
    covers="previous",
    calendar=is_business_day,
    since=SINCE.date(),
    until=LAST_DAY,
    partitions={"fund": list(ANNUAL_RATES)},
    needs=[
        Needs(ledger, span="since_previous", optional=True),  # Monday includes the weekend; the first day may be short
        Needs(holidays, pick="newest"),
    ],
    deadline="30m",
    max_retries=3,
)


@dataclass
class AccountRange:
    database: int
    start: int
    stop: int


ACCOUNT_RANGES = [
    AccountRange(database, start, start + ACCOUNTS_PER_SHARD)
    for start in ACCOUNTS[::ACCOUNTS_PER_SHARD]
    for database in account_store.DATABASE_INDEXES
]


def select_closing_balances(database: int, accounts: range, ctx: Context) -> list[tuple[int, Decimal]]:
    return account_store.select_balances(database, ctx.partition["fund"], f"{ctx.period.end:%Y%m%d%H%M}", accounts)


@recipes.export_parts(close, recipes.OutFile(OUR_POSITIONS, templates.POSITIONS), over=account_store.DATABASE_INDEXES)
def positions(database: int, ctx: Context) -> Iterator[recipes.Row]:
    for account, balance in select_closing_balances(database, ACCOUNTS, ctx):
        yield {"account": account, "balance": balance}


@close.node
def agreed(positions: recipes.Exported, ctx: Context) -> Decimal:
    ledger_total: Decimal = ctx.upstream(ledger)[-1].result(balances)[ctx.partition["fund"]]
    if (accounts_total := positions.totals["totalBalance"]) != ledger_total:
        raise Fail(f"The ledger has {ledger_total}, but the accounts add up to {accounts_total}.")
    return ledger_total


@recipes.reconcile(
    close,
    recipes.InFile(OUR_POSITIONS, templates.POSITIONS),
    recipes.InFile(PARTNER_POSITIONS, templates.POSITIONS, marker=".ok", poll="5s"),
    on="account",
    after=[agreed],
)
def breaks(comparison: files.Comparison) -> list[str]:
    return [
        *(f"account {row['account']} is not in the partner's file" for row in comparison.missing),
        *(f"account {row['account']} is not in our databases" for row in comparison.extra),
        *(
            f"account {difference.key['account']} has {difference.left['balance']}, "
            f"the partner says {difference.right['balance']}"
            for difference in comparison.differing
        ),
    ]


@close.node(after=[breaks.when(bool)])
def approval(ctx: Context) -> None:
    if ctx.wait_for("approved") is False:
        raise Fail("The breaks were not approved. Correct the accounts or the partner's file, and rerun.")


def build_interest_head(ctx: Context) -> dict[str, str]:
    return {"fund": ctx.partition["fund"], "day": ctx.period.key}


@recipes.export_parts(
    close,
    recipes.OutFile(OUTBOX / "{period}" / "interest_{fund}.txt", templates.INTEREST, head=build_interest_head),
    over=ACCOUNT_RANGES,
    after=[breaks, approval],
    join="any",
)
def interest(account_range: AccountRange, ctx: Context) -> Iterator[recipes.Row]:
    """A business day earns the interest of the non-business days that follow it."""
    days = account_store.count_days_to_next_business_day(account_range.database, ctx.period.start.date())
    rate = ANNUAL_RATES[ctx.partition["fund"]]
    for account, balance in select_closing_balances(
        account_range.database, range(account_range.start, account_range.stop), ctx
    ):
        interest_amount = (balance * rate * days / 365).quantize(CENT, ROUND_HALF_UP)
        yield {"account": account, "balance": balance, "days": days, "interest": interest_amount}


def build_index_head(ctx: Context) -> dict[str, str]:
    return {"creator": "OFFICE", "receiver": "PARTNER", "date": ctx.period.key}


@recipes.export_file(
    close, recipes.OutFile(OUTBOX / "{period}" / "OFI_{fund}.TXT", templates.INDEX, head=build_index_head)
)
def index(interest: recipes.Exported) -> Iterator[recipes.Row]:
    yield {"name": interest.name}
