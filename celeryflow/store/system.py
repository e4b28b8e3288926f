"""Queries on system values, runtime settings, workers and alerts."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from celeryflow.domain.config import Worker, WorkerProfile
from celeryflow.store.compiler import as_table, list_columns, one_of
from celeryflow.store.identifiers import CLOCK_ID
from celeryflow.store.statement import Queries, Statement

CONFIG_VERSION = t"(SELECT value FROM celeryflow_system_values WHERE name = 'config_version')"


class SettingRow(NamedTuple):
    kind: str
    name: str
    value: str
    actor: str | None
    updated_at: float


def _make_worker(worker_id: str, name: str, profile: str, *rest: Any) -> Worker:
    return Worker(worker_id, name, WorkerProfile(**json.loads(profile)), *rest)


class SystemQueries(Queries):
    def lock(self, name: str) -> None:
        """Take a named lock until the end of the transaction."""
        self._execute_on_postgres(t"SELECT pg_advisory_xact_lock(hashtext('celeryflow'), hashtext({name}))")

    def get_value(self, name: str) -> Statement[float]:
        return self._select(float, t"SELECT value FROM celeryflow_system_values WHERE name = {name}")

    def set_value(self, name: str, value: float) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_system_values (name, value) VALUES ({name}, {value})
            ON CONFLICT (name) DO UPDATE SET value = excluded.value""")

    def delete_value(self, name: str) -> None:
        self._execute(t"DELETE FROM celeryflow_system_values WHERE name = {name}")

    def get_config_version(self) -> Statement[float]:
        return self._select(float, t"SELECT {CONFIG_VERSION}")

    def bump_config_version(self) -> None:
        self._execute(t"""
            UPDATE celeryflow_system_values SET value = CASE WHEN value < {CLOCK_ID} THEN {CLOCK_ID} ELSE value + 1 END
            WHERE name = 'config_version'""")

    def list_settings(self, kind: str | None = None) -> Statement[SettingRow]:
        of_kind = t"WHERE kind = {kind}" if kind else t""
        return self._select(
            SettingRow, t"SELECT {list_columns(SettingRow)} FROM celeryflow_runtime_settings {of_kind} ORDER BY name"
        )

    def save_settings(
        self, kind: str, names: Collection[str], value: str, now: float, actor: str | None = None
    ) -> None:
        self._execute(t"""
            INSERT INTO celeryflow_runtime_settings (kind, name, value, actor, updated_at)
            SELECT {kind}, name, {value}, {actor}, {now} FROM {as_table("name text", [(name,) for name in names])} AS k
            WHERE TRUE ON CONFLICT (kind, name)
            DO UPDATE SET value = excluded.value, actor = excluded.actor, updated_at = excluded.updated_at""")

    def delete_settings(self, kind: str, names: Collection[str]) -> None:
        self._execute(t"DELETE FROM celeryflow_runtime_settings WHERE kind = {kind} AND name {one_of(names)}")

    def list_workers(self) -> Statement[Worker]:
        """They include the workers whose leases have expired, until the sweeper removes those."""
        return self._select(_make_worker, t"SELECT {list_columns(Worker)} FROM celeryflow_workers ORDER BY name")

    def register_worker(self, worker_id: str, name: str, profile: WorkerProfile, now: float, expires_at: float) -> None:
        self.bump_config_version()
        self._execute(t"""
            INSERT INTO celeryflow_workers (id, name, profile, load, memory, last_active_at, lease_expires_at)
            VALUES ({worker_id}, {name}, {profile.to_json()}, 0, 0, {now}, {expires_at})
            ON CONFLICT (id) DO UPDATE SET profile = excluded.profile, lease_expires_at = excluded.lease_expires_at""")

    def update_worker(
        self, worker_id: str, busy_slot_count: int, load: float, memory: float, last_active_at: float, expires_at: float
    ) -> Statement[str]:
        """Return the stored profile."""
        query = t"""UPDATE celeryflow_workers SET busy_slot_count = {busy_slot_count}, load = {load}, memory = {memory},
            last_active_at = {last_active_at}, lease_expires_at = {expires_at} WHERE id = {worker_id}
            RETURNING profile"""
        return self._modify(str, query)

    def delete_worker(self, worker_id: str) -> None:
        self.bump_config_version()
        self._execute(t"DELETE FROM celeryflow_workers WHERE id = {worker_id}")

    def has_alert(self, cause: str) -> Statement[bool]:
        return self._select(bool, t"SELECT 1 FROM celeryflow_alerts WHERE cause = {cause} LIMIT 1")

    def list_alerts(self) -> Statement[str]:
        """Return the causes that concern no particular run."""
        return self._select(str, t"SELECT cause FROM celeryflow_alerts WHERE run_id = 0")

    def add_alert(self, cause: str, run_id: int) -> None:
        self._execute(
            t"INSERT INTO celeryflow_alerts (cause, run_id) VALUES ({cause}, {run_id}) ON CONFLICT DO NOTHING"
        )

    def clear_alert(self, cause: str) -> None:
        self._execute(t"DELETE FROM celeryflow_alerts WHERE run_id = 0 AND cause = {cause}")

    def clear_alerts_of_run(self, run_id: int) -> None:
        self._execute(t"DELETE FROM celeryflow_alerts WHERE run_id = {run_id}")
