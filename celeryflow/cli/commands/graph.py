"""The command graph."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import click

from celeryflow.cli.arguments import RunSelector, pass_selector
from celeryflow.cli.common import json_option
from celeryflow.cli.json_output import print_json
from celeryflow.model.specs import EdgeSpec, FlowSpec

_FILL_COLORS = {
    "succeeded": "#c8ecd0",
    "failed": "#f9c6c2",
    "upstream_failed": "#fde3cf",
    "running": "#c7dbfe",
    "queued": "#e3ecfd",
    "waiting": "#fdeab9",
    "retrying": "#fdeab9",
    "skipped": "#e8e8e8",
    "cancelled": "#d4d4d4",
    "pending": "#ffffff",
}


@click.command("graph")
@click.option("--format", "notation", type=click.Choice(["mermaid", "dot"]), default="mermaid", show_default=True)
@json_option
@pass_selector("[KEY]")
def show_graph(selector: RunSelector, notation: str, as_json: bool) -> None:
    """Print a flow's graph as Mermaid or DOT. With KEY, print that run's, with the states of its nodes and edges."""
    states: dict[str, str] = {}
    edges: Mapping[tuple[str, str], str] = {}
    if selector.key_or_time is None:
        spec = selector.engine.catalog.get_view(selector.flow_name).spec
    else:
        spec, edges = selector.spec, selector.run.edges
        states = {name: str(status.state) for name, status in selector.run.nodes.items()}
    if as_json:
        nodes = [{"name": name, "state": states.get(name)} for name in spec.nodes]
        edge_rows = [asdict(edge) | {"state": edges.get((edge.source, edge.target))} for edge in spec.edges]
        print_json({"nodes": nodes, "edges": edge_rows})
    else:
        click.echo("\n".join((_render_mermaid if notation == "mermaid" else _render_dot)(spec, states, edges)))


def _render_mermaid(spec: FlowSpec, states: Mapping[str, str], edges: Mapping[tuple[str, str], str]) -> Iterator[str]:
    """Nodes are numbered, since a name such as `end` is a keyword."""
    ids = {name: f"n{index}" for index, name in enumerate(spec.nodes)}
    yield "flowchart LR"
    for name, node in spec.nodes.items():
        label = name.replace("__", "#95;#95;")  # which would be read as bold
        label = f'["{label}<br>{states[name]}"]' if states else f'["{label}"]'
        yield f"    {ids[name]}{f'[{label}]' if node.sharded else label}{f':::{states[name]}' if states else ''}"
    for edge in spec.edges:
        arrow, label = "-->" if edge.kind == "plain" else "-.->", _format_edge_label(edge, edges)
        yield f"    {ids[edge.source]} {arrow}{label and f'|{label}|'} {ids[edge.target]}"
    for state in dict.fromkeys(states.values()):
        yield f"    classDef {state} fill:{_FILL_COLORS[state]},color:#000"


def _render_dot(spec: FlowSpec, states: Mapping[str, str], edges: Mapping[tuple[str, str], str]) -> Iterator[str]:
    yield f"digraph {_quote_string(spec.name)} {{"
    yield '    rankdir=LR; node [shape=box, style="rounded,filled", fillcolor=white];'
    for name, node in spec.nodes.items():
        attributes = ["peripheries=2"] if node.sharded else []
        if states:
            attributes += [
                "label=" + _quote_string(f"{name}\n{states[name]}"),
                f'fillcolor="{_FILL_COLORS[states[name]]}"',
            ]
        yield f"    {_quote_string(name)}{_format_attributes(attributes)};"
    for edge in spec.edges:
        attributes = [] if edge.kind == "plain" else ["style=dashed"]
        attributes += [f"label={_quote_string(label)}"] if (label := _format_edge_label(edge, edges)) else []
        yield f"    {_quote_string(edge.source)} -> {_quote_string(edge.target)}{_format_attributes(attributes)};"
    yield "}"


def _format_edge_label(edge: EdgeSpec, edges: Mapping[tuple[str, str], str]) -> str:
    state = edges.get((edge.source, edge.target), "unchecked")
    return ": ".join(word for word in (edge.kind, state) if word not in ("plain", "unchecked"))


def _format_attributes(attributes: list[str]) -> str:
    return f" [{', '.join(attributes)}]" if attributes else ""


def _quote_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
