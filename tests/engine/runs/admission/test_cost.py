"""Cost is measured in statements and rows, which do not depend on machine load."""

from contextlib import contextmanager

import pytest

from celeryflow.engine.runs import admission
from celeryflow.store.transaction import Transaction


@contextmanager
def record_statements():
    statements, add = [], Transaction.add

    def add_and_record(tx, *arguments, **options):
        statements.append(add(tx, *arguments, **options))
        return statements[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transaction, "add", add_and_record)
        yield statements


def measure_admission_cost(cluster):
    cluster.finish_run(cluster.deliver_messages()[0])  # warms the caches
    with record_statements() as statements:
        cluster.finish_run(cluster.running_keys[0])
    return len(statements), sum(len(statement.rows) for statement in statements)


@pytest.mark.parametrize(
    "options",
    [{"limit": "db"}, {"queue": "capped"}, {"resources": {"cpu": 1}}, {"limit": "db", "max_active_runs": 1}],
    ids=str,
)
def test_admission_cost_is_independent_of_parked_run_and_flow_count(cluster, options):
    cluster.configure(limits={"db": 1})
    first, second, *others = (cluster.declare_flow(f"flow{index}", **options) for index in range(40))
    cluster.start_simulation()
    cluster.add_worker("only", "cpu=1")
    cluster.flows.set_queue_cap("capped", 1)
    first.start_many([{"key": f"first{index}"} for index in range(10)])
    second.start()
    baseline_cost = measure_admission_cost(cluster)
    assert min(baseline_cost) > 0

    for flow in others:
        flow.start_many([{"key": f"{flow.name}-{index}"} for index in range(10)])
    assert measure_admission_cost(cluster) == baseline_cost


def test_unconstrained_node_skips_admission(cluster, monkeypatch):
    cluster.configure(limits={"db": 0})
    limited, plain = cluster.declare_flow("limited", limit="db"), cluster.declare_flow("plain", priority=3, site="east")
    cluster.start_simulation()
    cluster.flows.set_queue_cap("other", 1)
    limited.start()

    monkeypatch.setattr(admission, "admit_steps", lambda *_: pytest.fail("admit_steps was called"))
    run = plain.start(key="a")
    cluster.finish_all_runs()
    assert run.state == "succeeded"


def test_max_active_runs_triggers_admission_only_at_run_start_and_end(cluster, monkeypatch):
    flow, parents = cluster.flows.flow("chain", max_active_runs=1), []
    for index in range(5):
        parents = [flow.node(name=f"n{index}", after=parents)(lambda: None)]
    cluster.start_simulation()
    calls, admit_steps = [], admission.admit_steps
    monkeypatch.setattr(admission, "admit_steps", lambda *arguments: calls.append(admit_steps(*arguments)))

    run = flow.start()
    cluster.deliver_messages()
    assert (run.state, len(calls)) == ("succeeded", 2)
