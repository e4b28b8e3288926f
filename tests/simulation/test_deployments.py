from contextlib import closing

import pytest

from celeryflow.engine.core.catalog import Catalog
from celeryflow.engine.runs import reconciliation
from celeryflow.model.history import FlowHistory
from tests.simulation.deployments import run_deployment_seed
from tests.simulation.ports import FaultyDatabase


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with closing(FaultyDatabase(f"sqlite:///{tmp_path_factory.mktemp('deployments')}/flows.db")) as database:
        yield database


@pytest.mark.parametrize("seed", [*range(20), 383])
def test_invariants_hold_through_deployments_and_rollbacks(database, seed):
    case = run_deployment_seed(database, seed)

    assert not case.violations, f"{case.violations[0]}\n{case.format_trace()}"


def run_any_code(catalog, spec, node, config):
    code = catalog.get_code(spec.name)
    return code.adapt_node(node, spec) if node in code.nodes else None


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "expected_text"),
    [
        (Catalog, "get_node_code", run_any_code, "received"),
        (reconciliation, "_reconcile_run", lambda engine, row: None, "2027"),
        (FlowHistory, "deploy", lambda self, spec, now, cursor, runs: (self.create(spec), cursor), "2027"),
    ],
)
def test_simulation_detects_a_missing_mechanism(database, monkeypatch, owner, name, replacement, expected_text):
    monkeypatch.setattr(owner, name, replacement)

    violations = (violation for seed in range(40) for violation in run_deployment_seed(database, seed).violations)

    assert any(expected_text in violation for violation in violations)
