"""Durable, period-aware workflows inside your own Celery app."""

from celeryflow.errors import (
    CeleryFlowError,
    ConfigurationError,
    DefinitionError,
    Fail,
    InvalidInput,
    InvalidState,
    NotFound,
    RunConflict,
    SchemaMismatch,
    Skip,
    Unavailable,
    UnstorableValue,
    WaitTimeout,
)
from celeryflow.states import EdgeState, NodeState, RunState

# These are lazy so that `celeryflow.files` and `celeryflow --help` do not import Celery.
lazy from celeryflow.api.backfill import Backfill
lazy from celeryflow.api.context import Context
lazy from celeryflow.api.flow import Flow
lazy from celeryflow.api.flows import CeleryFlow, Event
lazy from celeryflow.api.node import Node, Split
lazy from celeryflow.api.run import Run
lazy from celeryflow.api.search import RunSearch
lazy from celeryflow.api.status import HistoryEntry, NodeStatus, Shards, ShardStatus
lazy from celeryflow.domain.causes import Cause, Why
lazy from celeryflow.domain.placement import Offer, best_fit, least_loaded
lazy from celeryflow.engine.diagnostics.plan import PlannedRun
lazy from celeryflow.engine.diagnostics.status import LimitStatus, QueueStatus, SiteStatus, WorkerStatus
lazy from celeryflow.model.declarations import Needs
lazy from celeryflow.periods import Period

__all__ = [
    "Backfill",
    "Cause",
    "CeleryFlow",
    "CeleryFlowError",
    "ConfigurationError",
    "Context",
    "DefinitionError",
    "EdgeState",
    "Event",
    "Fail",
    "Flow",
    "HistoryEntry",
    "InvalidInput",
    "InvalidState",
    "LimitStatus",
    "Needs",
    "Node",
    "NodeState",
    "NodeStatus",
    "NotFound",
    "Offer",
    "Period",
    "PlannedRun",
    "QueueStatus",
    "Run",
    "RunConflict",
    "RunSearch",
    "RunState",
    "SchemaMismatch",
    "ShardStatus",
    "Shards",
    "SiteStatus",
    "Skip",
    "Split",
    "Unavailable",
    "UnstorableValue",
    "WaitTimeout",
    "Why",
    "WorkerStatus",
    "best_fit",
    "least_loaded",
]
