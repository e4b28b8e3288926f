"""Settings of one installation of the back office, and the fund's constants."""

import json
import os
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

ZONE = ZoneInfo("Asia/Shanghai")
ANNUAL_RATES = {"A": Decimal("0.0182"), "B": Decimal("0.0207")}  # by fund
ACCOUNTS = range(1, 201)
HOLIDAYS = {(1, 1): "元旦", (5, 1): "劳动节", **{(10, day): "国庆节" for day in range(1, 8)}}

HOME = Path(os.environ.get("BACK_OFFICE_HOME", "back-office")).absolute()
INBOX, OUTBOX = HOME / "inbox", HOME / "outbox"
DATABASES = os.environ.get("BACK_OFFICE_DATABASES", "").split() or [
    f"sqlite:///{HOME}/accounts-{index}.db" for index in range(2)
]

# `python -m workers.prepare` pins these, so that every process agrees on which periods exist.
DATES_FILE = HOME / "dates.json"
_dates = json.loads(DATES_FILE.read_text()) if DATES_FILE.exists() else {}
SINCE = datetime.fromisoformat(_dates.get("since") or str(datetime.now(ZONE).date())).replace(tzinfo=ZONE)
LAST_DAY = date.fromisoformat(_dates["last_day"]) if _dates.get("last_day") else None


def is_business_day(day: date) -> bool:
    return day.weekday() < 5 and (day.month, day.day) not in HOLIDAYS
