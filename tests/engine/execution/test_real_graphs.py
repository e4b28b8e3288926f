"""Graphs of production workflows, and random ones, on real workers."""

import json
from random import Random

import pytest

from tests.simulation.flow_builder import strip_signature
from tests.simulation.model import generate_graph, predict_result

pytestmark = pytest.mark.slow

NODE_COUNTS = {"sarek": 26, "rnaseq": 197, "1000genome": 902, "montage": 1_738}


class TestProductionWorkflows:
    @pytest.fixture
    def shapes(self, shared_directory):
        return {
            name: json.loads((shared_directory / f"workflow-shapes/{name}.json").read_text()) for name in NODE_COUNTS
        }

    @pytest.fixture
    def celery_source(self, shapes, dispatch):
        return f"""
            from pytest_celery import ping

            def work(ctx):
                record(ctx.flow, ctx.node)

            for name, shape in {shapes!r}.items():
                flow = flows.flow(name, dispatch={dispatch!r})
                for node, parents in shape.items():
                    flow.node(work, name=node, after=parents)
        """

    def test_each_node_runs_once_and_after_its_parents(self, celery_setup, celery_deployment, shapes):
        runs = {name: celery_deployment.flows[name].start() for name in shapes}

        for name, shape in shapes.items():
            assert runs[name].wait(150).state == "succeeded"
            order = [node for _, node in celery_deployment.get_records(name)]
            index_by_node = {node: number for number, node in enumerate(order)}
            assert len(order) == len(index_by_node) == NODE_COUNTS[name]
            assert all(
                index_by_node[parent] < index_by_node[node] for node, parents in shape.items() for parent in parents
            )
            assert list(runs[name].edges.values()) == ["satisfied"] * sum(map(len, shape.values()))


def test_random_graphs_match_reference_model_with_duplicated_messages(deploy):
    deployment = deploy(
        """
        from random import Random
        from celeryflow.runtime.dispatch import CeleryDispatcher
        from tests.simulation.model import generate_graph
        from tests.simulation.flow_builder import declare_nodes

        for seed in range(30):
            flow = flows.flow(f"g{seed}", dispatch="local" if seed % 2 else "broker", retry_delay=0)
            declare_nodes(flow, generate_graph(Random(seed), max_node_count=12))

        dispatcher = flows.runtime.dispatcher
        dispatcher.send = lambda messages: CeleryDispatcher.send(dispatcher, [*messages, *messages])
        """,
        env={"CELERYFLOW_NO_SWEEPER": "1"},
    )
    deployment.start_worker(
        pool="threads", concurrency=6, loglevel="CRITICAL"
    )  # one process, which counts each node's failures

    for seed, run in enumerate([flow.start() for flow in deployment.flows]):
        expected = predict_result(generate_graph(Random(seed), max_node_count=12))
        assert run.wait(60).state == expected.state
        assert {name: node.state for name, node in run.nodes.items()} == expected.nodes
        assert run.edges == expected.edges
        assert {name: strip_signature(run.result(name)) for name in expected.values} == expected.values
