"""Calls users' functions, and converts whatever they return or raise to an outcome."""

import sys
from collections import Counter
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from functools import partial
from typing import Any

from celeryflow.domain.outcomes import (
    Failed,
    Fenced,
    LossKind,
    Lost,
    NewShard,
    Outcome,
    Skipped,
    Split,
    Succeeded,
    Suspended,
)
from celeryflow.engine.core.engine import retry_while_unavailable
from celeryflow.engine.execution.attempt import Attempt, Interrupt, make_failure, make_timeout
from celeryflow.engine.execution.attempt_scope import AttemptScope
from celeryflow.engine.execution.callbacks import resolve_predicate_result
from celeryflow.engine.execution.database_failures import make_lost_outcome
from celeryflow.engine.execution.event_loop import iterate_async, resolve_awaitable
from celeryflow.engine.execution.exceptions import is_external_interrupt, iterate_leaves, summarize_exception
from celeryflow.engine.execution.time_limits import BodyTimer
from celeryflow.engine.runs.results import decode_result, read_shard_result_texts
from celeryflow.errors import Fail, InvalidInput, Skip, Unavailable, UnstorableValue
from celeryflow.model.code import NodeCode, NodeFunction
from celeryflow.model.names import check_name
from celeryflow.settings import MAX_SHARDS

_CHUNK_SHARD_COUNT, _CHUNK_BYTES = 20_000, 4 << 20
_SOFT_TIMEOUT = "SoftTimeLimitExceeded"  # its timer and the database's clock may differ slightly


def execute_body(attempt: Attempt, body: Callable[[], Outcome], timer: BodyTimer) -> Outcome:
    """Nothing that `body` raises or spawns outlives this call, except an interruption of the process itself."""
    assert attempt.code
    clock, time_limit = attempt.engine.clock, timer.time_limit
    started_at = clock.now() if time_limit else 0.0
    attempt.share_connection()
    function = (attempt.code.shard if attempt.step.is_lane and attempt.code.shard else attempt.code.body).function
    node_globals = getattr(sys.modules.get(getattr(function, "__module__", "")), "__dict__", {})
    with AttemptScope(attempt.step.host_dispatch_id, node_globals, time_limit) as scope:
        attempt.scope = scope
        try:
            outcome = timer.run_body(body)
            outcome = attempt.suspension or outcome  # as after asyncio.gather(return_exceptions=True)
        except BaseException as error:
            is_shutdown = isinstance(error, SystemExit) and attempt.engine.dispatcher.is_ending_process()
            if is_shutdown or is_external_interrupt(error):
                raise
            outcome = _classify_exception(attempt, attempt.code, error)
        if not time_limit or (isinstance(outcome, Lost) and outcome.loss_kind == LossKind.OUTAGE):
            return outcome
        # This also covers a pool that cannot interrupt, and a node that swallowed the interruption.
        failure = outcome if isinstance(outcome, Failed) else None
        if clock.now() - started_at >= time_limit or (failure and type(failure.exception).__name__ == _SOFT_TIMEOUT):
            scope.stop()
            attempt_number = (attempt.shard or attempt.step).attempt
            return make_timeout(attempt.step.node, time_limit, attempt_number, failure.traceback if failure else None)
    return outcome


def run_node(attempt: Attempt) -> Outcome:
    """Call a plain node's function, or a sharded node's split or merge."""
    code = attempt.code
    assert code
    if attempt.step.shard_count is not None:
        return _merge(attempt, code)
    result = call_function(attempt, code.body, decode_arguments(attempt, code.body))
    return _split(attempt, code, result) if code.shard else _encode_result(attempt, code, result)


def decode_arguments(attempt: Attempt, call: NodeFunction) -> dict[str, Any]:
    """Return the parents' results by parameter. A parent without a result yields the default, or None."""
    engine, run = attempt.engine, attempt.run
    return {
        name: decode_result(engine, run.flow, run.id, name, attempt.inputs[name], call.parameter_types.get(name))
        if name in attempt.inputs and name in attempt.spec.parents[attempt.step.node]  # the run may be older
        else call.defaults.get(name)
        for name in call.parents
    }


def call_function(attempt: Attempt, call: NodeFunction, arguments: dict[str, Any]) -> Any:
    if call.takes_context:
        arguments["ctx"] = attempt.engine.make_context(attempt)
    result = call.function(**arguments)
    return resolve_awaitable(result, timeout=attempt.scope.get_remaining_seconds() if attempt.scope else None)


def select_targets(code: NodeCode, result: Any) -> list[str]:
    """Return the children whose when() predicate is true for `result`."""
    targets = []
    for target, predicate in code.conditions.items():
        try:
            if resolve_predicate_result(predicate(result)):
                targets.append(target)
        except Exception as error:
            raise Fail(f"The when() condition of the edge to {target!r} raised {_format_exception(error)}") from error
    return targets


def _classify_exception(attempt: Attempt, code: NodeCode, error: BaseException) -> Outcome:
    """Within a group, fencing takes precedence, then errors, then Skip, then the wait that is due first."""
    leaves = list(iterate_leaves(error))
    outcomes = [leaf.outcome for leaf in leaves if isinstance(leaf, Interrupt)]
    errors = [leaf for leaf in leaves if not isinstance(leaf, Interrupt | Skip)]
    if Fenced() in outcomes:
        return Fenced()
    if not errors:
        suspensions = [outcome for outcome in outcomes if isinstance(outcome, Suspended)]
        if len(suspensions) < len(leaves):
            return Skipped()
        return min(suspensions, key=lambda each: each.condition.due_at or float("inf"))
    causes = [leaf for leaf in errors if not isinstance(leaf, Unavailable)]
    if not causes or (attempt.connection is not None and attempt.connection.broken):
        return make_lost_outcome(attempt, error)
    is_listed = isinstance(error, code.autoretry_for) or all(isinstance(leaf, code.autoretry_for) for leaf in causes)
    is_final = any(isinstance(leaf, Fail | UnstorableValue) for leaf in causes)
    return make_failure(error, retryable=is_listed and not is_final, causes=causes)


def _format_exception(error: Exception) -> str:
    try:
        return repr(error)
    except Exception:
        return summarize_exception(error)


def _encode_result(attempt: Attempt, code: NodeCode, result: Any) -> Succeeded:
    description, max_size = f"The result of node {attempt.step.node!r}", attempt.engine.settings.max_value_size
    return Succeeded(code.codecs.result.encode(result, description, max_size), select_targets(code, result))


def _merge(attempt: Attempt, code: NodeCode) -> Succeeded:
    merge = code.merge
    element_type = merge.input_type.element_type if merge and merge.input_type else None
    texts = read_shard_result_texts(attempt.engine, attempt.step)
    results = (code.codecs.shard_result.decode(text, element_type) for text in texts)
    if merge is None:
        return Succeeded(None, select_targets(code, list(results)) if code.conditions else ())
    arguments = decode_arguments(attempt, merge)
    if merge.input_name:
        arguments[merge.input_name] = merge.collect_inputs(results)
    return _encode_result(attempt, code, call_function(attempt, merge, arguments))


def _split(attempt: Attempt, code: NodeCode, items: Any) -> Split:
    node, max_size = attempt.step.node, attempt.engine.settings.max_value_size
    if isinstance(items, AsyncIterable):
        items = iterate_async(items)
    elif isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise Fail(f"The split {node!r} returned a {type(items).__name__}. Yield its items, or return a list of them.")
    too_many = Fail(f"The split {node!r} has more than {MAX_SHARDS:,} items. Put several in each, such as a range.")
    if isinstance(items, list | tuple | range) and items[MAX_SHARDS : MAX_SHARDS + 1]:
        raise too_many
    description, site = f"An item of node {node!r}", attempt.options.site or ""
    shard_counts, chunk, chunk_bytes = Counter[str](), list[NewShard](), 0
    for number, item in enumerate(items):
        if number == MAX_SHARDS:
            raise too_many
        if code.get_item_site:
            site = resolve_awaitable(code.get_item_site(item)) or ""
            if site and site not in shard_counts:
                check_name(site, "a site", InvalidInput)
        text = code.codecs.item.encode(item, description, max_size)
        chunk.append((number, site, text))
        shard_counts[site] += 1
        chunk_bytes += len(text)
        if len(chunk) == _CHUNK_SHARD_COUNT or chunk_bytes > _CHUNK_BYTES:
            retry_while_unavailable(partial(_save_chunk, attempt, chunk), 60)
            chunk, chunk_bytes = [], 0
    return Split(shard_counts, chunk)


def _save_chunk(attempt: Attempt, chunk: list[NewShard]) -> None:
    """No lane exists until the split has ended, so nothing reads these shards before then."""
    with attempt.engine.database.transaction() as tx:
        if not tx.steps.set_deadline(attempt.step, None).first:
            raise Interrupt(Fenced())
        tx.shards.add(attempt.step, chunk)
