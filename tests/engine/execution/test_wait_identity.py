"""Stored wait state applies only to the wait that created it, even if the node changes while it is suspended."""

import itertools
import json
import sqlite3
from contextlib import closing
from functools import partial

import pytest

WAIT_STYLES = {
    "named": lambda ctx, paths, name: ctx.wait_until(lambda: paths.get(name), what=name),
    "same name": lambda ctx, paths, name: ctx.wait_until(lambda: paths.get(name), what="a file"),
    "unnamed partial": lambda ctx, paths, name: ctx.wait_until(partial(paths.get, name)),
}


def replace_wait_state(sim, records):
    with closing(sqlite3.connect(sim.engine.database.path)) as connection, connection:
        connection.execute("UPDATE celeryflow_steps SET wait_state = ?", [json.dumps(records)])


def read_wait_state(sim):
    with closing(sqlite3.connect(sim.engine.database.path)) as connection:
        return json.loads(connection.execute("SELECT wait_state FROM celeryflow_steps").fetchone()[0])


@pytest.mark.parametrize("style", [*WAIT_STYLES, "unnamed closure", "unnamed over dicts"])
def test_inserted_poll_waits_and_the_other_keeps_its_value(flow, sim, style):
    names, paths = ["orders"], {"orders": "orders.csv"}

    def wait_for_path(ctx, name):
        record = {"name": name}
        if style == "unnamed over dicts":
            return ctx.wait_until(lambda: paths.get(record["name"]))
        if style == "unnamed closure":
            return ctx.wait_until(lambda: paths.get(name))
        return WAIT_STYLES[style](ctx, paths, name)

    @flow.node
    def collect(ctx):
        found = {name: wait_for_path(ctx, name) for name in names}
        ctx.wait_for("approved")
        return found

    run = flow.start()
    sim.drain()
    names.insert(0, "rates")
    del paths["orders"]
    flow.notify(run.key, "approved")
    sim.advance("5m")
    assert run.state == "waiting"
    paths["rates"] = "rates.csv"
    sim.advance("1m")

    assert run.result() == {"rates": "rates.csv", "orders": "orders.csv"}


def test_unnamed_polls_are_identified_by_their_code(flow, sim):
    features = set()

    @flow.node
    def work(ctx):
        first = ctx.wait_until(lambda: "rates") if features else None
        second = ctx.wait_until(lambda: "orders")
        ctx.wait_for("go")
        return [first, second]

    run = flow.start()
    sim.drain()
    features.add("rates")
    flow.notify(run.key, "go")

    assert run.wait().result() == ["rates", "orders"]


def test_identical_polls_keep_their_own_values_in_order(flow, run_to_end):
    counter = itertools.count(1)

    @flow.node
    def work(ctx):
        return [[ctx.wait_until(lambda: next(counter), what="a number"), ctx.sleep("1m")][0] for _ in range(3)]

    assert run_to_end(flow).result() == [1, 2, 3]


def test_inserted_poll_does_not_take_the_deadline_of_another(flow, sim):
    names = ["orders"]
    flow.node(lambda ctx: [ctx.wait_until(partial({}.get, name), "10m", "1h", what=name) for name in names], name="w")
    run = flow.start()
    sim.advance("25m")
    names.insert(0, "rates")
    sim.advance("2h")

    assert ("rates" in run.error, f"{run.ended_at:%H:%M}") == (True, "11:30")


@pytest.mark.parametrize("varying", ["what", "closure"])
def test_poll_that_varies_between_executions_times_out_with_bounded_state(flow, sim, varying):
    counter = itertools.count(1)

    @flow.node
    def work(ctx):
        number = next(counter)
        ctx.wait_until(lambda: number)
        if varying == "what":
            ctx.wait_until(lambda: False, "1m", "1h", what=f"poll {number}")
        ctx.wait_until(lambda: number < 0, "1m", "1h")

    run = flow.start()
    sim.advance("30m")
    assert len(read_wait_state(sim)) == 2
    sim.advance("1h")

    assert (run.state, f"{run.ended_at:%H:%M}") == ("failed", "11:00")


@pytest.mark.parametrize("is_named", [False, True])
def test_inserted_sleep_lasts_its_own_duration(flow, sim, is_named):
    names = ["short"]

    @flow.node
    def work(ctx):
        if is_named:
            for name in names:
                ctx.sleep("1h" if name == "short" else "5h", name=name)
        else:
            if "long" in names:
                ctx.sleep("5h")
            ctx.sleep("1h")

    run = flow.start()
    sim.drain()
    names.insert(0, "long")
    sim.advance("1d")

    assert f"{run.ended_at:%H:%M}" == "16:00"


def test_sleep_with_a_computed_duration_keeps_its_first_deadline(flow, run_to_end):
    minutes = itertools.count(10)
    flow.node(lambda ctx: [ctx.sleep(60 * next(minutes)) for _ in range(2)], name="work")

    assert f"{run_to_end(flow).ended_at:%H:%M}" == "10:22"


def test_positional_state_of_the_first_release_is_resumed(flow, sim):
    @flow.node
    def work(ctx):
        ctx.sleep("1h")
        path = ctx.wait_until(lambda: None, what="the file")
        try:
            ctx.wait_until(lambda: None, "10m", "1d", what="the marker")
        except TimeoutError:
            ctx.sleep("1m")
        return path

    run, start = flow.start(), sim.now.timestamp()
    sim.drain()
    records = {
        "sleep #1": {"until": start},
        "poll #1": {"until": None, "value": '"orders.csv"'},
        "poll #2": {"until": start + 7200, "what": "the marker"},
    }
    replace_wait_state(sim, records)
    sim.advance("3h")

    assert (run.result(), f"{run.ended_at:%H:%M}") == ("orders.csv", "12:01")
