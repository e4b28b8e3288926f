"""Unvalidated declarations. They are validated at first use, when every node and the app's settings are known."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, timedelta
from typing import Any, Literal, Protocol, TypedDict

from celeryflow.durations import Duration
from celeryflow.model.code import Predicate
from celeryflow.model.specs import EdgeKind, Join
from celeryflow.periods import Period, When


class Named(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(frozen=True)
class Needs:
    """A run needs every existing period of `flow` that overlaps its own, after `shift`."""

    flow: Named | str
    shift: str | timedelta | None = None
    span: str | timedelta | None = None
    pick: Literal["all", "first", "last", "newest"] = "all"
    node: Named | str | None = None
    match: str | Mapping[str, Any] | None = None
    _: KW_ONLY
    optional: bool = False
    max_age: Duration | None = None
    state: Literal["succeeded", "ended"] = "succeeded"


@dataclass(frozen=True)
class Edge:
    """An entry of `after=` with a condition, created by a node's when(), failed() or always()."""

    source: Named | str
    kind: EdgeKind = "plain"
    predicate: Predicate | None = None


class NodeDefaults(TypedDict, total=False):
    """Options of a node that a flow can also set for all of its nodes."""

    max_retries: int
    retry_delay: Duration
    autoretry_for: type[BaseException] | Sequence[type[BaseException]]
    time_limit: Duration | None
    queue: str | None
    priority: int
    limit: str | None
    resources: Mapping[str, float | str] | None
    site: str | Callable[[Any], str | None] | None
    transactional: bool
    rerun: Literal["auto", "manual"]


class NodeOptions(NodeDefaults, total=False):
    name: str
    after: Iterable[Named | Edge | str] | Named | Edge
    join: Join
    needs: Sequence[Needs] | Needs


class SplitOptions(NodeOptions, total=False):
    parallelism: int | None


class FlowOptions(NodeDefaults, total=False):
    period: str | None
    timezone: str | None
    day_starts: str | None
    schedule: bool | str | None
    covers: Literal["current", "previous"] | None
    since: When | None
    until: When | None
    calendar: Callable[[date], bool] | None
    catchup: Literal["all", "latest"]
    sequential: bool
    partitions: Mapping[str, Iterable[str | int] | Callable[[Period], Iterable[str | int]]] | None
    needs: Sequence[Needs] | Needs
    params: type | None
    deadline: Duration | None
    fail_fast: bool
    max_active_runs: int | None
    dispatch: Literal["broker", "local"]
    keep: Duration | None


@dataclass
class NodeDeclaration:
    name: str
    function: Callable[..., Any]
    options: Mapping[str, Any]
    sharded: bool = False
    shards: list[Callable[..., Any]] = field(default_factory=list)
    merges: list[Callable[..., Any]] = field(default_factory=list)


@dataclass
class FlowDeclaration:
    name: str
    options: Mapping[str, Any]
    nodes: list[NodeDeclaration] = field(default_factory=list)


def get_name(named: Named | str) -> str:
    name = getattr(named, "name", named)
    return name if isinstance(name, str) else repr(named)
