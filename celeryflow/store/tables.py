"""The declared schema. Times are seconds since the epoch, by the database's clock; values are JSON text.

There are no foreign keys: rows of a run are written under its lock, and a check on each would double their cost.
"""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

_Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_Time: sa.Double[float] = sa.Double()


def _make_table(name: str, *parts: Any, **options: Any) -> sa.Table:
    return sa.Table(f"celeryflow_{name}", metadata, *parts, **options)


def _id_column() -> sa.Column[Any]:
    return sa.Column("id", _Id, primary_key=True)


def _key_column(name: str, kind: Any = _Name) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required_column(name: str, kind: Any = _Name) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _nullable_column(name: str, kind: Any = _Name) -> sa.Column[Any]:
    return sa.Column(name, kind)


def _counter_column(name: str, default: int = 0) -> sa.Column[Any]:
    return sa.Column(name, sa.Integer(), nullable=False, server_default=str(default))


def _flag_column(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _make_index(name: str, *columns: str, where: str | None = None, unique: bool = False) -> sa.Index:
    conditions = {f"{dialect}_where": sa.text(where) for dialect in ("postgresql", "sqlite")} if where else {}
    return sa.Index(f"celeryflow_{name}", *columns, unique=unique, **conditions)  # type: ignore[arg-type]


# Named numbers: the database's identity, the config version, and the status of backfills and sites.
system_values = _make_table("system_values", _key_column("name"), _required_column("value", sa.Double()))

runtime_settings = _make_table(
    "runtime_settings",
    _key_column("kind"),
    _key_column("name"),
    _required_column("value"),
    _nullable_column("actor"),
    _required_column("updated_at", _Time),
)

definitions = _make_table(
    "definitions",
    _key_column("digest"),
    _required_column("flow"),
    _required_column("spec"),
    _required_column("first_seen", _Time),
)

flows = _make_table(
    "flows",
    _key_column("name"),
    _required_column("definition"),
    _required_column("timeline"),  # the part that cannot change once there are runs
    _nullable_column("calendar"),  # the calendar's answer for each day
    _nullable_column("scheduled_until", _Time),
    _nullable_column("alerted_until", _Time),
    _nullable_column("history"),  # from which period each definition determines the periods and partitions
)

partitions = _make_table(
    "partitions",
    _key_column("flow"),
    _key_column("period"),
    _required_column("sort_time", _Time),
    _required_column("members"),
    _make_index("partitions_sort_time", "flow", "sort_time"),
)

workers = _make_table(
    "workers",
    _key_column("id"),
    _required_column("name"),
    _required_column("profile"),  # queues, slots, site, resources and definitions
    _counter_column("busy_slot_count"),
    _required_column("load", sa.Double()),
    _required_column("memory", sa.Double()),
    _required_column("last_active_at", _Time),
    _required_column("lease_expires_at", _Time),
)

runs = _make_table(
    "runs",
    _id_column(),
    _required_column("flow"),
    _required_column("key"),
    _required_column("definition"),
    _required_column("sort_time", _Time),  # the period's default, or else the time of creation
    _required_column("partition_suffix"),  # the partition, as formatted in the key
    _nullable_column("params"),
    _nullable_column("start_arguments"),  # the partition, and what the caller gave explicitly
    _nullable_column("backfill_id"),
    _required_column("created_at", _Time),
    _required_column("state"),  # active, succeeded, failed or cancelled
    sa.Column("version", _Id, nullable=False, server_default="0"),
    _counter_column("generation", 1),
    _counter_column("unfinished_node_count"),
    _counter_column("in_progress_step_count"),  # steps that are neither pending nor ended
    _counter_column("unmet_condition_count"),  # conditions of the whole run
    _counter_column("notification_count"),
    _flag_column("has_started"),
    _flag_column("stale"),
    _flag_column("deadline_missed"),
    _flag_column("pruned"),
    _nullable_column("error"),
    _nullable_column("deadline", _Time),
    _nullable_column("ended_at", _Time),
    _nullable_column("error_signature"),
    _make_index("runs_key", "flow", "key", unique=True),
    _make_index("runs_sort_time", "flow", "sort_time", "id"),
    _make_index("runs_unsucceeded", "flow", "state", "sort_time", "id", where="state <> 'succeeded'"),
    _make_index("runs_stale", "flow", "sort_time", where="stale"),
    # For searches. No other query has this predicate, so none can select the index by mistake.
    _make_index("runs_ended", "flow", "ended_at", "state", "sort_time", "id", where="ended_at > 0"),
    _make_index("runs_deadline", "deadline", where="deadline IS NOT NULL"),
    _make_index("runs_backfill", "backfill_id", where="backfill_id IS NOT NULL AND state = 'active'"),
)

# A step is what a worker claims: a node (lane 0), or one lane of a node's shards.
steps = _make_table(
    "steps",
    _key_column("run_id", sa.BigInteger()),
    _key_column("node"),
    _key_column("lane", sa.Integer()),
    _required_column("flow"),
    _required_column("sort_time", _Time),
    _required_column("state"),
    _counter_column("generation", 1),
    _counter_column("attempt", 1),
    _counter_column("failure_count"),
    _counter_column("lost_attempt_count"),
    _counter_column("unresolved_edge_count"),
    _counter_column("satisfied_edge_count"),
    _counter_column("blocked_edge_count"),
    _counter_column("unmet_condition_count"),
    _counter_column("priority_rank"),  # the priority, negated so that an index sorts it first
    _flag_column("has_run"),
    _nullable_column("shard_count", sa.Integer()),
    _nullable_column("chord_id"),
    _nullable_column("site"),
    _nullable_column("queue"),
    _nullable_column("admission_key"),
    _nullable_column("assigned_worker"),
    _nullable_column("dispatch_id"),
    _nullable_column("token"),
    _nullable_column("worker"),
    _nullable_column("host_dispatch_id"),
    _nullable_column("state_entered_at", _Time),
    _nullable_column("sent_at", _Time),
    _nullable_column("started_at", _Time),
    _nullable_column("ended_at", _Time),
    _nullable_column("lease_expires_at", _Time),
    _nullable_column("deadline", _Time),
    _nullable_column("wait_state"),
    _nullable_column("error"),
    _nullable_column("result"),
    _counter_column("worker_crash_count"),
    _nullable_column("lane_times"),
    _make_index("steps_queued", "queue", "priority_rank", "sent_at", where="state = 'queued'"),
    _make_index("steps_running", "worker", where="state = 'running'"),
    _make_index("steps_parked", "admission_key", "priority_rank", "sort_time", "run_id", where="state = 'parked'"),
    _make_index("steps_holding_slot", "admission_key", where="admission_key IS NOT NULL AND state <> 'parked'"),
)

edges = _make_table(
    "edges",
    _key_column("run_id", sa.BigInteger()),
    _key_column("source"),
    _key_column("target"),
    _required_column("state"),
)

shards = _make_table(
    "shards",
    _key_column("run_id", sa.BigInteger()),
    _key_column("node"),
    _key_column("number", sa.Integer()),
    _required_column("site"),
    _required_column("state"),
    _counter_column("attempt", 1),
    _counter_column("failure_count"),
    _counter_column("lost_attempt_count"),
    _nullable_column("lane", sa.Integer()),
    _nullable_column("due_at", _Time),
    _required_column("item"),
    _nullable_column("result"),
    _nullable_column("error"),
    _nullable_column("error_signature"),
    _make_index("shards_unsucceeded", "run_id", "node", "state", "site", "number", where="state <> 'succeeded'"),
)

# What a step, or with node '' a whole run, waits for. Met dependencies are kept as lineage.
wait_conditions = _make_table(
    "wait_conditions",
    _id_column(),
    _required_column("run_id", sa.BigInteger()),
    _required_column("node"),
    _counter_column("lane"),
    _required_column("kind"),
    _nullable_column("upstream_flow"),
    _nullable_column("upstream_key"),
    _nullable_column("upstream_node"),
    _flag_column("accepts_any_end_state"),
    _nullable_column("detail"),
    _nullable_column("due_at", _Time),
    _flag_column("is_met"),
    _flag_column("is_stale"),
    _make_index("wait_conditions_run", "run_id", "is_met"),
    _make_index(
        "wait_conditions_upstream", "upstream_flow", "upstream_key", "is_met", where="upstream_flow IS NOT NULL"
    ),
    _make_index("wait_conditions_due", "due_at", where="due_at IS NOT NULL"),
)

notifications = _make_table(
    "notifications",
    _key_column("flow"),
    _key_column("key"),
    _key_column("name"),
    _required_column("payload"),
    _nullable_column("actor"),
    _required_column("at", _Time),
)

# Post-commit work that is not done yet.
outbox = _make_table(
    "outbox",
    _id_column(),
    _required_column("flow"),
    _required_column("kind"),
    _required_column("payload"),
    _required_column("due_at", _Time),
    _make_index("outbox_due", "due_at"),
    sqlite_autoincrement=True,
)

# Attempts that lost their token but may still be running. They keep their slot until they have stopped.
revoked_attempts = _make_table(
    "revoked_attempts",
    _key_column("token"),
    _required_column("run_id", sa.BigInteger()),
    _required_column("node"),
    _required_column("worker"),
    _required_column("host_dispatch_id"),
    _nullable_column("admission_key"),
    _nullable_column("assigned_worker"),
    _required_column("lease_expires_at", _Time),
)

run_slots = _make_table("run_slots", _key_column("run_id", sa.BigInteger()), _required_column("flow"))

# Causes that were reported, each with the unfinished runs that it made late (0 for none).
alerts = _make_table(
    "alerts", _key_column("cause"), _key_column("run_id", sa.BigInteger()), _make_index("alerts_run", "run_id")
)

history = _make_table(
    "history",
    _id_column(),
    _required_column("run_id", sa.BigInteger()),  # 0 for an action on a flow or on all flows
    _required_column("flow"),
    _required_column("kind"),
    _required_column("what"),
    _required_column("at", _Time),
    _nullable_column("until", _Time),
    _nullable_column("node"),
    _nullable_column("shard", sa.Integer()),
    _nullable_column("generation", sa.Integer()),
    _nullable_column("attempt", sa.Integer()),
    _nullable_column("detail"),
    _nullable_column("traceback"),
    _nullable_column("actor"),
    _nullable_column("task_id"),
    _make_index("history_run", "run_id", "id"),
    _make_index("history_lost", "at", where="what = 'lost'"),
)

logs = _make_table(
    "logs",
    _id_column(),
    _required_column("run_id", sa.BigInteger()),
    _required_column("node"),
    _nullable_column("shard", sa.Integer()),
    _required_column("generation", sa.Integer()),
    _required_column("attempt", sa.Integer()),
    _required_column("text"),
    _make_index("logs_run", "run_id", "node", "id"),
)
