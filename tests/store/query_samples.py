"""Collects the SQL of every query method in the store, by calling it with samples for its parameters' annotations."""

import inspect
from annotationlib import Format
from dataclasses import astuple
from itertools import product
from types import SimpleNamespace

from celeryflow.domain.completion import ShardUpdate
from celeryflow.domain.conditions import Need, NewestRun
from celeryflow.domain.config import WorkerProfile
from celeryflow.domain.constraints import Grant, KeyRange
from celeryflow.domain.reports import FlowRow
from celeryflow.domain.search import BulkAction, RunFilter, RunPosition
from celeryflow.domain.state import HistoryRecord, RunRow, Shard, StartArguments, Step, StepId, StepState
from celeryflow.store.compiler import compile_query
from celeryflow.store.constraints import ParkedStep
from celeryflow.store.outbox import NewOutboxEntry, OutboxEntry
from celeryflow.store.runs import NewRunRow
from celeryflow.store.statement import Queries
from celeryflow.store.steps import ClaimRow, SlotRequirement
from celeryflow.store.transaction import Store

NAME, ID, TIME = "a", 7, 1_000.0
_RUN = RunRow(ID, NAME, NAME, NAME, TIME, "", None, TIME)
_STEP = Step(ID, NAME, 1, NAME, token=NAME, worker=NAME, host_dispatch_id=NAME, lease_expires_at=TIME)
_SHARD, _KEYS = Shard(ID, 1, 0, 0), KeyRange("a", "b")
_NEED = Need(NAME, NAME, id=ID, run_id=ID)
# A single row, a few rows and a large batch each compile to different SQL.
_BATCH_SIZES = (1, 2, 10)

_SAMPLES_BY_ANNOTATION = {
    "int": [ID],
    "float": [TIME],
    "str": [NAME],
    "bool": [False, True],
    "object": [{}],
    "Sequence[float]": [(0, TIME, ID)],
    "Mapping[int, str]": [{ID: NAME}, {ID: NAME, ID + 1: "b"}],
    "tuple[float, int]": [(TIME, ID)],
    "BulkAction": list(BulkAction),
    "Dependency": [_NEED],
    "FlowRow": [FlowRow(NAME, NAME, NAME, TIME, TIME, NAME, 1)],
    "FlowSpec": [SimpleNamespace(name=NAME, digest=NAME, text="{}", key_format=[NAME])],
    "Grant": [Grant(NAME)],
    "KeyRange": [_KEYS],
    "NewestRun": [NewestRun(NAME, "", id=ID, start=0.0, end=TIME, suffix="")],
    "OutboxEntry": [OutboxEntry(ID, NAME, NAME, "", 1)],
    "ParkedStep": [ParkedStep(0, TIME, ID, NAME, 0, NAME, NAME, TIME)],
    "Period": [SimpleNamespace(key=NAME, start=SimpleNamespace(timestamp=lambda: TIME))],
    "RunFilter": [RunFilter((NAME,), state="failed")],  # test_search_plans.py covers the other filters
    "RunPosition": [RunPosition(TIME, ID)],
    "RunRow": [_RUN],
    "Shard": [_SHARD],
    "ShardUpdate": [ShardUpdate(_SHARD, StepState.FAILED)],
    "SlotRequirement": [SlotRequirement(_KEYS, None), SlotRequirement(_KEYS, 1)],
    "StartArguments": [StartArguments()],
    "Step": [_STEP],
    "StepId": [_STEP.id],
    "WorkerProfile": [WorkerProfile([NAME], 1)],
}
# Each takes an index, so that the elements of a batch have distinct primary keys.
_ELEMENT_FACTORIES = {
    "int": lambda index: ID + index,
    "str": lambda index: NAME * (index + 1),
    "str | None": lambda index: NAME * (index + 1),
    "ClaimRow": lambda index: ClaimRow(ID + index, NAME, 0, NAME, NAME, NAME, NAME, None),
    "HistoryRecord": lambda index: HistoryRecord(ID + index, NAME, NAME, NAME, TIME),
    "NewOutboxEntry": lambda index: NewOutboxEntry(ID + index, NAME, NAME, "", TIME),
    "NewRunRow": lambda index: NewRunRow(f"new-{index}", TIME, "", None, None, None),
    "NewShard": lambda index: (ID + index, "", "0"),
    "RunRow": lambda index: RunRow(ID + index, NAME, NAME, NAME, TIME, "", None, TIME),
    "Sequence[object]": lambda index: (*astuple(Step(ID + index, NAME, 0, NAME)), TIME, None),
    "StepId": lambda index: StepId(ID + index, NAME),
    "tuple[RunRow, Step]": lambda index: (RunRow(ID + index, NAME, NAME, NAME, TIME, "", None, TIME), _STEP),
    "tuple[int, Condition]": lambda index: (ID + index, _NEED),
    "tuple[int, float]": lambda index: (ID + index, TIME),
    "tuple[int, int, str | None]": lambda index: (index, 1, None),
    "tuple[int, str, str, str]": lambda index: (ID + index, NAME, NAME, "satisfied"),
    "tuple[int | None, int, str]": lambda index: (index, 1, NAME),
    "tuple[str, int]": lambda index: (f"new-{index}", 0),
    "tuple[str, str]": lambda index: (f"new-{index}", NAME),
    "tuple[str, str, str | None]": lambda index: (NAME, str(index), None),
}
_RUN_STATES = ["succeeded", "failed", "running", "waiting", "stale"]


class _UnexecutedStatement(list):
    first = True  # so that a method that checks for rows before it writes produces both statements
    rows = ()


class StatementRecorder:
    """An executor that compiles each query and does not run it."""

    def __init__(self, is_sqlite):
        self.is_sqlite, self.params_by_segments = is_sqlite, {}

    def add(self, query, make_row, *, writes):
        segments, params = compile_query(query, is_sqlite=self.is_sqlite)
        self.params_by_segments[segments] = params
        return _UnexecutedStatement()


def list_samples(name, annotation):
    if annotation.endswith(" | None"):
        return [None, *list_samples(name, annotation.removesuffix(" | None"))]
    if name == "chunk_id":
        return [-ID]  # it is inserted, so no row may have it
    if name == "state":
        return _RUN_STATES
    if annotation in _SAMPLES_BY_ANNOTATION:
        return _SAMPLES_BY_ANNOTATION[annotation]
    element = annotation.partition("[")[2].removesuffix("]")
    assert element in _ELEMENT_FACTORIES, f"Add a sample for the parameter {name}: {annotation} to {__name__}."
    return [[_ELEMENT_FACTORIES[element](index) for index in range(size)] for size in _BATCH_SIZES]


def collect_statements(*, is_sqlite):
    """Map the name of each query method to the segments and params of each distinct statement that it produces."""
    statements = {}
    for group in vars(Store):
        if not isinstance(getattr(Store, group, None), Queries):
            continue
        queries_class = type(getattr(Store, group))
        for name, method in inspect.getmembers(queries_class, inspect.isfunction):
            if name.startswith("_"):
                continue
            _, *parameters = inspect.signature(method, annotation_format=Format.STRING).parameters.values()
            samples = {each.name: list_samples(each.name, each.annotation) for each in parameters}
            recorder = StatementRecorder(is_sqlite)
            for arguments in product(*samples.values()):
                method(queries_class(recorder), **dict(zip(samples, arguments, strict=True)))
            statements[f"{group}.{name}"] = list(recorder.params_by_segments.items())
    return statements
