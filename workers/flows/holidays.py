"""The holiday table is copied in full each day, so only its newest run matters."""

from celeryflow import files, recipes
from workers import account_store, templates
from workers.celery import flows
from workers.settings import INBOX, LAST_DAY, SINCE

holidays = flows.flow(
    "holidays", period="day", schedule=True, covers="current", catchup="latest", since=SINCE.date(), until=LAST_DAY
)


@recipes.import_file(
    holidays, recipes.InFile(INBOX / "holidays.csv", templates.HOLIDAYS, marker=".ok", poll="5s"), max_retries=3
)
def copy(file: files.Reader) -> int:
    table = [(row["day"], row["name"]) for row in file]
    for database in account_store.DATABASE_INDEXES:
        account_store.replace_holidays(database, table)
    return len(table)
