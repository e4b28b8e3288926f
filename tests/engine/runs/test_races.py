"""Forces two races: one transaction is paused just before its commit while the other runs."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from celeryflow import Needs
from tests.harness import wait_until
from tests.harness.postgres import run_sql


@pytest.fixture
def database(database_url):
    return database_url


@pytest.fixture
def force_race(database):
    def force_race(table, condition, paused_action, concurrent_action):
        run_sql(
            database,
            f"""CREATE FUNCTION pause_commit() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER pause_commit AFTER UPDATE ON celeryflow_{table} INITIALLY DEFERRED
                FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION pause_commit()""",
        )

        def count_blocked_sessions():
            query = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
            return len(run_sql(database, query))

        with ThreadPoolExecutor() as pool, psycopg.connect(database) as barrier:
            barrier.execute("SELECT pg_advisory_xact_lock(1)")
            first = pool.submit(paused_action)
            wait_until(count_blocked_sessions)
            second = pool.submit(concurrent_action)
            wait_until(lambda: second.done() or count_blocked_sessions() == 2)
        return first.result(), second.result()

    return force_race


@pytest.mark.parametrize("need", [{}, {"node": "work"}, {"pick": "newest"}])
def test_need_added_between_upstream_read_and_commit_is_met(declare_flow, start_simulation, force_race, need):
    source = declare_flow("source", period="day")
    flow = declare_flow("consumer", period="day", needs=[Needs(source, **need)])
    sim = start_simulation()
    source.start()

    _, run = force_race("runs", "NEW.state = 'succeeded'", sim.drain, flow.start)

    assert run.wait().state == "succeeded"


def test_rerun_resets_condition_met_by_concurrent_transaction(declare_flow, start_simulation, force_race):
    source = declare_flow("source", period="day")
    flow = declare_flow("consumer", period="day", needs=[Needs(source)])
    sim = start_simulation()
    upstream = source.start().wait()
    source.pause()

    run, _ = force_race("wait_conditions", "NEW.is_met", flow.start, upstream.rerun)
    sim.drain()

    assert run.state == "waiting"
    source.resume()
    assert (run.wait().state, run.stale) == ("succeeded", False)
