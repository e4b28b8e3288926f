"""The connection to PostgreSQL is closed at each request in turn, starting with the handshake."""

from contextlib import closing, suppress
from itertools import count

import psycopg
import pytest
import sqlalchemy as sa

from celeryflow import Needs, Unavailable
from celeryflow.engine.maintenance.leases import LeaseManager
from celeryflow.engine.maintenance.queue_monitor import resend_all
from celeryflow.store.database import REVISION, Database
from celeryflow.testing import simulate
from tests.harness import DisconnectProxy

pytestmark = pytest.mark.slow

parametrize_delivery = pytest.mark.parametrize("delivered", [False, True], ids=["request lost", "response lost"])


@pytest.fixture
def proxy(postgres):
    with DisconnectProxy(postgres) as proxy:
        yield proxy


def retry_if_unavailable(action):
    with suppress(Unavailable):
        return action()
    return action()


def recover_lost_work(sim):
    """Do what a worker's supervisor does: end the orphaned attempts, and resend the queued steps."""
    lease_manager = LeaseManager(sim.engine, "simulation", "simulation")
    for _ in range(2):
        lease_manager.check_attempts(frozenset)
    resend_all(sim.engine)
    sim.advance("1m")


def declare_ledger_flows(flows):
    ledger, audit = flows.flow("ledger"), flows.flow("audit", needs=[Needs("ledger")], dispatch="local")

    def post(ctx, entry):
        ctx.connection.execute(sa.text("INSERT INTO postings VALUES (:key, :entry)"), {"key": ctx.key, "entry": entry})

    @ledger.node(transactional=True)
    def opening(ctx):
        post(ctx, "opening")
        ctx.log.warning("Opened.")
        ctx.notify("audit", ctx.key, "opened", ctx.params["cents"])

    @ledger.split(transactional=True, parallelism=1)
    def accounts(opening):
        return ["a", "b"]

    @accounts.shard
    def accrue(account, ctx):
        post(ctx, account)
        return account

    @accounts.merge
    def join_results(results):
        return "".join(results)

    @audit.node
    def read(ctx):
        return f"{ctx.wait_for('opened')} {ctx.upstream('ledger')[0].result('accounts')}"

    @audit.node(transactional=True)
    def sign(ctx, read):
        post(ctx, read)

    return ledger, audit


@parametrize_delivery
@pytest.mark.timeout(360)  # two whole runs for each of more than 50 requests
def test_disconnect_fails_no_node_and_duplicates_no_write(flows, database_url, proxy, delivered):
    ledger, audit = declare_ledger_flows(flows)
    with psycopg.connect(database_url, autocommit=True) as observer:
        observer.execute("CREATE TABLE postings (key text, entry text)")
        for request in count(1):
            key = f"disconnect-at-{request}"
            with simulate(flows, database=proxy.route(database_url)) as sim:
                sim.engine.database.close()  # so that connecting is among the requests
                proxy.disconnect_at(request, delivered=delivered)
                run = retry_if_unavailable(lambda key=key: audit.start(key=key, needs={"ledger": [key]}))
                retry_if_unavailable(lambda key=key: ledger.start(key=key, params={"cents": 7}))
                retry_if_unavailable(sim.drain)
                was_disconnected = proxy.has_disconnected
                proxy.disarm()
                recover_lost_work(sim)

                assert run.state == "succeeded", run.why()
            posted = observer.execute("SELECT entry FROM postings WHERE key = %s", [key]).fetchall()
            assert sorted(posted) == [("7 ab",), ("a",), ("b",), ("opening",)]
            if not was_disconnected:
                break
    assert request > 50


@parametrize_delivery
def test_interrupted_upgrade_raises_unavailable_and_can_be_repeated(database_url, proxy, delivered):
    for request in count(1):
        proxy.disconnect_at(request, delivered=delivered)
        with closing(Database(proxy.route(database_url))) as database, suppress(Unavailable):
            database.upgrade()
            if not proxy.has_disconnected:
                break

    with closing(Database(database_url)) as database:
        assert database.get_revision() == REVISION
    assert request > 10


@parametrize_delivery
def test_interrupted_start_in_external_transaction_raises_unavailable(flows, database_url, proxy, delivered):
    flow = flows.flow("orders")
    flow.node(lambda: None, name="ship")
    caller_engine = sa.create_engine(proxy.route(database_url).replace("postgresql:", "postgresql+psycopg:"))
    with simulate(flows, database=database_url):
        for request in count(1):
            with caller_engine.connect() as connection:
                proxy.disconnect_at(request, delivered=delivered)
                with suppress(Unavailable):
                    flow.start(key="order", connection=connection)
                    proxy.disarm()
                    connection.commit()
                    break
                connection.invalidate()
            assert flow.get("order") is None

        assert flow.get("order") is not None
    assert request > 5
    caller_engine.dispose()
