"""The input and the output of the state machine, and the copy-on-write view through which it works."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.constraints import decode_admission_key
from celeryflow.domain.effects import Effect, RecordHistory, ReleaseRunSlot, RequestAdmission, WakeDependants
from celeryflow.domain.state import (
    IN_FLIGHT,
    IN_PROGRESS,
    HistoryRecord,
    RunRow,
    Step,
    StepKey,
    StepState,
    get_run_values,
    get_step_values,
)
from celeryflow.model.specs import FlowSpec, NodeSpec


@dataclass(slots=True)
class RunSnapshot:
    """A run, and the subset of its steps that has been loaded."""

    run: RunRow
    spec: FlowSpec
    options: Mapping[str, NodeSpec]  # as deployed now, by node
    config: RuntimeConfig
    is_own_flow: bool = True  # another app's process does not know the limits that the flow's app declares
    steps: dict[StepKey, Step] = field(default_factory=dict)
    lanes: dict[str, list[StepKey]] = field(default_factory=dict)  # for the nodes whose lanes are all loaded
    is_admitted: bool = False  # a step was queued or running, so the run holds its slot under max_active_runs


class Transition(NamedTuple):
    run: RunRow
    steps: dict[StepKey, Step]  # those that are new or changed
    lanes: dict[str, list[StepKey]]  # for the nodes whose lanes were replaced
    effects: list[Effect]


@dataclass
class MissingSteps(Exception):
    """The transition reaches steps that the snapshot lacks. Load them, and apply the event again."""

    keys: Collection[StepKey] = ()
    lanes_of: str | None = None


class RunDraft:
    """Copies each step when it is first accessed, so that the snapshot is never modified."""

    __slots__ = ("_lanes", "_steps", "effects", "ended", "now", "random", "run", "snapshot", "spec")

    def __init__(self, snapshot: RunSnapshot, now: float, random: Random) -> None:
        self.snapshot, self.spec, self.now, self.random = snapshot, snapshot.spec, now, random
        self.run = RunRow(*get_run_values(snapshot.run))
        self.effects: list[Effect] = []
        self.ended: list[tuple[Step, Collection[str]]] = []  # each ended node, with its selected targets
        self._steps: dict[StepKey, Step] = {}
        self._lanes: dict[str, list[StepKey]] = {}

    def get_step(self, key: StepKey) -> Step:
        if key not in self._steps:
            if key not in self.snapshot.steps:
                raise MissingSteps([key])
            self._steps[key] = Step(*get_step_values(self.snapshot.steps[key]))
        return self._steps[key]

    def get_nodes(self, names: Iterable[str]) -> list[Step]:
        keys = list(map(StepKey, names))
        if missing := [key for key in keys if key not in self.snapshot.steps]:
            raise MissingSteps(missing)
        return list(map(self.get_step, keys))

    def get_lanes(self, node: str) -> list[Step]:
        keys = self._lanes.get(node, self.snapshot.lanes.get(node))
        if keys is None:
            raise MissingSteps(lanes_of=node)
        return list(map(self.get_step, keys))

    def replace_step(self, step: Step) -> None:
        self._steps[step.key] = step

    def replace_lanes(self, node: str, lanes: list[Step]) -> None:
        self._lanes[node] = [lane.key for lane in lanes]
        self._steps.update(zip(self._lanes[node], lanes, strict=True))

    def generate_id(self) -> str:
        """It is formatted like a UUID, because a dispatch id is also the id of a Celery task."""
        digits = self.random.randbytes(16).hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def record_history(self, kind: str, what: str, step: Step | None = None, **details: Any) -> None:
        if step:
            details |= {"node": step.node, "generation": step.generation, "attempt": step.attempt}
        at = details.pop("at", self.now)
        self.effects.append(RecordHistory(HistoryRecord(self.run.id, self.run.flow, kind, what, at, **details)))

    def to_transition(self) -> Transition:
        """Collect the changed steps, and derive the effects that any change of a step's state can have."""
        run, before = self.run, self.snapshot.steps
        changed = {key: step for key, step in self._steps.items() if step != before.get(key)}
        for key, step in changed.items():
            old = before.get(key) or Step(step.run_id, step.node, step.lane, step.flow)
            run.in_progress_step_count += (step.state in IN_PROGRESS) - (old.state in IN_PROGRESS)
            if step.state != StepState.RUNNING:
                self._request_admission(old, step)
        if changed and self.spec.max_active_runs and all(s.state not in IN_FLIGHT for s in (before | changed).values()):
            self.effects += ReleaseRunSlot(), RequestAdmission(run.flow, None, bool(run.backfill_id))
        if self.ended:
            self.effects.append(
                WakeDependants([step.node for step, _ in self.ended] if run.state == "active" else None)
            )
        return Transition(run, changed, self._lanes, self.effects)

    def _request_admission(self, old: Step, new: Step) -> None:
        """For a step that was parked, or that has released a limit's slot, resources or its share of a cap."""
        options = self.snapshot.options[new.node]
        is_capped = bool(self.run.backfill_id) or options.queue in self.snapshot.config.caps
        for text in {old.admission_key, new.admission_key}:
            if text:
                key = decode_admission_key(text)
                self.effects.append(RequestAdmission(new.flow, key.limit, is_capped or bool(key.resources)))
        if is_capped and old.state in IN_FLIGHT:
            self.effects.append(RequestAdmission(new.flow))
