"""When the scheduler and the sweeper last ran. Apps share a database, so each record lists the flows that it covers."""

import hashlib
import json
from typing import Literal

from celeryflow.engine.core.engine import Engine

type Job = Literal["tick", "sweep"]


def record_heartbeat(engine: Engine, job: Job, now: float) -> None:
    flow_names = json.dumps(sorted(engine.catalog.names))
    name = hashlib.blake2b(flow_names.encode(), digest_size=8).hexdigest()
    with engine.database.transaction(durable=False) as tx:
        tx.system.save_settings(job, [name], flow_names, now)


def get_last_heartbeat(engine: Engine, job: Job) -> float | None:
    """Return the time since which `job` has covered all of this app's flows, ignoring those that no worker has had."""
    rows = sorted(engine.database.system.list_settings(job), key=lambda row: row.updated_at)
    latest_by_flow = {flow: row.updated_at for row in rows for flow in json.loads(row.value)}
    return min((latest_by_flow[flow] for flow in engine.catalog.names if flow in latest_by_flow), default=None)
