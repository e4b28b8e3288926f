"""Declares a graph of the reference model as a flow."""

import inspect
from collections import Counter
from contextlib import nullcontext

from celeryflow import Fail, Skip
from tests.simulation.model import compute_value

PLANNED_ERROR = "planned by the model"

_EXCEPTION_BY_ACTION = {"skip": Skip, "fail": Fail, "raise": ValueError}


class ExecutionHook:
    """This base class does nothing."""

    def wrap_execution(self, node, ctx, role):
        """Return a context manager for one execution of a body. Its value becomes the signature of the result."""
        return nullcontext()


def strip_signature(result):
    """Return a result without the signature of the execution that produced it."""
    if isinstance(result, list):
        return [strip_signature(each) for each in result]
    return result and result["value"]


def declare_nodes(flow, nodes, hook=None):
    declared, execution_counts = {}, Counter()
    for node in nodes:
        after = [_make_edge(declared[parent], kind) for parent, kind in node.edges.items()]
        options = {"max_retries": node.transient_failure_count or int(node.action == "raise"), **node.options}
        decorator = flow.node if node.shard_actions is None else flow.split
        body, shard, merge = _make_functions(node, hook or ExecutionHook(), execution_counts)
        declared[node.name] = decorator(body, name=node.name, after=after, join=node.join, **options)
        if node.shard_actions is not None:
            declared[node.name].shard(shard)
            if node.has_merge:
                declared[node.name].merge(merge)


def _make_edge(source, kind):
    if kind.startswith("when"):
        return source.when(lambda result: strip_signature(result) is not None and kind == "when true")
    return source if kind == "plain" else getattr(source, kind)()


def _make_functions(node, hook, execution_counts):
    parameter_parents = list(node.edges)[::2]  # the other parents are read through ctx.result()

    def execute_body(ctx, role, action, arguments, compute):
        inputs = {
            name: strip_signature(arguments[name] if name in arguments else ctx.result(name)) for name in node.edges
        }
        with hook.wrap_execution(node, ctx, role) as signature:
            execution_counts[ctx.idempotency_key, role] += 1
            if role != "merge" and execution_counts[ctx.idempotency_key, role] <= node.transient_failure_count:
                action = "raise"
            value = compute(inputs)
        # Raised after the hook has written to its ledger, so that a failure has a write to roll back.
        if action != "return":
            raise _EXCEPTION_BY_ACTION[action](PLANNED_ERROR)
        return {"value": value, "signature": signature}

    def run_node(ctx, **arguments):
        return execute_body(ctx, "node", node.action, arguments, lambda inputs: compute_value(node.name, inputs))

    def run_split(ctx, **arguments):
        return execute_body(ctx, "split", node.action, arguments, lambda _: range(len(node.shard_actions)))["value"]

    def run_shard(item, ctx, **arguments):
        action = node.shard_actions[item]
        return execute_body(ctx, "shard", action, arguments, lambda inputs: compute_value(node.name, inputs, item))

    def run_merge(results, ctx, **arguments):
        values = strip_signature(list(results))
        return execute_body(ctx, "merge", "return", arguments, lambda _: values)

    for function in (run_node, run_split, run_shard, run_merge):
        names = [*list(inspect.signature(function).parameters)[:-1], *parameter_parents]
        function.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        )
    return run_node if node.shard_actions is None else run_split, run_shard, run_merge
