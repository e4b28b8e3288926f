"""The first of a step's two transactions: from queued to running, under a new token."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.constraints import SHARED, decode_admission_key, get_key_range, needs_slot
from celeryflow.domain.lifecycle import ClaimRejected
from celeryflow.domain.state import Step, StepId, StepKey, StepKind, StepState
from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.engine.execution.attempt import Attempt, ExecutionEngine
from celeryflow.engine.runs.supersession import start_or_supersede
from celeryflow.model.specs import FlowSpec, NodeSpec
from celeryflow.store.statement import Statement
from celeryflow.store.steps import ClaimRow, SlotRequirement
from celeryflow.store.transaction import Transaction

# After a longer outage the message is dropped. The sweeper resends it.
CLAIM_RETRY_TIMEOUT_SECONDS = 20.0
_MAX_PREFETCHED_NODES = 200


class ClaimRequest(NamedTuple):
    """A message, as a worker received it."""

    flow: str
    node: str
    run_id: int
    lane: int
    dispatch_id: str
    worker: str
    host_dispatch_id: str | None = None  # of the Celery task that executes it, if that was sent for another step

    @property
    def key(self) -> StepKey:
        return StepKey(self.node, self.lane)


def claim_steps(engine: ExecutionEngine, requests: Sequence[ClaimRequest]) -> list[Attempt | None]:
    """Return an attempt for each request, or None if its message is obsolete or its step was parked."""
    tokens = {request: generate_token(engine) for request in requests}
    attempts = retry_while_unavailable(partial(_claim_steps, engine, tokens), CLAIM_RETRY_TIMEOUT_SECONDS)
    return [attempts.pop(request, None) for request in requests]


def generate_token(engine: ExecutionEngine) -> str:
    return engine.random.randbytes(12).hex()


def make_claim_row(request: ClaimRequest, token: str, options: NodeSpec, now: float) -> ClaimRow:
    """A sharded node's time limit applies to each shard, so its lanes set their deadlines themselves."""
    deadline = now + options.time_limit if options.time_limit and not options.sharded else None
    host_dispatch_id = request.host_dispatch_id or request.dispatch_id
    return ClaimRow(
        request.run_id, *request.key, request.dispatch_id, token, request.worker, host_dispatch_id, deadline
    )


def list_nodes_to_prefetch(spec: FlowSpec, node: str, loaded: Collection[StepKey] = ()) -> Iterable[str]:
    """Return the nodes that completing `node` will change. Local dispatch is likely to reach all nodes."""
    unloaded = [name for name in spec.children[node] if (name, 0) not in loaded]
    return (
        spec.nodes if unloaded and spec.dispatch == "local" and len(spec.nodes) <= _MAX_PREFETCHED_NODES else unloaded
    )


def _claim_steps(engine: ExecutionEngine, tokens: dict[ClaimRequest, str]) -> dict[ClaimRequest, Attempt]:
    config = engine.config if engine.config.version >= 0 else engine.get_config()
    attempts: dict[ClaimRequest, Attempt] = {}
    unconstrained: dict[ClaimRequest, NodeSpec] = {}
    for request in tokens:
        code = engine.catalog.get_code(request.flow)
        options = code and code.spec.nodes.get(request.node)
        if not code or not options or code.spec.catchup == "latest" or config.is_paused(request.flow):
            continue
        if not needs_slot(request.key, options):
            unconstrained[request] = options
            continue
        with engine.database.transaction() as tx:  # durable, since a slot that a crash forgets is granted twice
            claim = _Claim(
                engine, tx, config, tokens, {request: options}, _lock_slot(tx, config, request, options.limit)
            )
        attempts |= claim.get_attempts()
    if unconstrained:
        # If a crash undoes this commit, the steps run again, as after any lost attempt.
        with engine.database.transaction(durable=False) as tx:
            claim = _Claim(engine, tx, config, tokens, unconstrained)
        attempts |= claim.get_attempts()
    for request in tokens:
        if request not in attempts:
            attempts |= _claim_under_run_lock(engine, request, tokens, durable=request not in unconstrained)
    return attempts


def _claim_under_run_lock(
    engine: ExecutionEngine, request: ClaimRequest, tokens: dict[ClaimRequest, str], *, durable: bool
) -> dict[ClaimRequest, Attempt]:
    """For a message that is obsolete or has overtaken its commit, or whose step must be parked or superseded."""
    with UnitOfWork(engine, durable=durable) as unit:
        unit.tx.runs.wait_for_start(request.run_id)
        unit.lock_runs({request.run_id: [request.key]})
        run = unit.runs.get(request.run_id)
        step = run and run.snapshot.steps.get(request.key)
        if not run or not step or step.flow != request.flow or step.dispatch_id != request.dispatch_id:
            return {}
        options, key = run.snapshot.options[step.node], step.admission_key and decode_admission_key(step.admission_key)
        if step.token != tokens[request]:  # otherwise an earlier try has committed
            if step.state != StepState.QUEUED:
                return {}
            # It has no key if it was queued before its node declared a limit or resources.
            if unit.config.is_paused(step.flow) or (not key and needs_slot(step.key, options)):
                run.apply(ClaimRejected(step.key))
                return {}
        slot = _lock_slot(unit.tx, unit.config, request, key.limit) if key else None
        claim = _Claim(engine, unit.tx, unit.config, tokens, {request: options}, slot)
        if claim.steps.rows:
            start_or_supersede(unit, run)  # a cancellation undoes the claim, since `run` has the step as it was locked
        else:
            run.apply(ClaimRejected(step.key))
    return claim.get_attempts() if run.row.state == "active" else {}


def _lock_slot(tx: Transaction, config: RuntimeConfig, request: ClaimRequest, limit: str | None) -> SlotRequirement:
    """A slot is the running step itself, so it cannot leak. The claim counts them after this lock, and so sees all."""
    if limit:
        tx.steps.lock([StepId(request.run_id, *request.key)])  # steps are always locked before limits
        tx.system.lock(f"limit:{limit}")
    return SlotRequirement(get_key_range(SHARED, limit), config.limits.get(limit, 0) if limit else None)


class _Claim:
    """The statements that claim a batch of steps, and that prefetch what executing and completing them will need."""

    def __init__(
        self,
        engine: ExecutionEngine,
        tx: Transaction,
        config: RuntimeConfig,
        tokens: dict[ClaimRequest, str],
        options: dict[ClaimRequest, NodeSpec],
        slot: SlotRequirement | None = None,
    ) -> None:
        self._engine, self._config, now = engine, config, engine.clock.now()
        self._requests = {tokens[request]: request for request in options}
        rows = [make_claim_row(request, tokens[request], each, now) for request, each in options.items()]
        self.steps = tx.steps.claim(
            rows, now, engine.settings.lease, config.version, slot=slot, skip_locked=len(rows) > 1
        )
        parents, children, first_node_run_ids = list[StepId](), list[StepId](), set[int]()
        for request in options:
            if (code := engine.catalog.get_code(request.flow)) and (node := code.nodes.get(request.node)):
                parents += [StepId(request.run_id, name) for name in node.parents]
                if not node.shard:
                    children += [
                        StepId(request.run_id, name) for name in list_nodes_to_prefetch(code.spec, request.node)
                    ]
                if node.body.takes_context and not node.parents:  # the likeliest to read the run's params
                    first_node_run_ids.add(request.run_id)
        # The runs are read before their steps, so that an unchanged version also validates those steps.
        self._runs = tx.runs.get({request.run_id for request in options})
        self._results = tx.steps.get_results(parents) if parents else ()
        self._pending: Statement[Step] | tuple[()] = tx.steps.get_pending(children, 1) if children else ()
        self._inputs = tx.inspection.get_inputs(first_node_run_ids) if first_node_run_ids else ()

    def get_attempts(self) -> dict[ClaimRequest, Attempt]:
        engine, attempts = self._engine, {}
        snapshots = {run.id: engine.catalog.make_snapshot(run, self._config) for run in self._runs}
        results = {(run_id, node): result for run_id, node, result in self._results}
        inputs = {each.run_id: each for each in self._inputs}
        for step in self._pending:
            snapshots[step.run_id].steps[step.key] = step
        for step in self.steps:
            snapshot = snapshots[step.run_id]
            attempt = attempts[self._requests[step.token or ""]] = Attempt.create(engine, snapshot, step)
            names = attempt.code.parents if attempt.code else ()
            attempt.inputs = {name: results[step.run_id, name] for name in names if (step.run_id, name) in results}
            attempt.run_inputs = inputs.get(step.run_id)
            if snapshot.run.in_progress_step_count == 1 and step.get_kind(attempt.options) == StepKind.NODE:
                attempt.use_snapshot(snapshot)  # nothing else is in progress, so the run is unlikely to change
        return attempts
