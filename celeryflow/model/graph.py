"""Validation of a flow's graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from celeryflow.errors import DefinitionError
from celeryflow.model.specs import EdgeSpec, Join


def sort_topologically(incoming: Mapping[str, Sequence[EdgeSpec]]) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(incoming, ()))
    for name, edges in incoming.items():
        sorter.add(name, *(edge.source for edge in edges))
    try:
        return list(sorter.static_order())
    except CycleError as cycle:
        raise DefinitionError(
            f"Its nodes form a cycle: {' -> '.join(cycle.args[1])}. Remove one of these edges; "
            "a parameter named like a node is an edge too."
        ) from None


def check_joins(
    order: Iterable[str],
    incoming: Mapping[str, Sequence[EdgeSpec]],
    joins: Mapping[str, Join | None],
    predicates: Mapping[EdgeSpec, Hashable],
) -> None:
    """Reject a node without an explicit `join` if only some of its incoming edges may be satisfied.

    Each condition is a bit, and each edge has a mask of the conditions that must all be true to satisfy it.
    """
    bit_indexes: dict[Hashable, int] = {}
    node_masks: dict[str, int] = {}

    def get_bit(condition: Hashable) -> int:
        return 1 << bit_indexes.setdefault(condition, len(bit_indexes))

    def get_edge_mask(edge: EdgeSpec) -> int:
        if edge.kind == "always":
            return 0
        edge_bit = 0 if edge.kind == "plain" else get_bit((edge.source, predicates.get(edge)))
        return node_masks[edge.source] | edge_bit

    for name in order:
        edge_masks = {get_edge_mask(edge) for edge in incoming[name]} or {0}
        if len(edge_masks) > 1 and joins[name] is None:
            sources = ", ".join(edge.source for edge in incoming[name][:10])
            raise DefinitionError(
                f"Node {name!r} follows a branch, so some of its edges ({sources}) may be satisfied while others "
                'are not. Set join="any" to run it when at least one is, or join="all" to skip it unless all are.'
            )
        union_mask = common_mask = next(iter(edge_masks))
        for mask in edge_masks:
            union_mask, common_mask = union_mask | mask, common_mask & mask
        if joins[name] != "any":
            node_masks[name] = union_mask
        else:
            node_masks[name] = common_mask if common_mask in edge_masks else common_mask | get_bit(name)
