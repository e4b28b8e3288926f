import json

import pytest
from click.testing import CliRunner

from celeryflow.cli import main

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)


def run_command(cluster, command_line, *, expect_success=True):
    result = CliRunner().invoke(main, command_line.split(), obj=cluster.flows, catch_exceptions=False)
    assert (result.exit_code == 0) == expect_success, result.output
    return json.loads(result.stdout) if "--json" in command_line else " ".join(result.output.split())


def test_limit_commands_set_and_list_holders_and_waiters(cluster):
    flow = cluster.declare_flow("load", limit="db")
    cluster.start_simulation()
    assert "db never set" in run_command(cluster, "limit list")
    assert "The limit db is 1" in run_command(cluster, "limit set db 1 --by ops")
    flow.start_many([{"key": "a"}, {"key": "b"}])
    cluster.deliver_messages()

    output = run_command(cluster, "limit")
    assert all(part in output for part in ["db 1 1 1", "db running load/a work", "db parked load/b work"])
    [limit] = run_command(cluster, "limit list --json")
    assert ([each["key"] for each in limit["holders"]], [each["key"] for each in limit["waiters"]]) == (["a"], ["b"])
    assert [(each.what, each.by) for each in flow.history()] == [("set limit", "ops")]
    assert "integer from 0" in run_command(cluster, "limit set db 99999999", expect_success=False)


def test_queue_commands_set_list_and_remove_cap(cluster):
    flow = cluster.declare_flow("bulk")
    cluster.start_simulation()
    assert run_command(cluster, "queue cap celery 1 --json") == {"name": "celery", "cap": 1}
    flow.start_many([{"key": key} for key in "abc"])

    assert [(queue["depth"], queue["parked"], queue["cap"]) for queue in run_command(cluster, "queue list --json")] == [
        (1, 2, 1)
    ]
    assert "has no cap" in run_command(cluster, "queue cap celery none")
    assert "celery 3" in run_command(cluster, "queue")
    assert "No node or worker uses the queue celry" in run_command(cluster, "queue cap celry 5")
    assert "neither a whole number" in run_command(cluster, "queue cap celery lots", expect_success=False)


def test_site_commands_drain_list_and_restore(cluster):
    cluster.declare_flow("pinned", site="east")
    cluster.start_simulation()
    cluster.add_worker("w", site="west")

    assert "wets has no workers" in run_command(cluster, "site drain east --to wets")
    assert run_command(cluster, "site drain east --to west --json")["served_by"] == "west"
    assert "east drained west" in run_command(cluster, "site list")
    assert "Restored east" in run_command(cluster, "site restore east")
    assert [(site["name"], site["state"]) for site in run_command(cluster, "site --json")] == [
        ("east", "down"),
        ("west", "up"),
    ]
    assert "not drained" in run_command(cluster, "site restore east", expect_success=False)


def test_workers_command_lists_allocated_resources(cluster):
    flow = cluster.declare_flow("train", resources={"gpu": 1, "memory": "1.5GB"})
    cluster.start_simulation()
    cluster.add_worker("big@host", "gpu=2,memory=32GB", site="east")
    flow.start()

    assert "big@host east 0/8 0% 0% gpu=1/2 memory=1.5/32GB celery, celery@east" in run_command(cluster, "workers")
    assert [each["used"]["gpu"] for each in run_command(cluster, "workers --json")] == [1]
    assert "Did you mean 'big@host'" in run_command(cluster, "workers grow big@hots", expect_success=False)
    assert "must keep one" in run_command(cluster, "workers shrink big@host 8", expect_success=False)
