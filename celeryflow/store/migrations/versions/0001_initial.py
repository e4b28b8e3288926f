"""Create the tables."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "celeryflow_alerts",
        sa.Column("cause", _NAME, autoincrement=False, nullable=False),
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("cause", "run_id"),
    )
    op.create_index("celeryflow_alerts_run", "celeryflow_alerts", ["run_id"])
    op.create_table(
        "celeryflow_controls",
        sa.Column("kind", _NAME, autoincrement=False, nullable=False),
        sa.Column("name", _NAME, autoincrement=False, nullable=False),
        sa.Column("value", _NAME, nullable=False),
        sa.Column("actor", _NAME),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name"),
    )
    op.create_table(
        "celeryflow_definitions",
        sa.Column("digest", _NAME, autoincrement=False, nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.Column("spec", _NAME, nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "celeryflow_edges",
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source", _NAME, autoincrement=False, nullable=False),
        sa.Column("target", _NAME, autoincrement=False, nullable=False),
        sa.Column("state", _NAME, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "source", "target"),
    )
    op.create_table(
        "celeryflow_flows",
        sa.Column("name", _NAME, autoincrement=False, nullable=False),
        sa.Column("definition", _NAME, nullable=False),
        sa.Column("timeline", _NAME, nullable=False),
        sa.Column("calendar", _NAME),
        sa.Column("scheduled_until", sa.Double()),
        sa.Column("alerted_until", sa.Double()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "celeryflow_gates",
        sa.Column("id", _ID, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("node", _NAME, nullable=False),
        sa.Column("lane", sa.Integer(), server_default="0", nullable=False),
        sa.Column("kind", _NAME, nullable=False),
        sa.Column("upstream", _NAME),
        sa.Column("upstream_key", _NAME),
        sa.Column("upstream_node", _NAME),
        sa.Column("any_end", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("detail", _NAME),
        sa.Column("due_at", sa.Double()),
        sa.Column("opened", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("stale", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "celeryflow_gates_due",
        "celeryflow_gates",
        ["due_at"],
        postgresql_where=sa.text("due_at IS NOT NULL"),
        sqlite_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("celeryflow_gates_run", "celeryflow_gates", ["run_id", "opened"])
    op.create_index(
        "celeryflow_gates_upstream",
        "celeryflow_gates",
        ["upstream", "upstream_key", "opened"],
        postgresql_where=sa.text("upstream IS NOT NULL"),
        sqlite_where=sa.text("upstream IS NOT NULL"),
    )
    op.create_table(
        "celeryflow_history",
        sa.Column("id", _ID, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.Column("kind", _NAME, nullable=False),
        sa.Column("what", _NAME, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("until", sa.Double()),
        sa.Column("node", _NAME),
        sa.Column("shard", sa.Integer()),
        sa.Column("generation", sa.Integer()),
        sa.Column("attempt", sa.Integer()),
        sa.Column("detail", _NAME),
        sa.Column("traceback", _NAME),
        sa.Column("actor", _NAME),
        sa.Column("task_id", _NAME),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "celeryflow_history_lost",
        "celeryflow_history",
        ["at"],
        postgresql_where=sa.text("what = 'lost'"),
        sqlite_where=sa.text("what = 'lost'"),
    )
    op.create_index("celeryflow_history_run", "celeryflow_history", ["run_id", "id"])
    op.create_table(
        "celeryflow_logs",
        sa.Column("id", _ID, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("node", _NAME, nullable=False),
        sa.Column("shard", sa.Integer()),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("text", _NAME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("celeryflow_logs_run", "celeryflow_logs", ["run_id", "node", "id"])
    op.create_table(
        "celeryflow_marks",
        sa.Column("name", _NAME, autoincrement=False, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "celeryflow_notifications",
        sa.Column("flow", _NAME, autoincrement=False, nullable=False),
        sa.Column("key", _NAME, autoincrement=False, nullable=False),
        sa.Column("name", _NAME, autoincrement=False, nullable=False),
        sa.Column("payload", _NAME, nullable=False),
        sa.Column("actor", _NAME),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("flow", "key", "name"),
    )
    op.create_table(
        "celeryflow_outbox",
        sa.Column("id", _ID, nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.Column("kind", _NAME, nullable=False),
        sa.Column("payload", _NAME, nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("celeryflow_outbox_due", "celeryflow_outbox", ["due_at"])
    op.create_table(
        "celeryflow_partitions",
        sa.Column("flow", _NAME, autoincrement=False, nullable=False),
        sa.Column("period", _NAME, autoincrement=False, nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("members", _NAME, nullable=False),
        sa.PrimaryKeyConstraint("flow", "period"),
    )
    op.create_index("celeryflow_partitions_rank", "celeryflow_partitions", ["flow", "rank"])
    op.create_table(
        "celeryflow_run_slots",
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "celeryflow_runs",
        sa.Column("id", _ID, nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.Column("key", _NAME, nullable=False),
        sa.Column("definition", _NAME, nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("suffix", _NAME, nullable=False),
        sa.Column("params", _NAME),
        sa.Column("origin", _NAME),
        sa.Column("backfill", _NAME),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("state", _NAME, nullable=False),
        sa.Column("version", sa.Integer(), server_default="0", nullable=False),
        sa.Column("generation", sa.Integer(), server_default="1", nullable=False),
        sa.Column("unfinished", sa.Integer(), server_default="0", nullable=False),
        sa.Column("moving", sa.Integer(), server_default="0", nullable=False),
        sa.Column("shut", sa.Integer(), server_default="0", nullable=False),
        sa.Column("notified", sa.Integer(), server_default="0", nullable=False),
        sa.Column("begun", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("stale", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("late", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("pruned", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("error", _NAME),
        sa.Column("deadline", sa.Double()),
        sa.Column("ended_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "celeryflow_runs_backfill",
        "celeryflow_runs",
        ["backfill"],
        postgresql_where=sa.text("backfill IS NOT NULL AND state = 'active'"),
        sqlite_where=sa.text("backfill IS NOT NULL AND state = 'active'"),
    )
    op.create_index(
        "celeryflow_runs_deadline",
        "celeryflow_runs",
        ["deadline"],
        postgresql_where=sa.text("deadline IS NOT NULL"),
        sqlite_where=sa.text("deadline IS NOT NULL"),
    )
    op.create_index("celeryflow_runs_key", "celeryflow_runs", ["flow", "key"], unique=True)
    op.create_index("celeryflow_runs_rank", "celeryflow_runs", ["flow", "rank", "id"])
    op.create_index(
        "celeryflow_runs_stale",
        "celeryflow_runs",
        ["flow", "rank"],
        postgresql_where=sa.text("stale"),
        sqlite_where=sa.text("stale"),
    )
    op.create_index(
        "celeryflow_runs_unsucceeded",
        "celeryflow_runs",
        ["flow", "state", "rank", "id"],
        postgresql_where=sa.text("state <> 'succeeded'"),
        sqlite_where=sa.text("state <> 'succeeded'"),
    )
    op.create_table(
        "celeryflow_shards",
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("node", _NAME, autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("site", _NAME, nullable=False),
        sa.Column("state", _NAME, nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="1", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("losses", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lane", sa.Integer()),
        sa.Column("due_at", sa.Double()),
        sa.Column("item", _NAME, nullable=False),
        sa.Column("result", _NAME),
        sa.Column("error", _NAME),
        sa.PrimaryKeyConstraint("run_id", "node", "number"),
    )
    op.create_index(
        "celeryflow_shards_unsucceeded",
        "celeryflow_shards",
        ["run_id", "node", "state", "site", "number"],
        postgresql_where=sa.text("state <> 'succeeded'"),
        sqlite_where=sa.text("state <> 'succeeded'"),
    )
    op.create_table(
        "celeryflow_steps",
        sa.Column("run_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("node", _NAME, autoincrement=False, nullable=False),
        sa.Column("lane", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("flow", _NAME, nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("state", _NAME, nullable=False),
        sa.Column("generation", sa.Integer(), server_default="1", nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="1", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("losses", sa.Integer(), server_default="0", nullable=False),
        sa.Column("unresolved", sa.Integer(), server_default="0", nullable=False),
        sa.Column("satisfied", sa.Integer(), server_default="0", nullable=False),
        sa.Column("blocked", sa.Integer(), server_default="0", nullable=False),
        sa.Column("shut", sa.Integer(), server_default="0", nullable=False),
        sa.Column("urgency", sa.Integer(), server_default="0", nullable=False),
        sa.Column("has_run", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("shards", sa.Integer()),
        sa.Column("chord", _NAME),
        sa.Column("site", _NAME),
        sa.Column("queue", _NAME),
        sa.Column("hold", _NAME),
        sa.Column("placed", _NAME),
        sa.Column("ticket", _NAME),
        sa.Column("token", _NAME),
        sa.Column("worker", _NAME),
        sa.Column("carrier", _NAME),
        sa.Column("since", sa.Double()),
        sa.Column("sent_at", sa.Double()),
        sa.Column("started_at", sa.Double()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("lease_until", sa.Double()),
        sa.Column("deadline", sa.Double()),
        sa.Column("memo", _NAME),
        sa.Column("error", _NAME),
        sa.Column("result", _NAME),
        sa.PrimaryKeyConstraint("run_id", "node", "lane"),
    )
    op.create_index(
        "celeryflow_steps_occupying",
        "celeryflow_steps",
        ["hold"],
        postgresql_where=sa.text("hold IS NOT NULL AND state <> 'parked'"),
        sqlite_where=sa.text("hold IS NOT NULL AND state <> 'parked'"),
    )
    op.create_index(
        "celeryflow_steps_parked",
        "celeryflow_steps",
        ["hold", "urgency", "rank", "run_id"],
        postgresql_where=sa.text("state = 'parked'"),
        sqlite_where=sa.text("state = 'parked'"),
    )
    op.create_index(
        "celeryflow_steps_queued",
        "celeryflow_steps",
        ["queue", "urgency", "sent_at"],
        postgresql_where=sa.text("state = 'queued'"),
        sqlite_where=sa.text("state = 'queued'"),
    )
    op.create_index(
        "celeryflow_steps_running",
        "celeryflow_steps",
        ["worker"],
        postgresql_where=sa.text("state = 'running'"),
        sqlite_where=sa.text("state = 'running'"),
    )
    op.create_table(
        "celeryflow_strays",
        sa.Column("token", _NAME, autoincrement=False, nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("node", _NAME, nullable=False),
        sa.Column("worker", _NAME, nullable=False),
        sa.Column("carrier", _NAME, nullable=False),
        sa.Column("hold", _NAME),
        sa.Column("placed", _NAME),
        sa.Column("lease_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("token"),
    )
    op.create_table(
        "celeryflow_workers",
        sa.Column("id", _NAME, autoincrement=False, nullable=False),
        sa.Column("name", _NAME, nullable=False),
        sa.Column("profile", _NAME, nullable=False),
        sa.Column("busy", sa.Integer(), server_default="0", nullable=False),
        sa.Column("load", sa.Double(), nullable=False),
        sa.Column("memory", sa.Double(), nullable=False),
        sa.Column("worked_at", sa.Double(), nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute(
        f"INSERT INTO celeryflow_marks (name, value) VALUES ('controls', 0), ('identity', {secrets.randbits(48)})"
    )
