"""Actions on limits, queues, sites and workers."""

from pydantic import StrictInt

from celeryflow.api.flows import CeleryFlow
from celeryflow.web.views import JsonObject
from celeryflow.web.views.values import format_count


def set_limit(app: CeleryFlow, by: str, /, name: str, size: StrictInt) -> JsonObject:
    old_size = app.runtime.engine.get_config().limits.get(name, "not set")
    app.set_limit(name, size, by=by)
    return {"summary": f"The limit {name} is {size:,}; it was {old_size}."}


def set_cap(app: CeleryFlow, by: str, /, queue: str, size: StrictInt | None) -> JsonObject:
    old_size = app.runtime.engine.get_config().caps.get(queue, "not set")
    app.set_queue_cap(queue, size, by=by)
    return {"summary": f"The cap of the queue {queue} is {size or 'not set'}; it was {old_size}."}


def drain_site(app: CeleryFlow, by: str, /, site: str, to: str) -> JsonObject:
    app.drain_site(site, to, by=by)
    return {"summary": f"The work of the site {site} goes to {to}."}


def restore_site(app: CeleryFlow, by: str, /, site: str) -> JsonObject:
    was_drained = site in app.runtime.engine.get_config().drains
    app.restore_site(site, by=by)
    return {"summary": f"Restored the site {site}." if was_drained else f"The site {site} was not drained."}


def grow_worker(app: CeleryFlow, by: str, /, worker: str, slots: StrictInt = 1) -> JsonObject:
    app.grow_worker(worker, slots, by=by)
    return {"summary": f"Added {format_count(slots, 'slot')} to {worker}."}


def shrink_worker(app: CeleryFlow, by: str, /, worker: str, slots: StrictInt = 1) -> JsonObject:
    app.shrink_worker(worker, slots, by=by)
    return {"summary": f"Removed {format_count(slots, 'slot')} from {worker}."}


def attach_worker(app: CeleryFlow, by: str, /, worker: str, queue: str) -> JsonObject:
    app.attach_worker(worker, queue, by=by)
    return {"summary": f"{worker} consumes the queue {queue}."}


def detach_worker(app: CeleryFlow, by: str, /, worker: str, queue: str) -> JsonObject:
    app.detach_worker(worker, queue, by=by)
    return {"summary": f"{worker} does not consume the queue {queue}."}
