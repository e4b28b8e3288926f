"""A flow as plain data. It is stored with its runs, so any process can advance a run without its code."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, is_dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal, Self

from celeryflow.errors import NotFound
from celeryflow.model.names import suggest_names
from celeryflow.model.resources import Amounts
from celeryflow.periods import Timeline

CONTEXT = "ctx"

type EdgeKind = Literal["plain", "when", "failed", "always"]
type Join = Literal["all", "any"]


@dataclass(frozen=True)
class EdgeSpec:
    source: str
    target: str
    kind: EdgeKind = "plain"


@dataclass(frozen=True)
class NeedSpec:
    flow: str
    shift: str | None = None
    span: str | None = None
    pick: str = "all"
    node: str | None = None
    match: Any = None
    optional: bool = False
    max_age: float | None = None
    state: str = "succeeded"


@dataclass(frozen=True)
class NodeSpec:
    name: str
    queue: str
    join: Join = "all"
    needs: tuple[NeedSpec, ...] = ()
    sharded: bool = False
    parallelism: int | None = None
    max_retries: int = 0
    retry_delay: float = 1.0
    time_limit: float | None = None
    priority: int = 0
    limit: str | None = None
    resources: Amounts = ()
    site: str | None = None
    transactional: bool = False
    rerun: str = "auto"
    inputs: tuple[str, ...] | None = None  # the parents that are parameters, and CONTEXT; None if stored by 0.1.0
    optional_inputs: tuple[str, ...] = ()  # those that have a default


@dataclass(frozen=True)
class FlowSpec:
    name: str
    nodes: Mapping[str, NodeSpec]  # parents before children
    edges: tuple[EdgeSpec, ...]
    timeline: Mapping[str, Any] | None = None
    has_calendar: bool = False
    partitions: tuple[tuple[str, tuple[Any, ...] | None], ...] = ()  # None: the values depend on the period
    needs: tuple[NeedSpec, ...] = ()
    sequential: bool = False
    catchup: str = "all"
    deadline: float | None = None
    fail_fast: bool = False
    max_active_runs: int | None = None
    dispatch: str = "broker"
    param_names: tuple[str, ...] = ()  # the fields of its `params` model

    def check_node_name(self, name: str, key: str | None = None, error: type[Exception] = NotFound) -> str:
        """Return `name`, or raise `error` if there is no such node. `key` names the run in the message."""
        if name not in self.nodes:
            owner = f"Flow {self.name!r}" if key is None else f"Run {self.name}/{key}"
            raise error(f"{owner} has no node {name!r}. {suggest_names(name, self.nodes)}")
        return name

    @cached_property
    def outgoing(self) -> dict[str, list[EdgeSpec]]:
        return self._group_edges("source")

    @cached_property
    def incoming(self) -> dict[str, list[EdgeSpec]]:
        return self._group_edges("target")

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return {name: [edge.target for edge in edges] for name, edges in self.outgoing.items()}

    @cached_property
    def parents(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(edge.source for edge in edges) for name, edges in self.incoming.items()}

    @cached_property
    def roots(self) -> list[str]:
        return [name for name, edges in self.incoming.items() if not edges]

    @cached_property
    def end_nodes(self) -> list[str]:
        return [name for name, children in self.children.items() if not children]

    @cached_property
    def failure_handlers(self) -> set[str]:
        """The targets of failed() and always() edges, and their descendants."""
        return self.get_with_descendants(edge.target for edge in self.edges if edge.kind in ("failed", "always"))

    @cached_property
    def all_needs(self) -> list[tuple[str, NeedSpec]]:
        """Pairs of a node name and a need. The name is empty for a need of the whole flow."""
        node_needs = [(node.name, need) for node in self.nodes.values() for need in node.needs]
        return [("", need) for need in self.needs] + node_needs

    @cached_property
    def limits(self) -> set[str]:
        return {node.limit for node in self.nodes.values() if node.limit}

    @property
    def partition_names(self) -> list[str]:
        return [name for name, _ in self.partitions]

    @property
    def has_dynamic_partitions(self) -> bool:
        return any(values is None for _, values in self.partitions)

    @cached_property
    def key_format(self) -> tuple[str, list[str]]:
        """The options that determine the meaning of keys: the timeline's identity, and the partitions' names."""
        return self.build_timeline().identity if self.timeline else "", self.partition_names

    def build_timeline(self, calendar: Callable[[date], bool] | None = None) -> Timeline:
        """Return the timeline as this version declares it, without the flow's history."""
        assert self.timeline
        return Timeline.from_dict(self.timeline, calendar if self.has_calendar else None)

    def get_with_descendants(self, names: Iterable[str]) -> set[str]:
        """Return `names` and all of their descendants."""
        visited = set(names)
        unvisited = list(visited)
        while unvisited:
            new_children = set(self.children[unvisited.pop()]) - visited
            visited |= new_children
            unvisited += new_children
        return visited

    @cached_property
    def text(self) -> str:
        return json.dumps(self, default=_get_declared_fields, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(self.text.encode(), digest_size=12).hexdigest()

    @classmethod
    def from_text(cls, text: str) -> Self:
        data = json.loads(text)
        for node in data["nodes"].values():
            node["needs"] = tuple(NeedSpec(**need) for need in node["needs"])
            node["resources"] = tuple(map(tuple, node["resources"]))
            node |= {name: tuple(node[name]) for name in ("inputs", "optional_inputs") if node.get(name) is not None}
        data["nodes"] = {name: NodeSpec(**node) for name, node in data["nodes"].items()}
        data["edges"] = tuple(EdgeSpec(**edge) for edge in data["edges"])
        data["needs"] = tuple(NeedSpec(**need) for need in data["needs"])
        data["partitions"] = tuple((name, values and tuple(values)) for name, values in data["partitions"])
        data["param_names"] = tuple(data.get("param_names", ()))
        spec = cls(**data)
        vars(spec)["text"] = text  # encoding it again would add the fields of later releases, and change its digest
        return spec

    def _group_edges(self, attribute: str) -> dict[str, list[EdgeSpec]]:
        edges: dict[str, list[EdgeSpec]] = {name: [] for name in self.nodes}
        for edge in self.edges:
            edges[getattr(edge, attribute)].append(edge)
        return edges


def _get_declared_fields(spec: object) -> dict[str, Any]:
    assert is_dataclass(spec)
    return {name: getattr(spec, name) for name in spec.__dataclass_fields__}
