"""The faults. Each takes its target and a random generator, and returns once the target has been restored."""

import time
from contextlib import suppress

import psutil

from celeryflow import Unavailable
from tests.harness import Replica

LEASE_SECONDS = 3.0

_SHUTDOWN_TIMEOUT_SECONDS = 15
_HOLD_TIMEOUT_SECONDS = 10
_CANARY_COUNT = 60


def kill_pool_process(worker, rng):
    if children := worker.children():
        with suppress(psutil.NoSuchProcess):
            rng.choice(children).kill()


def kill_process(process, rng):
    process.restart(signal="SIGKILL")


def restart_worker(worker, rng):
    """Escalate as an orchestrator does. Celery's cold shutdown can hang when a server fails at the same time."""
    try:
        worker.kill(rng.choice(["SIGTERM", "SIGQUIT"]), _SHUTDOWN_TIMEOUT_SECONDS)
    except TimeoutError:
        worker.kill()
    worker.start()


def freeze_process(process, rng):
    process.freeze()
    time.sleep(rng.uniform(0.3, 2) * LEASE_SECONDS)
    process.thaw()


def flush_redis(redis, rng):
    redis.flush()


def crash_server(server, rng):
    server.crash()
    time.sleep(rng.uniform(0, 1))
    server.start()


def freeze_connections(proxy, server, rng):
    """The connections never recover. The delay keeps a restart of `server` from closing them before their timeout."""
    proxy.freeze_connections()
    time.sleep(LEASE_SECONDS + 10)


def exhaust_connection_limit(ledger, postgres, rng):
    """Refuse new connections of the ledger's role, and terminate about half of its sessions so that it needs some."""
    ledger.run_sql(f"ALTER ROLE {ledger.role} CONNECTION LIMIT 1")
    try:
        for (pid,) in ledger.run_sql("SELECT pid FROM pg_stat_activity WHERE usename = %s", ledger.role):
            if rng.random() < 0.5:
                ledger.run_sql("SELECT pg_terminate_backend(%s)", pid)
        time.sleep(rng.uniform(0.5, 1.5) * LEASE_SECONDS)
    finally:
        ledger.run_sql(f"ALTER ROLE {ledger.role} CONNECTION LIMIT -1")


def promote_lagging_replica(ledger, postgres, rng):
    """Lose the latest commits, among them a run whose node is executing. Start new runs before that node returns."""
    with Replica(postgres) as replica:
        first_day, lost_key = ledger.day_count, f"lost-{rng.getrandbits(32):x}"
        replica.pause_replication()
        try:
            # A replica's sequences are up to 32 ahead. Skip past that, so that the lost run's value is issued again.
            ledger.run_sql("SELECT nextval('celeryflow_runs_id_seq') FROM generate_series(1, 33)")
            ledger.start_canaries([lost_key])
            with suppress(Unavailable):
                ledger.start_day()
            with suppress(TimeoutError):  # other faults may have stopped every worker
                ledger.wait_until_blocked(lost_key, timeout=_HOLD_TIMEOUT_SECONDS)
            replica.promote()
            ledger.allow_lost_starts(first_day)
            ledger.canary_keys.remove(lost_key)
            ledger.start_canaries([f"after-{lost_key}-{number}" for number in range(_CANARY_COUNT)])
        finally:
            ledger.release(lost_key)
