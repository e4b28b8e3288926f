"""The flows that test_workers.py deploys, once for each dispatch mode."""
# ruff: noqa: F821

import json
import time
import traceback
from importlib import import_module
from pathlib import Path

from celery import signals

from celeryflow import Skip

SKIP_SLEEP = Path(__file__).with_name("skip_sleep")


@signals.before_task_publish.connect
def on_publish(sender, body, headers, **_):
    if sender in app.tasks:
        by_chord = any(frame.f_code.co_name == "on_chord_part_return" for frame, _ in traceback.walk_stack(None))
        size = len(json.dumps([body, headers], default=str))
        record("published", headers["argsrepr"], headers["shadow"] or sender, size, by_chord)


@signals.task_prerun.connect
def on_prerun(task, task_id, **_):
    if task.name.startswith("chain"):
        record("prerun", task_id, task.name)


@signals.task_postrun.connect
def on_postrun(task, task_id, state, **_):
    if task.name.startswith("chain"):
        record("postrun", task_id, task.name, state)


def work(ctx):
    """Perform the actions that the run's params list under this node's name."""
    record("ran", ctx.key, ctx.node)
    for action in ctx.params.get(ctx.node, ()):
        if action == "hold":
            block_until_released(f"{ctx.key} {ctx.node}")
        elif action == "cancel":
            ctx.run.cancel()
        elif action == "pause":
            flows[ctx.flow].pause()
        else:
            raise Skip if action == "skip" else ValueError(ctx.node)


def end_simultaneously(ctx):
    """Return at a multiple of 4 ms, so that parallel branches complete concurrently."""
    time.sleep(-time.time() % 0.004)
    record("ran", ctx.key, ctx.node)


def declare_graph(name, dispatch, parents_by_node, body=work, **options):
    flow = flows.flow(f"{name}-{dispatch}", dispatch=dispatch, **options)
    return {node: flow.node(body, name=node, after=list(parents)) for node, parents in parents_by_node.items()}


for dispatch in ("broker", "local"):
    declare_graph("chain", dispatch, {"a": "", "b": "a", "c": "b", "d": "c"})
    declare_graph("deep", dispatch, {"a": "", "b": "a", "c": "b", "d": "c", "e": "a", "x": "de", "y": "ce", "z": "xy"})
    declare_graph(
        "nested",
        dispatch,
        {"a": "", "b": "a", "c": "b", "p": "c", "q": "c", "x": "pq", "r": "b", "y": "xr", "s": "a", "z": "ys"},
        end_simultaneously,
    )

    nodes = declare_graph("branch", dispatch, {"choose": "", "live": ["choose"], "dead": ["choose"]})
    branch = flows[f"branch-{dispatch}"]
    branch.node(work, name="untaken", after=[nodes["choose"].when(bool)])
    branch.node(work, name="join", after=["choose", "live", "dead", "untaken"], join="any")

    for name in ("default", "fast"):
        nodes = declare_graph(name, dispatch, {"a": "", "b": "", "c": ""}, fail_fast=name == "fast")
        flows[f"{name}-{dispatch}"].node(work, name="clean", after=[node.always() for node in nodes.values()])

    stages = flows.flow(f"stages-{dispatch}", dispatch=dispatch)
    for number in range(10):
        stage = stages.split(lambda: ["x" * 1000] * 100, name=f"s{number}", after=[f"s{number - 1}"] if number else [])
        stage.shard(lambda item: item)
    stages.node(lambda s9: "x" * 50_000_000, name="huge")


@signals.worker_init.connect
def raise_short_node_threshold(**_):
    """On a busy machine, even an empty node takes longer than the default."""
    import_module("celeryflow.engine.execution.local_dispatch")._MESSAGE_COST_SECONDS = 0.02


siblings = flows.flow("siblings", dispatch="local")
siblings.node(lambda: None, name="fork")
for name in ("left", "right"):
    siblings.node(
        lambda ctx: ctx.key.startswith("slow") and block_until_released(f"{ctx.key} {ctx.node}"),
        name=name,
        after=["fork"],
    )

merged = flows.flow("merged").split(lambda: range(3), name="total", parallelism=3)
merged.shard(lambda item: block_until_released("shard") or item)
merged.merge(lambda results: sum(results))

bulk = flows.flow("bulk").split(lambda: range(10_000), name="total", parallelism=20)
bulk.shard(lambda item: SKIP_SLEEP.exists() or time.sleep(0.1) or True)
bulk.merge(lambda results: sum(results))
