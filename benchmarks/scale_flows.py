"""Large and unusually shaped flows. `Deployment` loads this file in the benchmark's process and in its worker."""

import json
import os
import random
import time
from pathlib import Path

from celery import Celery

from celeryflow import CeleryFlow

SHAPES = Path(os.environ["BENCHMARK_SHAPES"])
PARENT_COUNT = int(os.environ["BENCHMARK_PARENTS"])
WORK_SECONDS = 0.05

app = Celery("scale", set_as_current=False)
flows = CeleryFlow(app)

for path in sorted(SHAPES.glob("*.json")):
    shape = flows.flow(path.stem)
    for name, parents in json.loads(path.read_text()).items():
        shape.node(name=name, after=parents)(lambda: None)

wide = flows.flow("wide")
wide.node(name="join", after=[wide.node(name=f"n{index}")(lambda: 1) for index in range(PARENT_COUNT)])(
    lambda: "joined"
)

for index in range(int(os.environ.get("BENCHMARK_IDLE_FLOWS", 0))):
    idle = flows.flow(f"idle{index}", period="day", schedule=True, covers="previous", deadline="1h")
    idle.node(name="last", after=[idle.node(name="first")(lambda: None)])(lambda: None)


def add_chain(name, first, step, length=20, **options):
    chain = flows.flow(name, **options)
    chain.node(name="n0")(first)
    for index in range(1, length):
        chain.node(name=f"n{index}", after=[f"n{index - 1}"])(
            lambda ctx, index=index: step(ctx.result(f"n{index - 1}"))
        )


add_chain("small", lambda: 1, lambda number: number + 1)
add_chain("small_local", lambda: 1, lambda number: number + 1, dispatch="local")
add_chain("heavy", lambda: [{"account": f"{n:012}", "balance": n * 101} for n in range(2_300)], lambda rows: rows)


def simulate_work(total_seconds=0):
    started_at = time.perf_counter()
    time.sleep(WORK_SECONDS)
    return total_seconds + time.perf_counter() - started_at


for dispatch in ("broker", "local"):
    add_chain(f"busy_{dispatch}", lambda: simulate_work(), simulate_work, length=5, dispatch=dispatch)

many = flows.flow("many")


@many.split
def numbers(ctx):
    yield from range(ctx.params["count"])


@numbers.shard
def add_one(item):
    return item + 1


@numbers.merge
def sum_results(results):
    return sum(results)


uneven = flows.flow("uneven")


@uneven.split
def lengths():
    """Mostly instant, with consecutive slow items that a single batch could claim."""
    generator = random.Random(7)
    return [0.25 if 3_000 <= index < 3_012 else 0.1 if generator.random() < 0.002 else 0 for index in range(5_000)]


@lengths.shard
def sleep_for_item(item):
    if item:
        time.sleep(item)
    return item


@lengths.merge
def sum_durations(results):
    return sum(results)
