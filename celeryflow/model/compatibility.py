"""Compares two versions of a flow, node by node."""

from celeryflow.model.specs import CONTEXT, FlowSpec, NeedSpec


def find_incompatibility(run: FlowSpec, code: FlowSpec, node: str, *, trusts_removals: bool) -> str | None:
    """Return why version `code` cannot execute `node` in a run of version `run`, or None if it can.

    Newer code that lacks a when(), a need or an ordering has removed it deliberately, which `trusts_removals` accepts.
    Older code merely does not know of it.
    """
    if node not in code.nodes:
        return "lacks its code"
    declared, deployed = run.nodes[node], code.nodes[node]
    if declared.sharded != deployed.sharded:
        return "has it as a split" if deployed.sharded else "does not have it as a split"
    if absent := get_inputs(code, node) - set(deployed.optional_inputs) - run.parents[node]:
        return f"requires the input {min(absent)!r}, which the run lacks"
    may_use_context = declared.inputs is None or (trusts_removals and CONTEXT in (deployed.inputs or ()))
    if unread := get_inputs(run, node) - (code.parents[node] if may_use_context else get_inputs(code, node)):
        return f"does not read its input {min(unread)!r}"
    if trusts_removals:
        return None
    if unknown := get_conditional_targets(run, node) - get_conditional_targets(code, node):
        return f"lacks the when() of its edge to {min(unknown)!r}"
    if CONTEXT in (declared.inputs or ()) and (
        unread := _list_context_inputs(run, node) - _list_context_inputs(code, node)
    ):
        return f"does not declare its {min(unread)}"
    return None


def list_changed_nodes(old: FlowSpec, new: FlowSpec, started: set[str]) -> set[str]:
    """Return the nodes of `new` that are new or have other inputs. One that has `started` may lose a mere ordering."""
    if (old.needs, old.sequential) != (new.needs, new.sequential):
        return set(new.nodes)

    def is_changed(name: str) -> bool:
        before, after = old.nodes[name], new.nodes[name]
        old_edges, new_edges = set(old.incoming[name]), set(new.incoming[name])
        if (before.sharded, before.needs) != (after.sharded, after.needs) or has_other_inputs(old, new, name):
            return True
        if name in started and CONTEXT not in (before.inputs or ()):
            return not new_edges <= old_edges
        return (before.join, old_edges) != (after.join, new_edges)

    return {name for name in new.nodes if name not in old.nodes or is_changed(name)}


def has_other_inputs(old: FlowSpec, new: FlowSpec, node: str) -> bool:
    if old.nodes[node].inputs is None:
        return not get_inputs(new, node) <= old.parents[node] or not get_inputs(old, node) <= new.parents[node]
    return get_inputs(old, node) != get_inputs(new, node)


def get_inputs(spec: FlowSpec, node: str) -> set[str]:
    """Return the parents whose results are parameters. If the spec does not say, any plain edge may be one."""
    if (inputs := spec.nodes[node].inputs) is None:
        return {edge.source for edge in spec.incoming[node] if edge.kind == "plain"}
    return set(inputs) - {CONTEXT}


def get_conditional_targets(spec: FlowSpec, node: str) -> set[str]:
    return {edge.target for edge in spec.outgoing[node] if edge.kind == "when"}


def _list_context_inputs(spec: FlowSpec, node: str) -> set[str]:
    """Describe what the node can read through `ctx`."""
    needs: list[NeedSpec] = [
        need for name, need in spec.all_needs if not name or node in spec.get_with_descendants([name])
    ]
    return {
        *(f"parent {name!r}" for name in spec.parents[node]),
        *(f"need for {need.flow!r}" for need in needs),
        *(f"param {name!r}" for name in spec.param_names),
        *(["need for the previous run"] if spec.sequential else []),
    }
