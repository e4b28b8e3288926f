"""One OpenTelemetry trace per run, if the user has configured a tracer. Otherwise OpenTelemetry is not imported.

Every worker derives the trace's ids from the run, so no context is stored or sent.
"""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from typing import Any

lazy from opentelemetry import trace
lazy from opentelemetry.context import Context

from celeryflow.domain.outcomes import Failed
from celeryflow.domain.state import RunRow
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.ports import PostCommitWork
from celeryflow.engine.execution.attempt import Attempt

_NULL_CONTEXT = nullcontext()


def trace_ended_runs(engine: Engine, work: PostCommitWork) -> None:
    if work.ended_runs and (provider := _get_provider()):
        for run in work.ended_runs.values():
            _record_root_span(provider, run)


def _get_provider() -> Any:
    if not hasattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider"):  # another thread may be importing it
        return None
    provider = trace.get_tracer_provider()
    return None if type(provider) in (trace.ProxyTracerProvider, trace.NoOpTracerProvider) else provider


def trace_attempt(attempt: Attempt) -> AbstractContextManager[object]:
    provider = _get_provider()
    return _NULL_CONTEXT if provider is None else _start_attempt_span(provider, attempt)


class _RunIdGenerator:
    """The ids of a run's trace and of its root span, in the shape of the SDK's IdGenerator."""

    def __init__(self, run: RunRow) -> None:
        name = f"{run.flow}/{run.key}/{run.id}/{run.created_at:.3f}"
        self._digest = hashlib.blake2b(name.encode(), digest_size=24).digest()

    def generate_trace_id(self) -> int:
        return int.from_bytes(self._digest[:16])

    def generate_span_id(self) -> int:
        return int.from_bytes(self._digest[16:])

    def is_trace_id_random(self) -> bool:
        return False


@contextmanager
def _start_attempt_span(provider: Any, attempt: Attempt) -> Iterator[None]:
    run, step, ids = attempt.run, attempt.step, _RunIdGenerator(attempt.run)
    sampler = getattr(provider, "sampler", None)
    is_sampled = (
        not sampler or sampler.should_sample(Context(), ids.generate_trace_id(), run.flow).decision.is_sampled()
    )
    root = trace.SpanContext(ids.generate_trace_id(), ids.generate_span_id(), True, trace.TraceFlags(int(is_sampled)))
    task_span = trace.get_current_span().get_span_context()  # the Celery task's span, where those are traced too
    with provider.get_tracer("celeryflow").start_as_current_span(
        f"{run.flow}.{step.node}",
        trace.set_span_in_context(trace.NonRecordingSpan(root)),
        links=[trace.Link(task_span)] if task_span.is_valid else [],
        attributes={
            **_get_attributes(run),
            "celeryflow.node": step.node,
            "celeryflow.lane": step.lane,
            "celeryflow.attempt": step.attempt,
        },
    ) as span:
        yield
        if outcome := attempt.outcome:
            span.set_attribute("celeryflow.outcome", outcome.kind)
            if isinstance(outcome, Failed):
                span.set_status(trace.StatusCode.ERROR, outcome.error)


def _record_root_span(provider: Any, run: RunRow) -> None:
    """The root span is created when the run ends. Only the SDK's tracers accept predefined ids."""
    tracer = copy(provider.get_tracer("celeryflow"))
    if not hasattr(tracer, "id_generator") or run.ended_at is None:
        return
    tracer.id_generator = _RunIdGenerator(run)
    attributes = {**_get_attributes(run), "celeryflow.state": run.state}
    span = tracer.start_span(run.flow, Context(), attributes=attributes, start_time=int(run.created_at * 1e9))
    if run.state == "failed":
        span.set_status(trace.StatusCode.ERROR, run.error)
    span.end(int(run.ended_at * 1e9))


def _get_attributes(run: RunRow) -> dict[str, str | int]:
    return {"celeryflow.flow": run.flow, "celeryflow.key": run.key, "celeryflow.generation": run.generation}
