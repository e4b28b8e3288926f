"""Which versions of a flow are deployed, and which nodes of a run none of them can execute."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from celeryflow.engine.core.catalog import list_digests
from celeryflow.engine.core.engine import Engine
from celeryflow.model.compatibility import has_other_inputs
from celeryflow.model.specs import FlowSpec
from celeryflow.store.transaction import Store

REMOVED_FLOW = "lacks the flow"
UNDECLARED_INPUT = "reads a parent or a need that the run lacks"


class StrandedRun(NamedTuple):
    """An unfinished run with a node that no deployed version can execute."""

    id: int
    flow: str
    key: str
    node: str
    reason: str  # completes "The deployed version ..."


def list_deployed_specs(engine: Engine, store: Store, flow: str) -> list[FlowSpec]:
    """Return the live workers' versions, newest first. Without a worker, this process's version is assumed."""
    catalog = engine.catalog
    if digests := list_digests(catalog.list_consuming_workers(store), flow):
        return [catalog.get_spec(flow, digest) for digest in store.deployments.sort_newest_first(digests)]
    if code := catalog.get_code(flow):
        return [code.spec]
    return [catalog.get_spec(flow, row.definition) for row in store.reports.list_flows([flow])]


def find_incompatible_nodes(engine: Engine, spec: FlowSpec, deployed: Sequence[FlowSpec]) -> dict[str, str]:
    """Return the newest version's reason for each node of `spec` that none of `deployed` can execute."""
    if any(each.digest == spec.digest for each in deployed):
        return {}
    reasons = {
        node: [engine.catalog.find_incompatibility(spec, each, node) for each in deployed] for node in spec.nodes
    }
    return {node: next(filter(None, each), REMOVED_FLOW) for node, each in reasons.items() if all(each)}


def find_upgrade_reason(
    engine: Engine, store: Store, spec: FlowSpec, nodes: Collection[str], *, is_rerun: bool
) -> str | None:
    """Return why `nodes` cannot be executed again in a run of version `spec`, or None if they can.

    A rerun is meant to apply the deployed code, so it also must not omit an input that has a default.
    """
    deployed = list_deployed_specs(engine, store, spec.name)
    reasons = find_incompatible_nodes(engine, spec, deployed)
    if is_rerun and deployed and all(each.digest != spec.digest for each in deployed):
        changed = (node for node in nodes if node not in reasons and node in deployed[0].nodes)
        reasons |= {node: "gives it other inputs" for node in changed if has_other_inputs(spec, deployed[0], node)}
    node = next((name for name in spec.nodes if name in nodes and name in reasons), None)
    return node and f"for node {node!r}, the deployed version {reasons[node]}"


def iterate_stranded_runs(
    engine: Engine, flows: Iterable[str], *, assumed: dict[str, list[FlowSpec]] | None = None
) -> Iterator[StrandedRun]:
    """Yield each with the first such node. `assumed` replaces the deployed versions; no version is a removed flow."""
    database = engine.database
    for flow, digest in database.deployments.list_active_definitions(list(flows)):
        deployed = assumed[flow] if assumed and flow in assumed else list_deployed_specs(engine, database, flow)
        spec = engine.catalog.get_spec(flow, digest)
        if any(each.digest == digest for each in deployed):
            continue
        reasons = find_incompatible_nodes(engine, spec, deployed)
        nodes = database.deployments.list_unfinished_nodes(flow, digest, reasons.keys()).rows if reasons else []
        if deployed:  # these were deferred by an input that they asked for through ctx
            nodes += database.deployments.list_deferred_nodes(flow, digest)
        order, first_nodes = {name: index for index, name in enumerate(spec.nodes)}, dict[tuple[int, str], str]()
        for run_id, key, node in nodes:
            first_nodes[run_id, key] = min(node, first_nodes.get((run_id, key), node), key=order.__getitem__)
        for (run_id, key), node in first_nodes.items():
            yield StrandedRun(run_id, flow, key, node, reasons.get(node, UNDECLARED_INPUT))


def list_removed_flows(engine: Engine, *, includes_live: bool = False) -> list[str]:
    """Return the stored flows that this process lacks and that no live worker has.

    `includes_live` adds those that only workers of this app have, which are workers that also have a flow of this one.
    """
    names, served = engine.catalog.names, set[str]()
    for worker in engine.catalog.list_consuming_workers(engine.database):
        if not includes_live or worker.profile.definitions.keys().isdisjoint(names):
            served |= worker.profile.definitions.keys()
    return [row.name for row in engine.reports.list_flows() if row.name not in names and row.name not in served]
