"""Give tables, columns and stored JSON keys their current names."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TABLES = {
    "gates": "wait_conditions",
    "strays": "revoked_attempts",
    "marks": "system_values",
    "controls": "runtime_settings",
}
_COUNTERS = {"failures": "failure_count", "losses": "lost_attempt_count"}
_CLAIM = {
    "carrier": "host_dispatch_id",
    "hold": "admission_key",
    "placed": "assigned_worker",
    "lease_until": "lease_expires_at",
}
_COLUMNS = {
    "partitions": {"rank": "sort_time"},
    "revoked_attempts": _CLAIM,
    "runs": {
        "rank": "sort_time",
        "suffix": "partition_suffix",
        "origin": "start_arguments",
        "backfill": "backfill_id",
        "unfinished": "unfinished_node_count",
        "moving": "in_progress_step_count",
        "shut": "unmet_condition_count",
        "notified": "notification_count",
        "begun": "has_started",
        "late": "deadline_missed",
    },
    "runtime_settings": {"at": "updated_at"},
    "shards": _COUNTERS,
    "steps": {
        **_COUNTERS,
        **_CLAIM,
        "rank": "sort_time",
        "unresolved": "unresolved_edge_count",
        "satisfied": "satisfied_edge_count",
        "blocked": "blocked_edge_count",
        "shut": "unmet_condition_count",
        "urgency": "priority_rank",
        "shards": "shard_count",
        "chord": "chord_id",
        "ticket": "dispatch_id",
        "since": "state_entered_at",
        "memo": "wait_state",
    },
    "wait_conditions": {
        "upstream": "upstream_flow",
        "any_end": "accepts_any_end_state",
        "opened": "is_met",
        "stale": "is_stale",
    },
    "workers": {"busy": "busy_slot_count", "worked_at": "last_active_at", "alive_until": "lease_expires_at"},
}
_INDEXES = {
    "gates_due": "wait_conditions_due",
    "gates_run": "wait_conditions_run",
    "gates_upstream": "wait_conditions_upstream",
    "partitions_rank": "partitions_sort_time",
    "runs_rank": "runs_sort_time",
    "steps_occupying": "steps_holding_slot",
}
# A table, its JSON column, which rows to search, and a key's old and new names. Quotes inside JSON strings are
# escaped, so the patterns cannot match there.
_JSON_KEYS = (
    ("steps", "wait_state", "state <> 'succeeded'", "handed back", "deferral_count"),
    ("outbox", "payload", "kind = 'event'", "owed", "pending_handlers"),
    ("workers", "profile", "TRUE", "takes_placed", "has_own_queue"),
)


def upgrade() -> None:
    is_postgres = op.get_bind().dialect.name == "postgresql"
    for old, new in _TABLES.items():
        op.rename_table(f"celeryflow_{old}", f"celeryflow_{new}")
        if is_postgres:
            op.execute(f"ALTER INDEX celeryflow_{old}_pkey RENAME TO celeryflow_{new}_pkey")
    for table, columns in _COLUMNS.items():
        for old, new in columns.items():
            op.execute(f"ALTER TABLE celeryflow_{table} RENAME COLUMN {old} TO {new}")
    for old, new in _INDEXES.items():
        _rename_index(f"celeryflow_{old}", f"celeryflow_{new}", is_postgres)
    if is_postgres:
        op.execute("ALTER SEQUENCE celeryflow_gates_id_seq RENAME TO celeryflow_wait_conditions_id_seq")
        op.alter_column("celeryflow_runs", "version", type_=sa.BigInteger(), server_default="0")
    op.add_column("celeryflow_steps", sa.Column("worker_crash_count", sa.Integer(), nullable=False, server_default="0"))
    op.execute(
        "CREATE INDEX celeryflow_runs_ended ON celeryflow_runs (flow, ended_at, state, sort_time, id) "
        "WHERE ended_at > 0"
    )
    # It is inferred from the flow's runs when the flow is next registered, which needs the code of its periods.
    op.add_column("celeryflow_flows", sa.Column("history", sa.Text(collation="C" if is_postgres else None)))
    _add_failure_and_timing_columns(is_postgres)
    op.execute("UPDATE celeryflow_system_values SET name = 'config_version' WHERE name = 'controls'")
    op.execute("DELETE FROM celeryflow_system_values WHERE name IN ('tick', 'sweep')")
    for table, column, selected, old, new in _JSON_KEYS:
        rewritten = f"""replace({column}, ' "{old}": ', ' "{new}": ')"""
        rewritten = f"""replace({rewritten}, '{{"{old}": ', '{{"{new}": ')"""
        op.execute(f"UPDATE celeryflow_{table} SET {column} = {rewritten} WHERE {selected} AND {column} <> {rewritten}")


def _add_failure_and_timing_columns(is_postgres: bool) -> None:
    """An earlier failure's signature is the text before its message: the node of a run, and the exception's type."""
    text_type = sa.Text(collation="C" if is_postgres else None)
    for table, column in (("runs", "error_signature"), ("shards", "error_signature"), ("steps", "lane_times")):
        op.add_column(f"celeryflow_{table}", sa.Column(column, text_type))
    find = "strpos" if is_postgres else "instr"
    for table, start in (("runs", f"{find}(error, ':')"), ("shards", "0")):
        length = f"{start} + {find}(substr(error, {start} + 1) || ':', ':') - 1"
        op.execute(
            f"UPDATE celeryflow_{table} SET error_signature = substr(substr(error, 1, {length}), 1, 300) "
            "WHERE state <> 'succeeded' AND error IS NOT NULL"
        )


def _rename_index(old: str, new: str, is_postgres: bool) -> None:
    if is_postgres:
        op.execute(f"ALTER INDEX {old} RENAME TO {new}")
        return
    definition = op.get_bind().scalar(sa.text("SELECT sql FROM sqlite_master WHERE name = :name"), {"name": old})
    op.drop_index(old)
    op.execute(definition.replace(old, new))
