import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from celeryflow import ConfigurationError, SchemaMismatch, store
from celeryflow.store import tables
from celeryflow.store.database import REVISION, VERSION_TABLE, Database


def reflect_schema(engine):
    """Return the reflected columns, primary keys and indexes, including the predicates of partial indexes."""
    inspector = sa.inspect(engine)

    def normalize(reflected):
        if isinstance(reflected, dict):
            return {name: normalize(value) for name, value in reflected.items()}
        if isinstance(reflected, list):
            return [normalize(each) for each in reflected]
        return repr(reflected) if isinstance(reflected, sa.types.TypeEngine) else str(reflected)

    schema = {
        name: normalize([inspector.get_columns(name), inspector.get_pk_constraint(name), inspector.get_indexes(name)])
        for name in inspector.get_table_names()
        if name != VERSION_TABLE
    }
    if engine.name == "sqlite":
        with engine.connect() as connection:
            query = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"
            schema["autoincrement"] = sorted(connection.scalars(sa.text(query)))
    return schema


def test_migrations_produce_declared_schema(any_database):
    any_database.upgrade()
    migrated = reflect_schema(any_database.sqlalchemy)
    tables.metadata.drop_all(any_database.sqlalchemy)
    tables.metadata.create_all(any_database.sqlalchemy)

    assert migrated == reflect_schema(any_database.sqlalchemy)
    assert "'queued'" in str(migrated["celeryflow_steps"][2])


def test_revision_constant_matches_migration_head():
    assert ScriptDirectory(f"{store.__path__[0]}/migrations").get_heads() == [REVISION]


def test_concurrent_first_use_migrates_once_and_preserves_other_tables(any_database_url, execute_sql):
    execute_sql("CREATE TABLE alembic_version (version_num text)")
    execute_sql("INSERT INTO alembic_version VALUES ('theirs')")
    barrier = threading.Barrier(4)

    def read_config_version(_):
        with closing(Database(any_database_url)) as database:
            barrier.wait()
            return database.system.get_config_version().rows

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_config_version, range(4))) == [[0]] * 4
    assert execute_sql("SELECT * FROM alembic_version") == [("theirs",)]


@pytest.mark.parametrize(("revision", "fix"), [("0000", "celeryflow db upgrade"), ("9999", "Install the newer")])
def test_schema_mismatch_error_names_remedy(any_database, execute_sql, revision, fix):
    any_database.upgrade()
    execute_sql(f"UPDATE {VERSION_TABLE} SET version_num = :revision", revision=revision)

    with pytest.raises(SchemaMismatch, match=f"version {revision}.*{fix}"):
        any_database.system.get_config_version()


def test_upgrade_rejects_newer_schema(any_database, execute_sql):
    any_database.upgrade()
    execute_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")

    with pytest.raises(SchemaMismatch, match="newer celeryflow"):
        any_database.upgrade()


def test_worker_does_not_start_on_schema_mismatch(deploy):
    deployment = deploy("flows.flow('f').node(name='n')(lambda: None)")
    deployment.flows["f"].start()
    deployment.run_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")

    with pytest.raises(RuntimeError, match="Install the newer celeryflow"):
        deployment.start_worker()


@pytest.mark.parametrize("url", ["password=hunter2 host=db", "hunter2:secret@db/bank", "mysql://me:hunter2@db/bank"])
def test_unsupported_database_url_error_omits_password(url):
    with pytest.raises(ConfigurationError, match="must be postgresql://") as raised:
        Database(url)

    assert "hunter2" not in str(raised.value)
