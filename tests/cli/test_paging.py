"""Every list states its true total, and can be read to its end."""

import re

import pytest


def read_all_pages(cli, command):
    """Return the first column of each row, following the offsets that the command prints."""
    cells, offset = [], "0"
    while offset:
        _, *rows, footer = cli(f"{command} --offset {offset}").splitlines()
        cells += (row.split()[0] for row in rows)
        offset = footer.partition("Next page: --offset ")[2]
    return cells, footer


@pytest.fixture
def sharded_run(flows, start_simulation):
    flow = flows.flow("f")
    split = flow.split(lambda: range(100), name="parts")
    split.shard(lambda item: 1 / (item % 4))
    flow.node(lambda: 1, name="plain")
    start_simulation()
    return flow.start(key="k").wait()


def test_runs_can_be_paged_to_the_end(flows, start_simulation, cli):
    flows.flow("orders").node(lambda: 1, name="ship")
    start_simulation()
    keys = [flows["orders"].start().key for _ in range(45)]

    assert read_all_pages(cli, "runs orders") == (keys[::-1], "Runs 41 to 45 of 45.")
    assert cli("runs --offset 45") == "Runs: 45. The offset is past the last one.\n"
    assert [run["key"] for run in cli("runs --offset 44 --json")] == keys[:1]


def test_failed_shards_can_be_paged_with_command_from_show(sharded_run, cli):
    command = re.search("`celeryflow (shards .*)`", cli("show f"))[1]

    assert read_all_pages(cli, f"{command} -n 10") == (list(map(str, range(0, 100, 4))), "Shards 21 to 25 of 25.")
    assert read_all_pages(cli, "shards f k parts") == (list(map(str, range(100))), "Shards 51 to 100 of 100.")
    [shard] = cli("shards f k parts --failed --offset 24 --json")
    assert (shard["item"], shard["error"]) == (96, "ZeroDivisionError: division by zero")
    assert "has no shards" in cli("shards f k plain", 2)


def test_history_pages_go_back_in_time(sharded_run, cli):
    entries = cli("history f k --json")

    assert cli("history f k -n 5 --offset 3 --json") == entries[-8:-3]
    assert f"Latest entries 1 to 5 of {len(entries)}. Next page: --offset 5" in cli("history f k -n 5")
    assert cli(f"history f k --offset {len(entries) + 1} --json") == []


def test_omitted_failures_and_causes_are_counted(flows, start_simulation, cli):
    flow = flows.flow("f")
    for index in range(5):
        flow.node(lambda: 1 / 0, name=f"failing{index}")
    for index in range(12):
        flow.node(lambda ctx: ctx.wait_for(ctx.node), name=f"waiting{index}")
    sim = start_simulation()
    flow.start(key="k")
    sim.drain()
    cause_count = len(cli("why f --json")["causes"])

    assert "2 more failed nodes" in cli("show f")
    assert f"and {cause_count - 10} more causes" in cli("why f")
    assert cli("why f --all").count("→") == cause_count
