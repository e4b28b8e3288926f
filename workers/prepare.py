"""Create the directories and the account tables, and pin the first period. This is idempotent."""

import json
from datetime import datetime

import click

from workers import account_store, settings


@click.command(help=__doc__)
@click.option("--since", type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:00"]), help="Default: today in Shanghai.")
@click.option("--last-day", type=click.DateTime(["%Y-%m-%d"]), help="Default: none.")
def prepare_deployment(since: datetime | None, last_day: datetime | None) -> None:
    if settings.DATES_FILE.exists() and (since or last_day):
        raise click.ClickException(f"The dates are pinned in {settings.DATES_FILE}. Use another BACK_OFFICE_HOME.")
    if since and since.date() < settings.SINCE.date() and since.date() != (last_day and last_day.date()):
        raise click.ClickException(
            "A past --since requires the same date as --last-day, because only the newest holiday table is imported."
        )
    for directory in settings.INBOX, settings.OUTBOX:
        directory.mkdir(parents=True, exist_ok=True)
    (settings.HOME / ".gitignore").write_text("*\n")
    for database in account_store.DATABASE_INDEXES:
        account_store.create_tables(database)
    if not settings.DATES_FILE.exists():
        dates = {"since": (since or settings.SINCE).isoformat(), "last_day": last_day and str(last_day.date())}
        settings.DATES_FILE.write_text(json.dumps(dates))


if __name__ == "__main__":
    prepare_deployment()
