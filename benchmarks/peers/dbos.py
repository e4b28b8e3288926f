"""DBOS Transact, in the benchmark's own process. It is optional: `pip install dbos`.

DBOS is a singleton, so only one of these peers can be entered at a time.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from dbos import DBOS, WorkflowHandle

from benchmarks.peers import CheckedPeer

# The fastest that were found. More threads only contend for the interpreter, and faster polling starves the work.
THREAD_COUNT = 8
QUEUE_POLL_SECONDS = 0.01
RESULT_POLL_SECONDS = 0.002
QUEUE = "nodes"


@DBOS.step()
def step(*inputs: int) -> int:
    return sum(inputs) + 1


@DBOS.workflow()
def chain_of_steps(length: int) -> int:
    number = 0
    for _ in range(length):
        number = step(number)
    return number


@DBOS.workflow()
def diamond_of_steps(start: int) -> int:
    top = step(start)
    return step(step(top), step(top))


@DBOS.workflow()
def lane_of_steps(lane: int, count: int) -> int:
    return sum(step(item) for item in range(lane, count, THREAD_COUNT))


@DBOS.workflow()
def shards_of_steps(count: int) -> int:
    lanes = [DBOS.start_workflow(lane_of_steps, lane, count) for lane in range(THREAD_COUNT)]
    return sum(lane.get_result() for lane in lanes)


@DBOS.workflow()
def queued_node(*inputs: int) -> int:
    return sum(inputs) + 1


def _enqueue_node(*inputs: int) -> WorkflowHandle[int]:
    handle = DBOS.enqueue_workflow(QUEUE, queued_node, *inputs)
    DBOS.wake_queue(QUEUE)
    return handle


def _get_result(handle: WorkflowHandle[int]) -> int:
    return handle.get_result(polling_interval_sec=RESULT_POLL_SECONDS)


@DBOS.workflow()
def queued_chain(length: int) -> int:
    number = 0
    for _ in range(length):
        number = _get_result(_enqueue_node(number))
    return number


@DBOS.workflow()
def queued_diamond(start: int) -> int:
    top = _get_result(_enqueue_node(start))
    left, right = _enqueue_node(top), _enqueue_node(top)
    return _get_result(_enqueue_node(_get_result(left), _get_result(right)))


@DBOS.workflow()
def queued_shards(count: int) -> int:
    shards = [_enqueue_node(item) for item in range(count)]
    return sum(map(_get_result, shards))


class DbosSteps(CheckedPeer):
    """Each node is a durable step that runs inside the calling process."""

    name = "DBOS, steps in process"
    run_chain = staticmethod(chain_of_steps)
    run_shards = staticmethod(shards_of_steps)
    _diamond = staticmethod(diamond_of_steps)

    def set_up(self, cleanup: ExitStack) -> None:
        if settings := sorted(name for name in os.environ if name.startswith("DBOS_")):
            raise RuntimeError(f"Unset {', '.join(settings)}: DBOS could use them to reach a server that is not ours.")
        database_url = self.postgres.create_database()
        cleanup.callback(self.postgres.drop_database, database_url)
        DBOS(
            config={
                "name": "benchmark",
                "system_database_url": database_url,
                "db_engine_kwargs": {"pool_pre_ping": False},  # saves a round trip a step
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )
        cleanup.callback(DBOS.destroy)
        DBOS.launch()
        self._threads = cleanup.enter_context(ThreadPoolExecutor(THREAD_COUNT))

    def run_diamonds(self, count: int) -> list[int]:
        return list(self._threads.map(self._diamond, range(count)))

    def run_one_diamond(self) -> int:
        return self._diamond(0)


class DbosQueued(DbosSteps):
    """Each node goes through a queue, and so could run on any worker."""

    name = "DBOS, every node queued"
    run_chain = staticmethod(queued_chain)
    run_shards = staticmethod(queued_shards)
    _diamond = staticmethod(queued_diamond)

    def set_up(self, cleanup: ExitStack) -> None:
        super().set_up(cleanup)
        DBOS.register_queue(QUEUE, polling_interval_sec=QUEUE_POLL_SECONDS)
