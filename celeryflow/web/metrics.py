"""Prometheus metrics, read from the database when they are scraped. No label contains a key."""

import threading
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from celeryflow.api.flows import CeleryFlow
from celeryflow.engine.core.engine import log
from celeryflow.engine.diagnostics.attention import list_next_uncreated
from celeryflow.errors import CeleryFlowError
from celeryflow.states import RunState
from celeryflow.web.views.flows import get_health

_CACHE_SECONDS = 1.0
_RECOUNT_SECONDS = 3600.0
_DURATION_SAMPLE_SIZE = 100
_METRICS = {
    "runs": ("Runs by state.", "flow", "state"),
    "stale_runs": ("Runs that used a run that has been rerun since.", "flow"),
    "late_runs": ("Unfinished runs past their deadline.", "flow"),
    "run_duration_seconds": (
        f"From the first node's start to the end, over the newest {_DURATION_SAMPLE_SIZE} succeeded runs.",
        "flow",
        "quantile",
    ),
    "oldest_waiting_run_seconds": ("Age of the oldest waiting run.", "flow"),
    "schedule_lag_seconds": ("Time since the oldest uncreated run became due.", "flow"),
    "lost_attempts_last_hour": ("Attempts lost with their worker in the last hour.", "flow"),
    "paused": ("Whether the flow is paused.", "flow"),
    "queued_steps": ("Nodes and lanes that wait in a queue.", "queue"),
    "queue_wait_seconds": ("Age of the oldest queued step.", "queue"),
    "queue_served": ("Whether a live worker serves the queue.", "queue"),
    "last_tick_age_seconds": ("Time since beat's tick last ran.",),
    "last_sweep_age_seconds": ("Time since the sweeper last ran.",),
    "workers": ("Live workers.",),
    "up": ("Whether the database could be read.",),
}

type _Sample = tuple[str, list[str], float]


class Metrics:
    def __init__(self, app: CeleryFlow) -> None:
        self._app, self._lock = app, threading.Lock()
        self._text, self._cache_expires_at = b"", 0.0
        self._run_counts: Counter[str] = Counter()
        self._counted_until_id, self._recount_at = 0, 0.0

    def render(self) -> bytes:
        """The route needs no login, so the database is read at most once a second, however often it is called."""
        with self._lock:
            if time.monotonic() > self._cache_expires_at:
                self._text, self._cache_expires_at = generate_latest(self), time.monotonic() + _CACHE_SECONDS
            return self._text

    def collect(self) -> Iterator[Metric]:
        try:
            samples = [*self._sample_cluster(), *self._sample_flows(), ("up", [], 1)]
        except CeleryFlowError as error:
            log.warning("The metrics could not be read. %s", error)
            samples = [("up", [], 0)]
        for name, (description, *labels) in _METRICS.items():
            family = Metric(f"celeryflow_{name}", description, "summary" if "quantile" in labels else "gauge")
            for _, label_values, value in (sample for sample in samples if sample[0] == name):
                family.add_sample(family.name, dict(zip(labels, label_values, strict=True)), value)
            yield family

    def _sample_cluster(self) -> Iterator[_Sample]:
        health, now = get_health(self._app), self._app.runtime.engine.clock.now()
        yield "workers", [], health["workers"]
        for name, heartbeat in (("tick", health["beat"]), ("sweep", health["sweeper"])):
            yield f"last_{name}_age_seconds", [], now - heartbeat["at"] if heartbeat["at"] else float("inf")
        for queue in health["queues"]:
            yield "queued_steps", [queue["name"]], queue["queued"]
            yield "queue_wait_seconds", [queue["name"]], max(0, now - queue["since"])
            yield "queue_served", [queue["name"]], queue["served"]

    def _sample_flows(self) -> Iterator[_Sample]:
        engine = self._app.runtime.engine
        now, config, run_counts = engine.clock.now(), engine.get_config(), self._count_runs()
        lost_counts = dict(engine.reports.count_lost_attempts_by_flow(now - 3600))
        for name in engine.catalog.names:
            with engine.database.transaction(writes=False) as tx:
                counts, stale_count = tx.reports.count_unsucceeded(name), tx.reports.count_runs(name, "stale")
                latest = tx.reports.get_latest_durations(name, _DURATION_SAMPLE_SIZE)
            states = Counter({row.state: row.run_count for row in counts})
            states["succeeded"] = max(0, run_counts[name] - states.total())
            yield from (("runs", [name, str(state)], states[state]) for state in RunState)
            yield "stale_runs", [name], stale_count.one
            yield "late_runs", [name], sum(row.late_count for row in counts)
            ages = [now - (row.oldest_created_at or now) for row in counts if row.state == "waiting"]
            yield "oldest_waiting_run_seconds", [name], max([0, *ages])
            yield "lost_attempts_last_hour", [name], lost_counts.get(name, 0)
            yield "paused", [name], config.is_paused(name)
            durations = sorted(seconds for seconds in latest if seconds is not None)
            for quantile in (0.5, 0.95, 1.0) if durations else ():
                yield "run_duration_seconds", [name, str(quantile)], durations[round(quantile * (len(durations) - 1))]
        for name, due_at, _ in list_next_uncreated(engine, engine.catalog.names):
            yield "schedule_lag_seconds", [name], max(0, now - due_at)

    def _count_runs(self) -> Counter[str]:
        """Runs are never deleted, so only those created since the last full count are counted again."""
        reports = self._app.runtime.engine.reports
        newest_id = reports.get_newest_run_id().one
        if time.monotonic() > self._recount_at:
            self._run_counts = Counter(dict(reports.count_created_by_flow(0, newest_id)))
            self._counted_until_id, self._recount_at = newest_id, time.monotonic() + _RECOUNT_SECONDS
        return self._run_counts + Counter(dict(reports.count_created_by_flow(self._counted_until_id, newest_id)))
