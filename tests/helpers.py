"""Helpers for the tests that inject faults into real workers and servers."""

import textwrap

from tests.harness import wait_until

LEASE_SECONDS = 3
TIMEOUT_SECONDS = 60


def with_short_timeouts(source):
    """Prepend a definition of `flows` with a short lease and tick to a deployment's `source`."""
    return f'flows = CeleryFlow(app, lease="{LEASE_SECONDS}s", tick="0.2s")\n{textwrap.dedent(source)}'


def list_attempt_outcomes(run, node=None):
    """Return the outcome of each attempt in the run's history, oldest first."""
    return [entry.what for entry in run.history() if entry.kind == "attempt" and node in (None, entry.node)]


def assert_succeeded(run):
    """Wait for `run` to end, and return it."""
    __tracebackhide__ = True
    assert run.wait(TIMEOUT_SECONDS).state == "succeeded", run.error
    return run


def wait_for_sweeps(deployment, seconds):
    """Wait until the sweeper's heartbeats after this call span `seconds`."""

    def get_last_sweep_time():
        query = "SELECT coalesce(max(updated_at), 0) FROM celeryflow_runtime_settings WHERE kind = 'sweep'"
        return deployment.run_sql(query)[0][0]

    now = deployment.run_sql("SELECT date_part('epoch', now())")[0][0]
    first = wait_until(lambda: (last := get_last_sweep_time()) > now and last, TIMEOUT_SECONDS, waiting_for="a sweep")
    wait_until(lambda: get_last_sweep_time() >= first + seconds, TIMEOUT_SECONDS + seconds, waiting_for="more sweeps")
