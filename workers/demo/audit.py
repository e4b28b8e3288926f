"""The day's totals, computed from the bytes of the files, without celeryflow, the templates or the databases."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

from workers.settings import ANNUAL_RATES, INBOX, is_business_day

_ORDER_WIDTH = 74


def compute_expected_totals(day: date) -> dict[str, int | Decimal]:
    paths = (INBOX / f"{day:%Y%m%d}").glob("OFD_*.TXT")
    lines = [line for path in paths for line in path.read_bytes().splitlines() if len(line) == _ORDER_WIDTH]
    cents = {fund: Counter[bytes]() for fund in ANNUAL_RATES}
    for line in lines:
        fund, account, kind, amount = line[16:22].decode().strip(), line[22:34], line[54:57], int(line[57:73])
        cents[fund][account] += amount if kind == b"022" else -amount

    totals: dict[str, int | Decimal] = {
        "orders imported": len(lines),
        "large orders reported": sum(int(line[57:73]) >= 1_000_000_00 for line in lines),
        "stuck orders chased": sum(line.endswith(b"N") for line in lines),
    }
    day_count = next(offset for offset in range(1, 30) if is_business_day(day + timedelta(offset)))
    for fund, accounts in cents.items():
        rate = Fraction(ANNUAL_RATES[fund]) * day_count / 365
        interest_cents = sum(int(balance * rate + Fraction(1, 2)) for balance in accounts.values())
        totals[f"fund {fund}: closing balance"] = Decimal(accounts.total()).scaleb(-2)
        totals[f"fund {fund}: interest"] = Decimal(interest_cents).scaleb(-2)
    return totals


def sum_exported_interest(exported_path: Path) -> Decimal:
    rows = [line.split("|") for line in exported_path.read_text().splitlines()[1:]]
    return sum((Decimal(row[3]) for row in rows if row[0].isdigit()), Decimal(0))
