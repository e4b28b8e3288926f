"""The timeline's figures, against durations that the tests set on the simulated clock."""

import pytest

from celeryflow.web.views.timeline import get_timeline
from tests.web.declarations import declare_flow


@pytest.fixture
def spend(flows):
    """Return a function that moves the simulated clock without executing anything."""

    def move_clock(seconds):
        flows.runtime.engine.clock.seconds += seconds

    return move_clock


def get_totals(flows, flow, key="1", **options):
    rows = get_timeline(flows, flow, key=key, **options)["rows"]
    return {row["node"]: tuple(round(row[phase], 1) for phase in ("waiting", "queued", "running")) for row in rows}


def test_work_before_a_wait_is_counted(flows, simulated, spend):
    job = declare_flow(flows, "job", lambda ctx: (spend(3), ctx.sleep("60s"), spend(4))[0])
    with simulated() as sim:
        run = job.start(key="1")
        spend(9)
        sim.drain()
        sim.advance("5m")
        assert get_totals(flows, "job") == {"work": (60, 9, 3 + 3 + 4)}
        assert [entry.what for entry in run.history() if entry.kind == "attempt"] == ["succeeded"]
        assert {entry.kind for entry in run.history()} == {"action", "wait", "attempt"}


def test_failed_attempts_and_retry_delays_are_counted(flows, simulated, spend):
    def body(ctx):
        spend(2)
        assert ctx.attempt == 3

    job = declare_flow(flows, "job", body, {"max_retries": 2, "retry_delay": 10})
    with simulated() as sim:
        run = job.start(key="1")
        sim.advance("5m")
        delay_seconds = sum(entry.duration.total_seconds() for entry in run.history() if entry.what == "retry")
        assert delay_seconds > 0
        assert get_totals(flows, "job") == {"work": (round(delay_seconds, 1), 0, 6)}


def test_cancelled_node_keeps_its_queue_or_wait_time(flows, simulated, spend):
    job = declare_flow(flows, "job", lambda ctx: ctx.wait_for("approved"))
    with simulated() as sim:
        waiting = job.start(key="waiting")
        sim.drain()
        queued = job.start(key="queued")
        spend(7)
        waiting.cancel(), queued.cancel()
        spend(100)
        assert get_totals(flows, "job", "queued") == {"work": (0, 7, 0)}
        assert get_totals(flows, "job", "waiting") == {"work": (7, 0, 0)}


def test_time_between_a_splits_failure_and_its_retry_is_not_counted(flows, simulated, spend):
    job = flows.flow("job")

    @job.split(lambda: range(2), name="parts", parallelism=1).shard
    def process(item, ctx):
        spend(2)
        assert item == 0 or ctx.attempt == 2

    with simulated() as sim:
        run = job.start(key="1").wait()
        spend(51)
        run.retry_failed()
        spend(9)
        assert get_totals(flows, "job") == {"parts": (0, 9, 4)}
        sim.drain()
        assert run.state == "succeeded"
        assert get_totals(flows, "job") == {"parts": (0, 9, 6)}
        lanes = get_timeline(flows, "job", key="1")["rows"][0]["lanes"]
        assert [(round(lane["queued"]), round(lane["running"])) for lane in lanes] == [(0, 4), (9, 2)]


def test_rerun_shows_only_the_current_generation(flows, simulated, spend):
    job = declare_flow(flows, "job", lambda: spend(5))
    with simulated():
        run = job.start(key="1").wait()
        run.rerun()
        run.wait()
        assert get_totals(flows, "job") == {"work": (0, 0, 5)}


def test_slowest_of_many_nodes_comes_first_and_paging_reaches_all(flows, simulated, spend):
    job = flows.flow("job")
    for number in range(100):
        job.node((lambda: spend(30)) if number == 3 else (lambda: spend(1)), name=f"n{number}")
    with simulated():
        job.start(key="1").wait()
        pages = [get_totals(flows, "job", offset=offset) for offset in (0, 40, 80)]
        queue_times = [queued for _, queued, _ in get_totals(flows, "job", sort="queued").values()]
    assert next(iter(pages[0])) == "n3"
    assert len({node for page in pages for node in page}) == 100
    assert queue_times == sorted(queue_times, reverse=True)
    assert queue_times[0] >= 99


def test_critical_path_and_usual_time(flows, simulated, spend):
    job = flows.flow("job")
    job.node(lambda: None, name="extract")
    job.node(lambda extract: spend(1), name="fast")
    job.node(lambda ctx, extract: ctx.sleep("1m"), name="slow")
    job.node(lambda ctx, fast, slow: spend(int(ctx.key)), name="load")
    with simulated() as sim:
        for key in ("2", "3", "7", "40"):
            job.start(key=key)
            sim.advance("5m")
        timeline = get_timeline(flows, "job", key="40")
    assert timeline["critical_path"] == ["extract", "slow", "load"]
    load = timeline["rows"][-1]
    assert (load["node"], round(load["running"]), round(load["usual_running"])) == ("load", 40, 3)


def test_critical_path_passes_through_nodes_that_did_not_run(flows, simulated, spend):
    job = flows.flow("job")
    job.node(lambda: spend(1) / 0, name="extract")
    load = job.node(lambda extract: None, name="load")
    job.node(lambda: spend(1), name="clean_up", after=[load.always()])
    with simulated():
        job.start(key="1").wait()
        assert get_timeline(flows, "job", key="1")["critical_path"] == ["extract", "clean_up"]
