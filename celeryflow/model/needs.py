"""Validation of the dependencies between flows."""

from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from celeryflow.errors import DefinitionError
from celeryflow.model.declarations import Needs, get_name
from celeryflow.model.names import check_name, suggest_names
from celeryflow.model.options import Options
from celeryflow.model.specs import FlowSpec, NeedSpec
from celeryflow.periods import Match, Window

type _Vertex = tuple[str, str]  # flow name, node name


def build_need_specs(declared: Iterable[object]) -> tuple[NeedSpec, ...]:
    return tuple(map(_build_need_spec, declared))


def _build_need_spec(need: object) -> NeedSpec:
    if not isinstance(need, Needs):
        raise DefinitionError(f"needs= takes a list such as [Needs('ledger')]; got {need!r:.80} in it.")
    options = Options(vars(need), vars(need))
    window = Window(need.shift, need.span)
    pick = options.get_choice("pick", "all", "first", "last", "newest")
    if need.max_age is not None and pick != "newest":
        raise DefinitionError('max_age requires pick="newest". Set that, or use span= to extend the window.')
    if pick == "newest" and (need.span or need.state != "succeeded"):
        raise DefinitionError('pick="newest" takes a succeeded run of any age. Remove span= and state=; use max_age=.')
    return NeedSpec(
        flow=check_name(get_name(need.flow), "a flow"),
        shift=window.shift,
        span=window.span,
        pick=pick,
        node=None if need.node is None else get_name(need.node),
        match=Match.parse(need.match).to_dict(),
        optional=options.get_bool("optional"),
        max_age=options.get_seconds("max_age"),
        state=options.get_choice("state", "succeeded", "ended"),
    )


def check_need(own: FlowSpec, need: NeedSpec, upstream: FlowSpec) -> None:
    """Reject a need that `upstream` can never satisfy."""
    prefix = f"Flow {own.name!r} needs {need.flow!r}"
    if need.node is not None and need.node not in upstream.nodes:
        raise DefinitionError(f"{prefix}, which has no node {need.node!r}. {suggest_names(need.node, upstream.nodes)}")
    if (need.shift or need.span) and not (own.timeline and upstream.timeline):
        raise DefinitionError(f"{prefix} with a shift or span, which requires a period on both flows. Remove it.")
    match = Match.from_dict(need.match)
    try:
        match.check(own.partition_names, upstream.partition_names)
    except DefinitionError as error:
        raise DefinitionError(f"{prefix}: {error}") from None
    matched = match.get_required_values(dict.fromkeys(own.partition_names, ""), upstream.partition_names)
    for name, values in upstream.partitions:
        if need.pick == "newest" and values is None and name not in matched:
            raise DefinitionError(
                f'{prefix} with pick="newest", but the values of its partition {name!r} change from period to period. '
                "Match that partition to one of this flow's."
            )


def check_no_cycle(flows: Iterable[FlowSpec], get_spec: Callable[[str], FlowSpec]) -> None:
    """Reject a dependency cycle between nodes within one period."""
    sorter: TopologicalSorter[_Vertex] = TopologicalSorter()
    unvisited = list(flows)
    seen = {flow.name for flow in unvisited}
    while unvisited:
        flow = unvisited.pop()
        for vertex, predecessor in _iterate_dependencies(flow, get_spec):
            sorter.add(vertex, predecessor)
            if predecessor[0] not in seen:
                seen.add(predecessor[0])
                unvisited.append(get_spec(predecessor[0]))
    try:
        sorter.prepare()
    except CycleError as cycle:
        path = " -> ".join(dict.fromkeys(flow for flow, _ in cycle.args[1]))
        raise DefinitionError(
            f"These flows need one another within one period, a cycle that can never start: {path} -> "
            f'{cycle.args[1][0][0]}. Give one need shift="previous", or narrow it with node=.'
        ) from None


def _iterate_dependencies(flow: FlowSpec, get_spec: Callable[[str], FlowSpec]) -> Iterator[tuple[_Vertex, _Vertex]]:
    start, end = (flow.name, "<start>"), (flow.name, "<end>")
    for name in flow.nodes:
        yield (flow.name, name), start
        yield end, (flow.name, name)
    for edge in flow.edges:
        yield (flow.name, edge.target), (flow.name, edge.source)
    for node, need in flow.all_needs:
        upstream = get_spec(need.flow)
        is_period_based = flow.timeline and upstream.timeline and need.pick != "newest"
        # With different periods, "first" and "last" select one upstream run, which may be outside the cycle.
        includes_own_period = need.pick == "all" or flow.timeline == upstream.timeline
        is_other_partition = flow is upstream and need.match != Match.parse(None).to_dict()
        if (
            is_period_based
            and includes_own_period
            and not is_other_partition
            and Window(need.shift, need.span).may_overlap_own_period
        ):
            yield (flow.name, node) if node else start, (need.flow, need.node or "<end>")
