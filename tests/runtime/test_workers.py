"""Two real workers with the sweeper disabled, so that only completion hooks and chords advance a run."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import pytest

from tests.harness import wait_until


@pytest.fixture(scope="module")
def deployment(deploy_module):
    deployment = deploy_module(Path(__file__).with_name("worker_flows.py"), env={"CELERYFLOW_NO_SWEEPER": "1"})
    for _ in range(2):
        deployment.start_worker(loglevel="WARNING", args=["--prefetch-multiplier=1", "--disable-prefetch"])
    return deployment


def get_states(run):
    return {name: node.state for name, node in run.nodes.items()}


def list_executed_nodes(deployment, run):
    return [node for *_, node in deployment.get_records("ran", run.key)]


def list_published_tasks(deployment, run):
    return [name for _, _, name, *_ in deployment.get_records("published", str(run))]


def test_completion_hook_resolves_edges_and_publishes_ready_nodes(deployment):
    run = deployment.flows["chain-broker"].start(params={"a": ["hold"], "b": ["hold"]})

    def get_edge_states():
        edges = "SELECT e.state FROM celeryflow_edges e JOIN celeryflow_runs ON id = run_id"
        return [state for (state,) in deployment.run_sql(f"{edges} WHERE key = %s ORDER BY source", run.key)]

    first_pid = deployment.wait_until_blocked(f"{run.key} a")
    assert get_edge_states() == ["unchecked"] * 3
    deployment.release(f"{run.key} a")
    deployment.wait_until_blocked(f"{run.key} b")
    assert get_edge_states() == ["satisfied", "unchecked", "unchecked"]
    assert deployment.get_records("published", str(run), "chain-broker.b")[0].pid == first_pid
    deployment.release(f"{run.key} b")
    assert run.wait(30).state == "succeeded"
    assert get_edge_states() == ["satisfied"] * 3


def test_celery_chord_of_shards_publishes_merge(deployment):
    run = deployment.flows["merged"].start()
    deployment.wait_until_blocked("shard")

    [size_key] = wait_until(lambda: deployment.redis.client.keys("celery-taskset-meta-*.s"))
    assert deployment.redis.client.get(size_key) == "3"
    deployment.release("shard")

    assert run.wait(30).result() == 3
    assert [by_chord for *_, by_chord in deployment.get_records("published", str(run), "merged.total.merge")] == [True]


@pytest.mark.parametrize("action", ["start", "retry_failed", "rerun"])
def test_redis_key_lock_blocks_concurrent_caller(deployment, action):
    flow, key, redis = deployment.flows["chain-broker"], uuid4().hex, deployment.redis.client
    run = None if action == "start" else flow.start(key=key, params={"a": ["fail"]}).wait(30)
    lock = f"celeryflow:lock:{flow.name}:{key}"
    redis.set(lock, "another holder")

    with ThreadPoolExecutor() as pool, redis.monitor() as monitor:
        second = pool.submit(getattr(run, action)) if run else pool.submit(flow.start, key=key)
        lock_polls = (command for command in monitor.listen() if command["command"] == f"exists {lock}")
        assert all(next(lock_polls) for _ in range(3))
        assert not second.done()
        assert (flow.get(key), len(deployment.get_records("ran", key))) == (run, 1 if run else 0)
        redis.delete(lock)
        second.result(30)

    flow.get(key).wait(30)
    assert len(deployment.get_records("ran", key, "a")) == (2 if run else 1)
    assert not redis.exists(lock)


def test_nested_joins_run_once_when_branches_end_concurrently(deployment, dispatch):
    flow = deployment.flows[f"nested-{dispatch}"]

    runs = flow.start_many([{}] * 200)

    assert {run.wait(120).state for run in runs} == {"succeeded"}
    orders = {run.key: [] for run in runs}
    for _, key, node in deployment.get_records("ran"):
        orders.get(key, []).append(node)
    for order in orders.values():
        assert sorted(order) == sorted(flow.code.spec.nodes)
        assert all(order.index(edge.source) < order.index(edge.target) for edge in flow.code.spec.edges)


@pytest.mark.parametrize(("first", "last"), [("dead", "live"), ("live", "dead")])
def test_join_waits_for_every_edge_in_any_completion_order(deployment, dispatch, first, last):
    run = deployment.flows[f"branch-{dispatch}"].start(params={"live": ["hold"], "dead": ["hold", "skip"]})

    deployment.release(f"{run.key} {first}")
    wait_until(lambda: run.nodes[first].state.ended)
    assert (run.nodes["join"].state, run.edges[last, "join"]) == ("pending", "unchecked")
    assert (run.edges["choose", "join"], run.edges["untaken", "join"]) == ("satisfied", "unsatisfied")
    deployment.release(f"{run.key} {last}")

    assert run.wait(30).state == "succeeded"
    assert sorted(list_executed_nodes(deployment, run)) == ["choose", "dead", "join", "live"]


def test_upstream_failure_propagates_to_both_joins_without_messages(deployment, dispatch):
    run = deployment.flows[f"deep-{dispatch}"].start(params={"b": ["fail"]}).wait(30)

    downstream_states = dict.fromkeys("cdxyz", "upstream_failed")
    assert get_states(run) == {"a": "succeeded", "e": "succeeded", "b": "failed"} | downstream_states
    assert (run.state, run.error) == ("failed", "b: ValueError: b")
    assert {name[-1] for name in list_published_tasks(deployment, run)} <= set("abe")
    assert not deployment.redis.client.keys("celery") + deployment.redis.client.keys("celery\x06\x16*")


@pytest.mark.parametrize(("name", "sibling"), [("default", "succeeded"), ("fast", "cancelled")])
def test_cleanup_node_runs_once_with_or_without_fail_fast(deployment, dispatch, name, sibling):
    run = deployment.flows[f"{name}-{dispatch}"].start(params={"a": ["hold", "fail"], "b": ["hold"]})
    deployment.wait_until_blocked(f"{run.key} b")
    wait_until(lambda: run.nodes["c"].state.ended)

    deployment.release(f"{run.key} a")
    wait_until(lambda: run.nodes["a"].state.ended)
    deployment.release(f"{run.key} b")

    assert run.wait(30).state == "failed"
    assert get_states(run) == {"a": "failed", "b": sibling, "c": "succeeded", "clean": "succeeded"}
    assert Counter(list_executed_nodes(deployment, run))["clean"] == 1


def test_message_size_is_bounded_and_oversized_result_is_rejected(deployment, dispatch):
    run = deployment.flows[f"stages-{dispatch}"].start().wait(60)

    sizes = [size for *_, size, _ in deployment.get_records("published", str(run))]
    assert [node.shards.succeeded for node in run.nodes.values() if node.shards] == [100] * 10
    assert len(sizes) > 30
    assert max(sizes) < 2_500
    assert "is larger than the limit of 1,048,576 bytes" in run.nodes["huge"].error


def test_shards_that_fill_every_slot_do_not_starve_small_flow(deployment):
    bulk = deployment.flows["bulk"].start()
    wait_until(lambda: bulk.nodes["total"].shards.counts["running"] >= 4)

    small = deployment.flows["siblings"].start().wait(60)

    assert (small.state, bulk.state) == ("succeeded", "running")
    (deployment.directory / "skip_sleep").touch()
    assert bulk.wait(60).result() == 10_000


def test_locally_dispatched_node_is_traced_as_task(deployment):
    flow = deployment.flows["chain-local"]

    # The time slice may end any chain early, so repeat until one runs in a single task.
    run = wait_until(
        lambda: len(list_published_tasks(deployment, run := flow.start(params={"d": ["fail"]}).wait(30))) == 1 and run
    )

    for name, node in run.nodes.items():
        expected_state = "FAILURE" if name == "d" else "SUCCESS"
        assert deployment.get_records("prerun", node.task_id) == [("prerun", node.task_id, f"chain-local.{name}")]
        assert wait_until(lambda node=node: deployment.get_records("postrun", node.task_id))[0][-1] == expected_state


def test_short_siblings_that_become_slow_run_concurrently(deployment):
    flow = deployment.flows["siblings"]
    for run in flow.start_many([{}] * 100):
        run.wait(60)
    wait_until(
        lambda: len(list_published_tasks(deployment, flow.start().wait(30))) == 1,
        waiting_for="both siblings to be dispatched locally",
    )

    for number in range(4):
        run = flow.start(key=f"slow{number}")
        assert deployment.wait_until_blocked(f"{run.key} left") != deployment.wait_until_blocked(f"{run.key} right")
        deployment.release(f"{run.key} left")
        deployment.release(f"{run.key} right")
        assert run.wait(30).state == "succeeded"


def test_cancel_stops_chain(deployment, dispatch):
    run = deployment.flows[f"chain-{dispatch}"].start(params={"b": ["cancel"]}).wait(30)

    wait_until(lambda: deployment.get_records("postrun", run.nodes["b"].task_id))
    assert get_states(run) == {"a": "succeeded"} | dict.fromkeys("bcd", "cancelled")
    assert list_executed_nodes(deployment, run) == ["a", "b"]


def test_pause_stops_chain_until_resume(deployment, dispatch):
    flow = deployment.flows[f"chain-{dispatch}"]
    run = flow.start(params={"b": ["pause"]})

    wait_until(lambda: run.nodes["b"].state.ended)
    assert (run.nodes["c"].state, list_executed_nodes(deployment, run)) == ("waiting", ["a", "b"])
    flow.resume()

    assert run.wait(30).state == "succeeded"
    assert list_executed_nodes(deployment, run) == list("abcd")


@pytest.mark.parametrize("dispatch", ["broker", "local"])
def test_frames_of_failed_attempts_are_freed_without_garbage_collection(deploy, dispatch):
    deployment = deploy(f"""
        import gc, weakref

        gc.disable()
        tables = weakref.WeakSet()
        flow = flows.flow("heavy", dispatch="{dispatch}")

        class Table:
            pass

        def fail():
            tables.add(table := Table())
            try:
                raise KeyError(1)
            except KeyError as error:
                raise ValueError("no such row") from error

        first = flow.node(lambda: None, name="first")
        node = flow.node(lambda first: fail(), name="node")
        split = flow.split(name="split", after=[node.always()])(lambda: range(3))
        split.shard(lambda item: fail())
        flow.node(lambda: len(tables), name="count", after=[split.always()])
    """)
    deployment.start_worker(concurrency=1)

    run = deployment.module.flow.start().wait(60)

    assert (run.nodes["node"].state, run.nodes["split"].state, run.result("count")) == ("failed", "failed", 0)
