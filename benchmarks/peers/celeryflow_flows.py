"""The four workloads as flows. `Deployment` loads this file in the benchmark's process and in its worker."""

import os

from celery import Celery

from benchmarks.peers.canvas_tasks import SETTINGS
from celeryflow import CeleryFlow

CHAIN_LENGTHS = (10, 100)

app = Celery("flows", set_as_current=False)
if not os.environ.get("BENCHMARK_DEFAULT_SETTINGS"):
    app.conf.update(SETTINGS)
flows = CeleryFlow(app)
dispatch = os.environ["BENCHMARK_DISPATCH"]


def add_chain(length):
    chain = flows.flow(f"chain{length}", dispatch=dispatch)
    chain.node(name="n0")(lambda: 1)
    for index in range(1, length):
        # A parameter's name is its edge, so each node needs a function of its own.
        chain.node(name=f"n{index}")(eval(f"lambda n{index - 1}: n{index - 1} + 1"))


for each in CHAIN_LENGTHS:
    add_chain(each)

diamond = flows.flow("diamond", dispatch=dispatch)


@diamond.node
def top(ctx):
    return ctx.params["start"] + 1


@diamond.node
def left(top):
    return top + 1


@diamond.node
def right(top):
    return top + 1


@diamond.node
def bottom(left, right):
    return left + right + 1


sharded = flows.flow("sharded", dispatch=dispatch)


@sharded.split
def numbers(ctx):
    return range(ctx.params["count"])


@numbers.shard
def add_one(item):
    return item + 1


@numbers.merge
def sum_results(results):
    return sum(results)
