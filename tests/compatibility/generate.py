"""Writes data/ with the code of release 0.1.0: `python -m tests.compatibility.generate`.

It needs the git history. Run it only to add a case to the scenario.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from tests.compatibility import names, storage
from tests.compatibility.snapshot import read_snapshot
from tests.harness import Postgres
from tests.harness.programs import ROOT

RELEASE_COMMIT = "59a4627"
SCENARIO_START = datetime(2024, 1, 10, 12, tzinfo=UTC)


def write_json(name, data):
    (storage.DATA_DIRECTORY / f"{name}.json").write_text(json.dumps(data, indent=1) + "\n")


def record_states():
    os.environ["CLOCK_OFFSET_SECONDS"] = str(time.time() - SCENARIO_START.timestamp())
    from tests.compatibility.scenario import run_scenario  # importable only with the released package

    with Postgres() as postgres:
        for backend in storage.DATABASE_FILES:
            with storage.deploy_application(backend, postgres) as deployment:
                backfill_ids, consumed_messages = run_scenario(deployment)
                storage.save_database(backend, deployment.database_url)
                write_json(f"{backend}-backfills", backfill_ids)
                if backend == "postgresql":
                    pending_messages = storage.read_broker(deployment.redis.client)
                    write_json("messages", {"consumed": consumed_messages, "pending": pending_messages})


def record_reads():
    """Read the saved databases as the tests do: in another process, on the real clock."""
    with Postgres() as postgres:
        for backend in storage.DATABASE_FILES:
            with storage.deploy_upgraded(backend, postgres) as deployment:
                write_json(f"{backend}-snapshot", read_snapshot(deployment.flows))
        with storage.deploy_upgraded("postgresql", postgres) as deployment:
            write_json(
                "names", names.select_documented(names.list_static_names() | names.list_served_names(deployment))
            )


def main():
    """Run both steps in a tree that has the release's package and docs, and the current tests."""
    with tempfile.TemporaryDirectory(prefix="celeryflow-") as directory:
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "celeryflow", "docs"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
        shutil.copytree(ROOT / "tests", Path(directory, "tests"), ignore=shutil.ignore_patterns("data", "__pycache__"))
        data_directory = Path(directory, storage.DATA_DIRECTORY.relative_to(ROOT))
        data_directory.mkdir()
        for step in "record_states", "record_reads":
            source = f"from tests.compatibility.generate import {step}; {step}()"
            subprocess.run([sys.executable, "-c", source], cwd=directory, check=True)
        shutil.copytree(data_directory, storage.DATA_DIRECTORY, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
