"""The part of the composition root that opens a database without an app, for schema operations."""

from contextlib import closing

from celeryflow.store.database import Database


def open_database(url: str) -> closing[Database]:
    return closing(Database(url))
