"""The runtime settings that operators change, and the registered workers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

ALL_FLOWS = ""


@dataclass(frozen=True)
class WorkerProfile:
    """The properties of a worker that rarely change."""

    queues: Sequence[str]
    slots: int
    site: str | None = None
    resources: Mapping[str, float] = field(default_factory=dict)
    definitions: Mapping[str, str] = field(default_factory=dict)  # digests by flow
    has_own_queue: bool = True  # steps that request resources are sent to it

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)


class Worker(NamedTuple):
    id: str
    name: str
    profile: WorkerProfile
    busy_slot_count: int  # at its last heartbeat, by tasks of any kind
    load: float
    memory: float
    last_active_at: float
    lease_expires_at: float

    def serves(self, queue: str) -> bool:
        return queue in self.profile.queues or "*" in self.profile.queues


def get_worker_name(worker_id: str | None) -> str:
    """A worker's id is its name, '#', and a random suffix that differs on each start."""
    return (worker_id or "").partition("#")[0]


def select_live_workers(workers: Iterable[Worker], now: float) -> list[Worker]:
    """A restarted worker has two rows until its old lease expires; the newer one is selected.

    Workers on one host share a name by default, so their queues are part of their identity.
    """
    live = sorted((each for each in workers if each.lease_expires_at > now), key=attrgetter("name", "lease_expires_at"))
    return list({(worker.name, *worker.profile.queues): worker for worker in live}.values())


@dataclass(frozen=True)
class RuntimeConfig:
    """Each process caches one, and compares `version` with the database's in the course of other queries."""

    version: float = -1  # until it is first loaded
    paused: Mapping[str, str] = field(default_factory=dict)  # the actor, by flow
    limits: Mapping[str, int] = field(default_factory=dict)
    caps: Mapping[str, int] = field(default_factory=dict)
    drains: Mapping[str, str] = field(default_factory=dict)
    failovers: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, str] = field(default_factory=dict)
    workers: Sequence[Worker] = ()  # only their profiles are current
    subscriptions: frozenset[tuple[str, ...]] = frozenset()  # (flow, event name)

    def is_paused(self, flow: str) -> bool:
        return flow in self.paused or ALL_FLOWS in self.paused

    def resolve_site(self, site: str) -> str:
        """Return the site that takes the work of `site`, after drains and failovers."""
        visited = {site}
        while (substitute := self.drains.get(site) or self.failovers.get(site)) and substitute not in visited:
            visited.add(site := substitute)
        return site

    def resolve_queue(self, queue: str, site: str | None) -> str:
        return format_site_queue(queue, self.resolve_site(site)) if site else queue

    def count_slots(self, queue: str) -> int:
        return sum(worker.profile.slots for worker in self.workers if queue in worker.profile.queues)

    def get_app_label(self, flow: str) -> str:
        """Return a label that is equal for flows which run on the same workers."""
        return self._app_labels.get(flow, flow)

    @cached_property
    def _app_labels(self) -> dict[str, str]:
        apps = {tuple(sorted(worker.profile.definitions)) for worker in self.workers}
        return {flow: flows[0] for flows in sorted(apps) for flow in flows}


def format_site_queue(queue: str, site: str) -> str:
    return f"{queue}@{site}"


def parse_site_queue(name: str) -> tuple[str, str | None]:
    queue, separator, site = name.rpartition("@")
    return (queue, site) if separator else (name, None)
