"""The runs that deployments have stranded, and what deploying this process's code would change."""

from collections.abc import Collection, Iterable, Sequence
from copy import replace
from dataclasses import dataclass
from datetime import timedelta

from celeryflow.domain.causes import Cause
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.flow_view import FlowView
from celeryflow.engine.diagnostics.step_causes import explain_stranded
from celeryflow.engine.runs.partitions import select_suffixes
from celeryflow.engine.runs.versions import StrandedRun, iterate_stranded_runs, list_removed_flows
from celeryflow.model.code import FlowCode
from celeryflow.model.history import BEGINNING, to_datetime
from celeryflow.model.specs import FlowSpec

HORIZON = timedelta(days=35)


@dataclass(frozen=True)
class ScheduleChange:
    """It covers the periods up to HORIZON from now. Partitions are those of lists, as in "fund=A"."""

    flow: str
    added_periods: Sequence[str]
    removed_periods: Sequence[str]
    added_partitions: Sequence[str]
    removed_partitions: Sequence[str]


@dataclass(frozen=True)
class DeploymentPreview:
    stranded: Sequence[StrandedRun]
    changes: Sequence[ScheduleChange]


type StrandedGroups = dict[tuple[str, str, str], list[StrandedRun]]  # by flow, node and reason


def find_stranded_runs(engine: Engine, flows: Collection[str]) -> StrandedGroups:
    """Return those of `flows`, and those of the flows that were removed."""
    removed = {name: list[FlowSpec]() for name in list_removed_flows(engine)}
    return group_by_cause(iterate_stranded_runs(engine, {*flows, *removed}, assumed=removed))


def group_stranded_runs(engine: Engine, flows: Collection[str]) -> list[Cause]:
    groups = find_stranded_runs(engine, flows).values()
    return [replace(explain_stranded(*runs[0][1:]), count=len(runs)) for runs in groups]


def group_by_cause(runs: Iterable[StrandedRun]) -> StrandedGroups:
    groups: StrandedGroups = {}
    for run in runs:
        groups.setdefault((run.flow, run.node, run.reason), []).append(run)
    return groups


def preview_deployment(engine: Engine) -> DeploymentPreview:
    """Raise DefinitionError for a change with which a worker would refuse to start."""
    codes = engine.catalog.list_codes()
    stored = {row.name for row in engine.reports.list_flows()}
    changes = [_compare_schedules(engine, code) for code in codes if code.spec.name in stored]
    versions = {code.spec.name: [code.spec] for code in codes}
    versions |= {name: [] for name in list_removed_flows(engine, includes_live=True)}
    return DeploymentPreview(
        list(iterate_stranded_runs(engine, versions, assumed=versions)), list(filter(None, changes))
    )


def _compare_schedules(engine: Engine, code: FlowCode) -> ScheduleChange | None:
    new, old = engine.catalog.preview_view(code), engine.catalog.get_view(code.spec.name)
    if not (old.history and new.history):
        return None
    now = engine.clock.now()
    # Without `since` or a schedule that made them, the periods of the past are not worth listing.
    starts = [start for start, _ in new.history.iterate_differences(old.history) if start > BEGINNING.timestamp()]
    start = min([now, *starts])
    old_keys, new_keys = (_list_period_keys(view, start, now) for view in (old, new))
    old_suffixes, new_suffixes = (dict.fromkeys(select_suffixes(view.deployed_spec, {})) for view in (old, new))
    if old.deployed_spec.has_dynamic_partitions or new.deployed_spec.has_dynamic_partitions:
        old_suffixes = new_suffixes
    differences = (
        [key for key in new_keys if key not in old_keys],
        [key for key in old_keys if key not in new_keys],
        [suffix[1:] for suffix in new_suffixes if suffix not in old_suffixes],
        [suffix[1:] for suffix in old_suffixes if suffix not in new_suffixes],
    )
    return ScheduleChange(code.spec.name, *differences) if any(differences) else None


def _list_period_keys(view: FlowView, start: float, now: float) -> dict[str, None]:
    assert view.timeline
    return dict.fromkeys(
        each.key for each in view.timeline.iterate_periods(to_datetime(start), to_datetime(now) + HORIZON)
    )
