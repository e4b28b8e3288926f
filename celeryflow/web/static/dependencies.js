// The dependency graph of the flows.
import { RequestStatus, usePolling } from "./api.js";
import { Graph } from "./graph.js";
import { buildFlowUrl, Card, EmptyState, formatDuration, Heading, html, Table } from "./ui.js";

function buildGraphNode({ name, counts, timeline, paused_by, duration: runDuration }) {
  const state = ["failed", "stale", "waiting", "running"].find((candidate) => counts[candidate]);
  const statusText = paused_by ? "paused" : state && `${counts[state]} ${state}`;
  const note = [timeline?.period ?? "on demand", statusText].filter(Boolean).join(" · ");
  return { name, note, state: state ?? (runDuration ? "succeeded" : "pending") };
}

const describeNeed = (need) =>
  [
    need.node && `node ${need.node}`,
    need.shift && `shift ${need.shift}`,
    need.span && `span ${need.span}`,
    need.pick !== "all" && need.pick,
    need.max_age && `within ${formatDuration(need.max_age)}`,
    need.state !== "succeeded" && need.state,
    need.optional && "optional",
  ]
    .filter(Boolean)
    .join(", ");

export function Dependencies() {
  const request = usePolling("/-/dependencies", 5);
  const { flows, needs } = request.data ?? {};
  const isKnownFlow = (need) => flows.some((flow) => flow.name === need.flow);
  const renderFlowLink = (name) => html`<a href=${buildFlowUrl(name)}>${name}</a>`;
  return html`<${Heading} title="Flows" /><${RequestStatus} ...${request} />
    ${flows && html`<${Card} title="Graph" tools=${html`<span class="cf-muted">An arrow leads from a flow to one that needs it</span>`}>
      ${flows.length
          ? html`<${Graph} nodes=${flows.map(buildGraphNode)} minNodeWidth=${176} onSelect=${(name) => location.assign(buildFlowUrl(name))}
        edges=${needs.filter(isKnownFlow).map((need) => [need.flow, need.needed_by, describeNeed(need)])} />`
          : html`<${EmptyState}>There are no flows.<//>`}
    <//>
    <${Card} title="Needs">
      ${needs.length
          ? html`<${Table} headers=${["Flow", "Needs", "Which runs"]}>${needs.map((need) => html`<tr>
        <td>${renderFlowLink(need.needed_by)}${need.needed_by_node && `, node ${need.needed_by_node}`}</td><td>${renderFlowLink(need.flow)}</td>
        <td>${describeNeed(need) || "all that overlap its period"}</td></tr>`)}<//>`
          : html`<${EmptyState}>No flow needs another. Declare it with <code>needs=[Needs("other")]</code>.<//>`}
    <//>`}`;
}
