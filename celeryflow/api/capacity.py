"""The part of CeleryFlow that reports and configures limits, queues, sites and workers."""

from celeryflow.api.actor import resolve_actor
from celeryflow.engine.operations import config, sites
from celeryflow.runtime.app_runtime import AppRuntime
lazy from celeryflow.engine.diagnostics import status
lazy from celeryflow.runtime.remote import RemoteWorker


class CapacityControls:
    runtime: AppRuntime

    def limits(self) -> list[status.LimitStatus]:
        """Every limit that is set or named, with its holders and its first waiters."""
        return status.list_limits(self.runtime.engine)

    def set_limit(self, name: str, size: int, *, by: str | None = None) -> None:
        """At most `size` nodes and shards with limit=name run at once, across the cluster."""
        config.set_limit(self.runtime.engine, name, size, resolve_actor(by))

    def queues(self) -> list[status.QueueStatus]:
        """Every queue that has work, workers, nodes or a cap. The app's other tasks are not counted."""
        return status.list_queues(self.runtime.engine)

    def set_queue_cap(self, queue: str, size: int | None, *, by: str | None = None) -> None:
        """At most `size` steps are in flight on the queue; the rest wait in the database. None removes the cap."""
        config.set_cap(self.runtime.engine, queue, size, resolve_actor(by))

    def sites(self) -> list[status.SiteStatus]:
        return status.list_sites(self.runtime.engine)

    def drain_site(self, site: str, to: str, *, by: str | None = None) -> None:
        """Send the site's waiting, queued and future work to another."""
        sites.drain_site(self.runtime.engine, site, to, resolve_actor(by))

    def restore_site(self, site: str, *, by: str | None = None) -> None:
        """Undo drain_site(), taking back the work that has not started."""
        sites.restore_site(self.runtime.engine, site, resolve_actor(by))

    def workers(self) -> list[status.WorkerStatus]:
        """The live workers, as of their last heartbeat."""
        return status.list_workers(self.runtime.engine)

    def grow_worker(self, name: str, slots: int = 1, *, by: str | None = None) -> status.WorkerStatus:
        return self._get_remote_worker(name, by).grow(slots)

    def shrink_worker(self, name: str, slots: int = 1, *, by: str | None = None) -> status.WorkerStatus:
        """Only idle slots can be removed."""
        return self._get_remote_worker(name, by).shrink(slots)

    def attach_worker(self, name: str, queue: str, *, by: str | None = None) -> status.WorkerStatus:
        """Have a worker serve another queue, and its own site's form of it."""
        return self._get_remote_worker(name, by).attach(queue)

    def detach_worker(self, name: str, queue: str, *, by: str | None = None) -> status.WorkerStatus:
        return self._get_remote_worker(name, by).detach(queue)

    def _get_remote_worker(self, name: str, by: str | None) -> RemoteWorker:
        return RemoteWorker(self.runtime, name, resolve_actor(by))
