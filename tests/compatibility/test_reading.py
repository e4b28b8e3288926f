"""After the upgrade, and before any worker starts, the Python API reads what 0.1.0 read."""

import pytest

from tests.compatibility.snapshot import read_snapshot
from tests.compatibility.storage import DATABASE_FILES, deploy_upgraded, read_json


def flatten_paths(data, path=""):
    """Map each leaf's path to its value, so that a failure names the fields that differ."""
    if not isinstance(data, dict | list) or not data:
        return {path: data}
    children = data.items() if isinstance(data, dict) else enumerate(data)
    return {key: leaf for name, child in children for key, leaf in flatten_paths(child, f"{path}[{name}]").items()}


@pytest.mark.parametrize("backend", DATABASE_FILES)
def test_upgraded_database_reads_as_released(backend, postgres):
    with deploy_upgraded(backend, postgres) as deployment:
        repeated_upgrade = deployment.run_cli("db", "upgrade")
        assert repeated_upgrade.returncode == 0, repeated_upgrade.stderr

        assert flatten_paths(read_snapshot(deployment.flows)) == flatten_paths(read_json(f"{backend}-snapshot"))

        logs = deployment.run_cli("logs", "plain", "1").stdout
        assert "first" in logs
        assert "Started 1: 100% 'quoted' \\ é" in logs
