"""The version of a database's schema. These functions need no app, and never create tables implicitly."""

from contextlib import closing

from celeryflow.store.database import REVISION, Database, check_revision
from celeryflow.store.server import Durability


def check_schema(database: Database) -> str | None:
    """Return the revision, or None if there are no tables. Raise SchemaMismatch for another release's revision."""
    if (revision := database.get_revision()) is not None:
        check_revision(revision)
    return revision


def upgrade_schema(database: Database) -> tuple[str | None, str]:
    """Create or migrate the tables. Return the previous revision and the current one."""
    previous_revision = database.get_revision()
    if previous_revision is None or previous_revision < REVISION:
        database.upgrade()
    else:
        check_revision(previous_revision)
    return previous_revision, REVISION


def inspect_server(url: str) -> tuple[str | None, Durability | None]:
    """Return the revision and the server's durability settings, or None for each if there are no tables."""
    with closing(Database(url)) as database:
        revision = check_schema(database)
        return revision, database.server.get_durability().one if revision else None
