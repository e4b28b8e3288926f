"""A flow's Python functions and types, which exist only in processes that import the flow."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import GenericAlias
from typing import Any, Self

from celeryflow.errors import DefinitionError
from celeryflow.model.compatibility import get_conditional_targets
from celeryflow.model.names import suggest_names
from celeryflow.model.specs import FlowSpec
from celeryflow.periods import Period, Timeline
from celeryflow.values import Codec, DeclaredType, get_signature

type Predicate = Callable[[Any], object]


class NodeFunction:
    """A user's function, with the source and the declared type of each parameter."""

    def __init__(
        self, function: Callable[..., Any], label: str, nodes: Collection[str], default_input_name: str = ""
    ) -> None:
        """`default_input_name` is "item" for a shard and "results" for a merge. `label` begins error messages."""
        self.function = function
        signature = get_signature(function)
        all_parameters = signature.parameters.values()
        parameters = {
            parameter.name: parameter
            for parameter in all_parameters
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        self.takes_context = "ctx" in parameters
        names = [name for name in parameters if name != "ctx"]
        self.input_name = (
            _find_input_parameter(names, default_input_name, nodes, label) if default_input_name and names else None
        )
        self.parents = [name for name in names if name in nodes and name != self.input_name]
        self.defaults = {
            name: parameter.default
            for name, parameter in parameters.items()
            if parameter.default is not parameter.empty
        }
        for name, parameter in parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise DefinitionError(f"{label} takes {name!r} by position only. Remove the '/' from its signature.")
            if name not in ("ctx", self.input_name) and name not in nodes and name not in self.defaults:
                raise DefinitionError(
                    f"{label} has a parameter {name!r}, but the flow has no such node. {suggest_names(name, nodes)} "
                    "A parameter must be named like a node, be named 'ctx', or have a default; "
                    "the run's params are in ctx.params."
                )
        self.parameter_types: dict[str, DeclaredType] = {
            name: parameter.annotation
            for name, parameter in parameters.items()
            if parameter.annotation is not parameter.empty
        }
        self.input_type = self.parameter_types.get(self.input_name or "")
        self.return_type: DeclaredType | None = (
            None if signature.return_annotation is signature.empty else signature.return_annotation
        )

    def collect_inputs(self, elements: Iterator[Any]) -> Iterable[Any]:
        """Return `elements` as the collection that the input parameter declares, or else unconsumed."""
        for member in self.input_type.members if self.input_type else ():
            if member.origin in (tuple, set, frozenset, deque):
                return member.origin(elements)  # type: ignore[no-any-return]
            if member.category == "unresolved" or (member.category == "iterable" and not member.accepts(elements)):
                return list(elements)
        return elements


@dataclass(frozen=True)
class NodeCodecs:
    """The codecs of a node's values. The defaults serve a process that lacks the node's code."""

    result: Codec = field(default_factory=Codec)
    item: Codec = field(default_factory=Codec)
    shard_result: Codec = field(default_factory=Codec)

    @classmethod
    def create(
        cls,
        body: NodeFunction,
        shard: NodeFunction | None,
        merge: NodeFunction | None,
        consumer_types: Sequence[DeclaredType],
    ) -> Self:
        """`consumer_types` are the annotations of the parameters that receive the node's result."""
        if shard is None:
            return cls(Codec(body.return_type, consumer_types))
        item = Codec(_get_element_type(body.return_type), [shard.input_type])
        if merge:
            shard_result = Codec(shard.return_type, [_get_element_type(merge.input_type)])
            return cls(Codec(merge.return_type, consumer_types), item, shard_result)
        list_type = shard.return_type and DeclaredType(GenericAlias(list, shard.return_type))
        return cls(
            Codec(list_type, consumer_types), item, Codec(shard.return_type, map(_get_element_type, consumer_types))
        )


def _get_element_type(declared: DeclaredType | None) -> DeclaredType | None:
    return declared and declared.element_type


def _find_input_parameter(parameters: Sequence[str], default_name: str, nodes: Collection[str], label: str) -> str:
    if default_name in parameters:
        return default_name
    for name in parameters:
        if name not in nodes:
            return name
    raise DefinitionError(
        f"{label} has no parameter for its {default_name}: {parameters[0]!r} is named like a node, "
        f"and so receives that node's result. Add a parameter named {default_name!r}."
    )


@dataclass(frozen=True)
class NodeCode:
    body: NodeFunction
    shard: NodeFunction | None = None
    merge: NodeFunction | None = None
    conditions: Mapping[str, Predicate] = field(default_factory=dict)  # by the edge's target
    autoretry_for: tuple[type[BaseException], ...] = (Exception,)
    get_item_site: Callable[[Any], str | None] | None = None
    codecs: NodeCodecs = field(default_factory=NodeCodecs)

    @cached_property
    def parents(self) -> frozenset[str]:
        return frozenset(name for call in (self.body, self.shard, self.merge) if call for name in call.parents)


@dataclass(frozen=True)
class FlowCode:
    spec: FlowSpec
    nodes: dict[str, NodeCode]
    timeline: Timeline | None = None
    partition_values: Mapping[str, Callable[[Period], Iterable[Any]]] = field(default_factory=dict)
    params_model: type | None = None
    keep: float | None = None

    @cached_property
    def params_codec(self) -> Codec:
        return Codec(DeclaredType(self.params_model) if self.params_model else None)

    def adapt_node(self, node: str, spec: FlowSpec) -> NodeCode:
        """Return the code of `node` for a run of the compatible version `spec`. A when() that was removed is true."""
        code, targets = self.nodes[node], sorted(get_conditional_targets(spec, node))
        return replace(code, conditions={target: code.conditions.get(target, lambda _: True) for target in targets})
