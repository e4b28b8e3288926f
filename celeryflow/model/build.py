"""Validates a flow declaration and builds its spec and code."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import chain
from typing import Any, Protocol

from celeryflow.errors import DefinitionError, InvalidInput
from celeryflow.model import graph
from celeryflow.model.code import FlowCode, NodeCode, NodeCodecs, NodeFunction, Predicate
from celeryflow.model.declarations import (
    Edge,
    FlowDeclaration,
    FlowOptions,
    NodeDeclaration,
    NodeDefaults,
    NodeOptions,
    SplitOptions,
    get_name,
)
from celeryflow.model.names import check_name, suggest_names
from celeryflow.model.needs import build_need_specs
from celeryflow.model.options import Options
from celeryflow.model.partitions import parse_partition_values
from celeryflow.model.resources import parse_resources
from celeryflow.model.specs import CONTEXT, EdgeSpec, FlowSpec, NodeSpec
from celeryflow.periods import Timeline
from celeryflow.settings import MAX_LANES, MAX_NODES, MAX_PRIORITY
from celeryflow.values import DeclaredType

_TIME_OPTIONS = ("day_starts", "schedule", "covers", "since", "until", "calendar")
type _Calls = tuple[NodeFunction, NodeFunction | None, NodeFunction | None]


class AppDefaults(Protocol):
    """The defaults that a flow inherits from its Celery app."""

    @property
    def timezone(self) -> str: ...

    def get_task_queue(self, task_name: str) -> str: ...


def build_flow(declared: FlowDeclaration, app: AppDefaults) -> FlowCode:
    with _prefix_errors(f"Flow {declared.name!r:.120}"):
        if check_name(declared.name, "a flow") in ("celery", "celeryflow"):
            raise DefinitionError("That name is reserved. Choose another.")
        options = Options(declared.options, FlowOptions.__annotations__)
        timeline = _build_timeline(options, app)
        partitions = _parse_partitions(options)
        nodes, edges, code = _build_graph(declared, app)
        params_model = _get_params_model(options)
        spec = FlowSpec(
            name=declared.name,
            nodes=nodes,
            edges=edges,
            timeline=timeline.to_dict() if timeline else None,
            has_calendar=options.get("calendar") is not None,
            partitions=tuple((name, None if callable(source) else source) for name, source in partitions.items()),
            needs=build_need_specs(options.get_list("needs")),
            sequential=options.get_bool("sequential"),
            catchup=options.get_choice("catchup", "all", "latest"),
            deadline=options.get_seconds("deadline"),
            fail_fast=options.get_bool("fail_fast"),
            max_active_runs=options.get_int("max_active_runs", 1, 1_000_000),
            dispatch=options.get_choice("dispatch", "broker", "local"),
            param_names=_list_field_names(params_model) if params_model else (),
        )
        if spec.sequential and options.get("since") is None:
            raise DefinitionError("sequential=True needs since=, the first period, which has no predecessor.")
        if spec.sequential and spec.catchup == "latest":
            raise DefinitionError('sequential=True runs every period, but catchup="latest" skips some. Remove one.')
        dynamic_partitions = {name: source for name, source in partitions.items() if callable(source)}
        return FlowCode(spec, code, timeline, dynamic_partitions, params_model, options.get_seconds("keep"))


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except (DefinitionError, InvalidInput) as error:
        raise DefinitionError(f"{prefix}: {error}") from None


def _build_timeline(options: Options, app: AppDefaults) -> Timeline | None:
    if options.get("period") is not None:
        time_options = {name: options.get(name) for name in _TIME_OPTIONS}
        return Timeline(options.get("period"), str(options.get("timezone", app.timezone)), **time_options)
    for name in (*_TIME_OPTIONS, "sequential", "partitions", "catchup"):
        if options.get(name):
            raise DefinitionError(f'{name}= needs a period. Add one, such as period="day".')
    return None


def _parse_partitions(options: Options) -> dict[str, Any]:
    declared = options.get("partitions", {})
    if not isinstance(declared, Mapping):
        raise DefinitionError('partitions must map names to values, such as {"fund": ["A", "B"]}.')
    partitions = {
        check_name(name, "a partition"): source if callable(source) else parse_partition_values(name, source)
        for name, source in declared.items()
    }
    for name, source in partitions.items():
        if not source:
            raise DefinitionError(f"Partition {name!r} has no values. Pass a list, or a function of the period.")
    return partitions


def _get_params_model(options: Options) -> type | None:
    model = options.get("params")
    if model is not None and not (isinstance(model, type) and (is_dataclass(model) or hasattr(model, "model_fields"))):
        raise DefinitionError(
            f"params must be a pydantic model or a dataclass; got {model!r:.80}. "
            "Pass values to start() or set_params()."
        )
    return model


def _list_field_names(model: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(model)) if is_dataclass(model) else tuple(model.model_fields)


def _build_graph(
    declared: FlowDeclaration, app: AppDefaults
) -> tuple[dict[str, NodeSpec], tuple[EdgeSpec, ...], dict[str, NodeCode]]:
    nodes = _index_nodes(declared)
    defaults = {name: value for name, value in declared.options.items() if name in NodeDefaults.__annotations__}
    options, calls, specs, incoming = {}, {}, {}, {}
    predicates: dict[EdgeSpec, Predicate] = {}
    for name, node in nodes.items():
        with _prefix_errors(f"Node {name!r}"):
            valid_options = (SplitOptions if node.sharded else NodeOptions).__annotations__
            options[name] = Options(defaults | dict(node.options), valid_options)
            calls[name] = _create_calls(node, nodes)
            get_routed_queue = partial(app.get_task_queue, f"{declared.name}.{name}")
            specs[name] = _build_node_spec(node, options[name], calls[name], get_routed_queue)
            edges = _build_incoming_edges(name, options[name], calls[name], nodes)
        incoming[name] = list(edges)
        predicates |= {edge: predicate for edge, predicate in edges.items() if predicate}

    order = graph.sort_topologically(incoming)
    graph.check_joins(order, incoming, {name: options[name].get("join") for name in order}, predicates)
    conditions: dict[str, dict[str, Predicate]] = {name: {} for name in order}
    for edge, predicate in predicates.items():
        conditions[edge.source][edge.target] = predicate
    consumer_types: dict[str, list[DeclaredType]] = {name: [] for name in order}
    for call in filter(None, chain.from_iterable(calls.values())):
        for parent in call.parameter_types.keys() & call.parents:
            consumer_types[parent].append(call.parameter_types[parent])
    code = {}
    for name in order:
        site = options[name].get("site")
        retried_exceptions = (
            tuple(options[name].get_list("autoretry_for")) if options[name].get("autoretry_for") is not None else None
        )
        code[name] = NodeCode(
            *calls[name],
            conditions[name],
            (Exception,) if retried_exceptions is None else retried_exceptions,
            site if callable(site) else None,
            NodeCodecs.create(*calls[name], consumer_types[name]),
        )
    return {name: specs[name] for name in order}, tuple(edge for name in order for edge in incoming[name]), code


def _index_nodes(declared: FlowDeclaration) -> dict[str, NodeDeclaration]:
    if not declared.nodes:
        raise DefinitionError("It has no nodes. Decorate a function with the flow's @node.")
    if len(declared.nodes) > MAX_NODES:
        raise DefinitionError(
            f"It has {len(declared.nodes):,} nodes; the limit is {MAX_NODES:,}. Use @split for many items of one kind."
        )
    for name, count in Counter(check_name(node.name, "a node") for node in declared.nodes).items():
        if count > 1:
            raise DefinitionError(f"Two nodes are named {name!r}. Rename one, or set its name=.")
        if name == "ctx" or "." in name:
            raise DefinitionError(f"The node name {name!r} is reserved: 'ctx' and dots have other uses. Rename it.")
    return {node.name: node for node in declared.nodes}


def _create_calls(node: NodeDeclaration, nodes: Mapping[str, NodeDeclaration]) -> _Calls:
    if node.sharded and (len(node.shards) != 1 or len(node.merges) > 1):
        raise DefinitionError(f"A split needs exactly one @{node.name}.shard function, and at most one merge.")

    def create_call(functions: list[Callable[..., Any]], role: str, input_name: str) -> NodeFunction | None:
        return NodeFunction(functions[0], f"Its {role}", nodes, input_name) if functions else None

    return (
        NodeFunction(node.function, "It", nodes),
        create_call(node.shards, "shard", "item"),
        create_call(node.merges, "merge", "results"),
    )


def _build_node_spec(
    node: NodeDeclaration, options: Options, calls: _Calls, get_routed_queue: Callable[[], str]
) -> NodeSpec:
    for exception_class in options.get_list("autoretry_for"):
        if not (isinstance(exception_class, type) and issubclass(exception_class, BaseException)):
            raise DefinitionError(f"autoretry_for must list exception classes; got {exception_class!r}.")
    site_by_item = callable(options.get("site"))
    if site_by_item and not node.sharded:
        raise DefinitionError("site can be a function only on a split. Pass the site's name.")
    queue = options.get("queue")
    if queue is None:
        queue = get_routed_queue()
    if not isinstance(queue, str) or not queue.isprintable() or not queue:
        raise DefinitionError(f"queue must be the name of a Celery queue; got {queue!r}.")
    retry_delay = options.get_seconds("retry_delay", allow_zero=True)
    functions = [call for call in calls if call]
    parents = {name for call in functions for name in call.parents}
    required = {name for call in functions for name in call.parents if name not in call.defaults}
    return NodeSpec(
        name=node.name,
        queue=queue,
        join=options.get_choice("join", "all", "any"),
        needs=build_need_specs(options.get_list("needs")),
        sharded=node.sharded,
        parallelism=options.get_int("parallelism", 1, MAX_LANES),
        max_retries=options.get_int("max_retries", 0, 1_000_000) or 0,
        retry_delay=NodeSpec.retry_delay if retry_delay is None else retry_delay,
        time_limit=options.get_seconds("time_limit"),
        priority=options.get_int("priority", -MAX_PRIORITY, MAX_PRIORITY) or 0,
        limit=options.get_name("limit"),
        resources=parse_resources(options.get("resources", {})),
        site=None if site_by_item else options.get_name("site"),
        transactional=options.get_bool("transactional"),
        rerun=options.get_choice("rerun", "auto", "manual"),
        inputs=tuple(sorted(parents | {CONTEXT for call in functions if call.takes_context})),
        optional_inputs=tuple(sorted(parents - required)),
    )


def _build_incoming_edges(
    name: str, options: Options, calls: _Calls, nodes: Mapping[str, NodeDeclaration]
) -> dict[EdgeSpec, Predicate | None]:
    edges: dict[str, Edge] = {}
    for entry in options.get_list("after"):
        edge = entry if isinstance(entry, Edge) else Edge(entry)
        source = get_name(edge.source)
        if source not in nodes:
            raise DefinitionError(
                f"It comes after {source!r}, but the flow has no such node. {suggest_names(source, nodes)}"
            )
        if getattr(edge.source, "declaration", nodes[source]) is not nodes[source]:
            raise DefinitionError(f"It comes after {source!r} of another flow. Use needs=[Needs(flow, node=...)].")
        if edge.kind == "when" and not callable(edge.predicate):
            raise DefinitionError(f"{source}.when() takes a function of the result; got {edge.predicate!r}.")
        existing_edge = edges.setdefault(source, edge)
        if (existing_edge.kind, existing_edge.predicate) != (edge.kind, edge.predicate):
            raise DefinitionError(f"It has two different edges from {source!r}. Keep one, or use {source}.always().")
    for parent in (parent for call in calls if call for parent in call.parents):
        edges.setdefault(parent, Edge(parent))
    return {EdgeSpec(source, name, edge.kind): edge.predicate for source, edge in edges.items()}
