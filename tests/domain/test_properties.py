"""Random graphs under random operator actions, compared with the simulation's reference model."""

from random import Random

import pytest

from celeryflow.domain.effects import SendMessage
from celeryflow.domain.lifecycle import RunCancelled
from celeryflow.domain.outcomes import Failed, LossKind, Lost, Skipped, Succeeded
from celeryflow.domain.state import IN_PROGRESS
from celeryflow.states import ENDED_STATES
from tests.domain.in_memory_run import start_run
from tests.simulation.model import generate_graph, predict_result


def start_model_run(nodes):
    edges = [f"{parent}>{node.name}:{kind.split()[0]}" for node in nodes for parent, kind in node.edges.items()]
    names = [node.name for node in nodes]
    return start_run(" ".join(names + edges), {node.name: {"join": node.join} for node in nodes})


def make_outcome(node, nodes):
    if node.action == "return":
        return Succeeded("1", [child.name for child in nodes if child.edges.get(node.name) == "when true"])
    return Skipped() if node.action == "skip" else Failed("error")


def assert_consistent(run):
    states = run.states
    assert run.row.unfinished_node_count == sum(state not in ENDED_STATES for state in states.values())
    assert run.row.in_progress_step_count == sum(state in IN_PROGRESS for state in states.values())
    assert (run.row.state == "active") == bool(run.row.in_progress_step_count)
    for step in run.snapshot.steps.values():
        incoming = [state for (_, target), state in run.edges.items() if target == step.node]
        counts = step.unresolved_edge_count, step.satisfied_edge_count, step.blocked_edge_count
        assert counts == tuple(map(incoming.count, ["unchecked", "satisfied", "blocked"]))
        assert bool(step.token) == (step.state == "running")


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_run_matches_model_in_any_order_and_after_any_repair(first_seed):
    for seed in range(first_seed, first_seed + 50):
        random = Random(seed)
        nodes = generate_graph(random)
        for node in nodes:
            node.shard_actions = None
        run, sent_dispatch_ids = start_model_run(nodes), set()

        while run.row.state == "active":
            sent_dispatch_ids |= {message.dispatch_id for message in run.get_effects(SendMessage)}
            node = random.choice([node for node in nodes if run.states[node.name] == "queued"])
            assert run.get_step(node.name).dispatch_id in sent_dispatch_ids, seed
            match random.choice(["complete"] * 12 + ["lose", "rerun", "cancel"]):
                case "complete":
                    run.execute(node.name, make_outcome(node, nodes))
                case "lose":
                    run.execute(node.name, Lost("lost", loss_kind=LossKind.UNCHARGED))
                case "rerun":
                    run.restart(random.choice(nodes).name, is_rerun=True)
                case "cancel":
                    run.claim(node.name)
                    run.apply(RunCancelled("operator"))
                    assert_consistent(run)
                    run.restart(*(name for name, state in run.states.items() if state == "cancelled"))
            assert_consistent(run)

        expected = predict_result(nodes)
        assert (run.row.state, run.states, run.edges) == (expected.state, expected.nodes, expected.edges), seed
