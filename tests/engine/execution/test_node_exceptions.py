"""Exception groups, BaseException subclasses, and exceptions that cannot be formatted."""

import asyncio
import signal

import pytest

from celeryflow import Fail, Skip


class Abort(BaseException):
    pass


class Unprintable(Exception):
    def __repr__(self):
        raise Abort

    __str__ = __repr__


class UnprintableFail(Unprintable, Fail):
    pass


class BrokenNotes(Exception):
    @property
    def __notes__(self):
        raise Abort


async def call_in_nested_task_groups(*functions):
    async def call(function):
        return function()

    async def run_inner_group():
        async with asyncio.TaskGroup() as group:
            for function in functions:
                group.create_task(call(function))

    async with asyncio.TaskGroup() as group:
        group.create_task(run_inner_group())


def make_raiser(error):
    def raise_error():
        raise error

    return raise_error


@pytest.mark.parametrize(
    ("errors", "state", "attempt_count", "message"),
    [
        ([Fail("invalid account")], "failed", 1, "invalid account"),
        ([ConnectionError("reset"), Fail("invalid")], "failed", 1, "ConnectionError: reset; invalid"),
        ([Skip(), Skip()], "skipped", 1, None),
        ([Skip(), ConnectionError("reset")], "failed", 3, "ConnectionError: reset"),
        ([ConnectionError("reset"), ConnectionError("reset")], "failed", 3, "ConnectionError: reset"),
        ([ConnectionError("reset"), KeyError("id")], "failed", 1, "ConnectionError: reset; KeyError: 'id'"),
    ],
)
def test_members_of_nested_groups_decide_the_outcome(flow, run_to_end, errors, state, attempt_count, message):
    @flow.node(max_retries=2, autoretry_for=[ConnectionError])
    async def work():
        await call_in_nested_task_groups(*map(make_raiser, errors))

    node = run_to_end(flow).nodes["work"]

    assert (node.state, node.attempts, node.error) == (state, attempt_count, message)


def test_fail_in_a_group_is_not_retried_in_a_shard(flow, run_to_end):
    calls = []

    @flow.split(lambda: [1], name="work", max_retries=2).shard
    def process(item):
        calls.append(item)
        raise ExceptionGroup("batch", [Fail("invalid")])

    assert (run_to_end(flow).state, calls) == ("failed", [1])


def test_waits_in_a_task_group_run_concurrently(flow, sim):
    @flow.node
    async def work(ctx):
        await call_in_nested_task_groups(lambda: ctx.sleep("2h"), lambda: ctx.sleep("1h"), lambda: ctx.wait_for("go"))

    run = flow.start()
    flow.notify(run.key, "go")
    sim.advance("1d")

    assert (run.state, f"{run.ended_at:%H:%M}", run.nodes["work"].attempts) == ("succeeded", "12:00", 1)


def test_wait_swallowed_by_gather_still_suspends_the_node(flow, sim):
    @flow.node
    async def work(ctx):
        async def get_approval():
            return ctx.wait_for("approved")

        return len(await asyncio.gather(get_approval(), return_exceptions=True))

    run = flow.start()
    sim.drain()
    assert run.state == "waiting"
    flow.notify(run.key, "approved")
    assert run.wait().result() == 1


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "error_type", [Abort, GeneratorExit, KeyboardInterrupt, MemoryError, Unprintable, UnprintableFail, BrokenNotes]
)
def test_any_exception_fails_one_attempt_and_is_named(flow, run_to_end, error_type, is_async):
    calls = []

    def work():
        calls.append(1)
        raise error_type("argument")

    async def work_async():
        work()

    flow.node(work_async if is_async else work, name="work")
    run = run_to_end(flow)

    assert (run.state, calls) == ("failed", [1])
    assert error_type.__name__ in run.error


def test_sigint_propagates_from_simulation(flow, run_to_end, request):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    flow.node(lambda: signal.raise_signal(signal.SIGINT), name="work")

    with pytest.raises(KeyboardInterrupt):
        run_to_end(flow)
