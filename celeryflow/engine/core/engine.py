"""The database, the catalog and the ports, bundled for the use cases."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random, SystemRandom

from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.placement import Placement
from celeryflow.domain.retries import compute_backoff
from celeryflow.engine.core.catalog import Catalog
from celeryflow.engine.core.handlers import EventHandler
from celeryflow.engine.core.ports import Clock, CompletionNotifier, Dispatcher, Locks, PostCommitWork, Timers
from celeryflow.errors import Unavailable
from celeryflow.settings import Settings
from celeryflow.store.database import Database
from celeryflow.store.transaction import Transaction

log = logging.getLogger("celeryflow")

SUBSCRIPTION = "subscription"

type CommitHook = Callable[[Engine, PostCommitWork], None]


@dataclass(kw_only=True)
class Engine:
    database: Database
    catalog: Catalog
    dispatcher: Dispatcher
    locks: Locks
    clock: Clock
    timers: Timers
    settings: Settings
    placement: Placement
    handlers: Mapping[str, EventHandler]  # by the outbox kind of their deliveries
    publish_before_commit: CommitHook
    post_commit_hooks: list[CommitHook]
    notifier: CompletionNotifier | None = None
    random: Random = field(default_factory=SystemRandom)
    config: RuntimeConfig = field(default_factory=RuntimeConfig)  # cached, and possibly outdated

    def __post_init__(self) -> None:
        # The read-only queries, which are all of the store that the layers above the engine use.
        self.reports, self.inspection = self.database.reports, self.database.inspection

    def get_datetime(self) -> datetime:
        return datetime.fromtimestamp(self.clock.now(), UTC)

    def get_config(self) -> RuntimeConfig:
        if self.database.system.get_config_version().one != self.config.version:
            with self.database.transaction(writes=False) as tx:
                return self._load_config(tx)
        return self.config

    def get_config_as_of(self, version: float, tx: Transaction) -> RuntimeConfig:
        config = self.config
        return config if config.version == version else self._load_config(tx)

    def may_have_subscriber(self, flow: str, event: str, config: RuntimeConfig) -> bool:
        """Return False only if no handler exists here or as a stored subscription, and a worker confirms it."""
        if (flow, event) in config.subscriptions or any(handler.event == event for handler in self.handlers.values()):
            return True
        # Workers store their subscriptions before they register. Without a worker, a handler may be yet to start.
        return flow not in self.catalog.names or not any(
            flow in worker.profile.definitions or worker.serves("*") for worker in config.workers
        )

    def _load_config(self, tx: Transaction) -> RuntimeConfig:
        # The version is read first: if the rest is newer, it is merely loaded again.
        version, rows, workers = tx.system.get_config_version(), tx.system.list_settings(), tx.system.list_workers()
        by_kind: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            by_kind[row.kind][row.name] = row.actor or "" if row.kind == "pause" else row.value
        self.catalog.config_version = version.one
        config = self.config = RuntimeConfig(
            version=version.one,
            paused=by_kind["pause"],
            limits={**self.settings.limits, **{name: int(size) for name, size in by_kind["limit"].items()}},
            caps={queue: int(size) for queue, size in by_kind["cap"].items()},
            drains=by_kind["drain"],
            failovers=by_kind["failover"],
            params=by_kind["params"],
            workers=workers.rows,
            subscriptions=frozenset(tuple(name.split(":")[0:3:2]) for name in by_kind[SUBSCRIPTION]),
        )
        return config


def retry_while_unavailable[T](action: Callable[[], T], timeout: float) -> T:
    """`action` must be idempotent, since it is repeated after an ambiguous commit."""
    deadline, retry_count = time.monotonic() + timeout, 0
    while True:
        try:
            return action()
        except Unavailable as error:
            if time.monotonic() > deadline:
                raise
            if retry_count == 1:
                log.warning("%s Trying again.", error)
            if retry_count:
                time.sleep(compute_backoff(base_delay=0.05, failure_count=retry_count, max_delay=1.0))
            retry_count += 1
