// A run: the causes that block it, its graph, one node in detail, and its timeline.
import {
  buildAcceptAction, buildCancelAction, buildNotifyAction, buildRerunAction, buildRetryAction, buildStartAction,
  buildUpgradeAction,
} from "./actions.js";
import { buildFlowPath, pickParams, QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Cause } from "./causes.js";
import { Action } from "./dialogs.js";
import { Graph } from "./graph.js";
import { computeDepths } from "./layout.js";
import { Node, NODE_PARAMS, Value } from "./node.js";
import { Timeline } from "./timeline.js";
import {
  Breadcrumbs, Card, EmptyState, formatCount, formatDateTime, formatDuration, formatLabel, formatNumber, Heading, html,
  pageConfig, PropertyList, RelativeTime, RunLink, State, STATE_ICONS, Table, useEffect, useRef,
} from "./ui.js";

const ITEMS_PER_PAGE = 20;
const RELATED_RUNS_PER_PAGE = 60;
const OFFSET_PARAMS = ["causes_offset", "actions_offset", "needs_offset", "needed_by_offset"];
const DEFAULT_SELECTION_ORDER = ["failed", "retrying", "running", "waiting", "queued"];

export function Run() {
  const { flow, key } = pageConfig;
  const [query] = useQueryParams();
  const request = usePolling(buildFlowPath(flow, "/run", { key, ...pickParams(query, OFFSET_PARAMS) }), 1);
  const run = request.data;
  const badges =
    run &&
    html`<${State} state=${run.state} />${run.stale && html`<${State} state="stale" />`}
    ${run.late && html`<${State} state="failed">missed its deadline<//>`}`;
  return html`<${Breadcrumbs} flow=${flow} />
    <${Heading} title=${run?.key ?? key} badges=${badges}>${(run?.local || run?.removed) && !run.pruned && html`<${Actions} ...${{ run }} />`}<//>
    ${!run && request.error?.status === 404 ? html`<${MissingRun} flow=${flow} runKey=${key} />` : html`<${RequestStatus} ...${request} />`}
    ${run && html`<${RunDetails} run=${run} />`}`;
}

function MissingRun({ flow, runKey }) {
  const { data, error } = usePolling(buildFlowPath(flow, "/form"), 60);
  if (!data) return html`<${RequestStatus} error=${error} />`;
  const action = buildStartAction(flow, runKey);
  return html`<${Card} title="No such run" tools=${html`<${Action} primary action=${action} /><${Action} action=${buildNotifyAction(flow, runKey)} />`}>
    <${EmptyState}>${flow}/${runKey} has not been created. This page shows it as soon as it is.<//>
  <//>`;
}

function Actions({ run: { flow, key, state, stale, nodes, awaited, outdated, removed } }) {
  const isActive = ["running", "waiting"].includes(state);
  if (removed) return isActive && html`<${Action} action=${buildCancelAction(flow, key)} />`;
  return html`${nodes.some((node) => ["failed", "cancelled"].includes(node.state)) && html`<${Action} primary action=${buildRetryAction(flow, key)} />`}
    ${isActive && html`<${Action} action=${buildNotifyAction(flow, key, awaited)} />`}
    ${isActive && outdated && html`<${Action} action=${buildUpgradeAction(flow, key)} />`}
    <${Action} action=${buildRerunAction(flow, key)} />
    ${stale && html`<${Action} action=${buildAcceptAction(flow, key)} />`}
    ${isActive && html`<${Action} action=${buildCancelAction(flow, key)} />`}`;
}

const findFirstInState = (nodes, state) => nodes.find((node) => node.state === state);

function RunDetails({ run }) {
  const [query, updateQuery] = useQueryParams();
  const { nodes, now, why } = run;
  const defaultSelection = useRef(
    (DEFAULT_SELECTION_ORDER.map((state) => findFirstInState(nodes, state)).find(Boolean) ?? nodes.at(-1))?.name,
  );
  const selected = nodes.some((node) => node.name === query.node) ? query.node : defaultSelection.current;
  const selectNode = (node) =>
    updateQuery({ ...Object.fromEntries(NODE_PARAMS.map((name) => [name, null])), node }, "replaceState");
  const displayedNode = useRef(selected);
  useEffect(() => {
    if (displayedNode.current !== selected) document.querySelector("#cf-node > header")?.scrollIntoView({ block: "nearest" });
    displayedNode.current = selected;
  }, [selected]);
  const stateCounts = Object.keys(STATE_ICONS).map((state) => [
    state,
    nodes.filter((node) => node.state === state).length,
  ]);
  const stateButtons = stateCounts.map(
    ([state, nodeCount]) =>
      nodeCount > 0 &&
      html`<button class="cf-plain" title="Select the first"
    onClick=${() => selectNode(findFirstInState(nodes, state).name)}><${State} state=${state}>${formatNumber(nodeCount)} ${formatLabel(state)}<//></button>`,
  );
  const edges = run.edges.map(([source, target, kind, state]) => [
    source,
    target,
    kind === "plain" ? "" : kind,
    state ?? undefined,
  ]);
  const names = nodes.map((node) => node.name);
  const isWide = nodes.length > 60 || Math.max(...computeDepths(names, edges).values()) > 3;
  const graph = html`<${Card} title="Graph" tools=${stateButtons}>
    <${Graph} nodes=${nodes.map((node) => buildGraphNode(node, now))} edges=${edges} selected=${selected} onSelect=${selectNode} minNodeWidth=${156} />
    ${edges.length > 0 && html`<footer><div class="cf-legend">Edges:
      ${["unchecked", "satisfied", "unsatisfied", "blocked"].map((state) => html`<span>
        <svg width="26" height="8" aria-hidden="true"><path class="cf-edge is-${state}" d="M0,4h26" /></svg>${state}</span>`)}
    </div></footer>`}
  <//>`;
  return html`<${PropertyList} properties=${{
    Period:
      run.period &&
      `${run.period.start.slice(0, 16).replace("T", " ")} to ${run.period.end.replace("T", " ").replace(/:00(?=[+-])/, " ")}`,
    Created: html`<${RelativeTime} at=${run.created_at} now=${now} />`,
    Ended:
      run.ended_at &&
      html`<${RelativeTime} at=${run.ended_at} now=${now} />, after ${formatDuration(run.ended_at - run.created_at)}`,
    Deadline: run.deadline && html`<${RelativeTime} at=${run.deadline} now=${now} />`,
    Generation: run.generation > 1 && run.generation,
  }} />
    ${run.pruned && html`<p class="cf-banner is-pending">This run was pruned: only its state is kept.</p>`}
    ${why.total > 0 && html`<${Card} title="Why" tools=${html`${why.through > 0 && `behind ${formatCount(why.through, "unfinished run")}`}
      <${QueryPager} param="causes_offset" total=${why.total} pageSize=${ITEMS_PER_PAGE} noun="causes" />`}>
      <ul class="cf-causes">${why.causes.map((cause) => html`<${Cause} cause=${cause} />`)}</ul>
    <//>`}
    ${isWide && graph}
    <div class="cf-columns">
      <div>
        ${!isWide && graph}
        <${Timeline} run=${run} selected=${selected} onSelect=${selectNode} />
        <${RelatedRuns} run=${run} />
        ${run.params && html`<${Card} title="Params"><div class="cf-padded"><${Value} ...${run.params} /></div><//>`}
        <${OperatorActions} run=${run} />
      </div>
      ${selected && html`<${Node} key=${selected} run=${run} name=${selected} />`}
    </div>`;
}

function buildGraphNode({ name, state, shards, attempts, started_at, ended_at }, now) {
  const endTime = started_at && (ended_at ?? (state === "running" ? now : null));
  const completedCount = shards && (shards.succeeded ?? 0) + (shards.skipped ?? 0);
  const detail = shards
    ? `${formatNumber(completedCount)}/${formatNumber(shards.total)}`
    : attempts > 1
      ? `attempt ${attempts}`
      : endTime && formatDuration(endTime - started_at);
  return {
    name,
    state,
    note: [formatLabel(state), detail].filter(Boolean).join(" · "),
    progress: shards && completedCount / shards.total,
  };
}

function RelatedRuns({ run }) {
  const renderRunList = (title, name) =>
    run[`${name}_total`] > 0 &&
    html`<div><h3>${title}: ${formatNumber(run[`${name}_total`])}</h3><ul class="cf-related-runs">
      ${run[name].map(({ flow, key, state }) => html`<li key=${`${flow}/${key}`}><${State} state=${state} /> ${key ? html`<${RunLink} flow=${flow} runKey=${key} />` : `the newest ${flow}`}</li>`)}
    </ul><${QueryPager} param="${name}_offset" total=${run[`${name}_total`]} pageSize=${RELATED_RUNS_PER_PAGE} noun="runs" /></div>`;
  return run.needs_total + run.needed_by_total > 0 && html`<${Card} title="Related runs">
    <div class="cf-padded cf-two-columns">${renderRunList("Needs", "needs")}${renderRunList("Needed by", "needed_by")}</div>
  <//>`;
}

const OperatorActions = ({ run }) =>
  html`<${Card} title="Actions" tools=${html`<${QueryPager} param="actions_offset" total=${run.actions_total} pageSize=${ITEMS_PER_PAGE} noun="actions" />`}>
    <${Table} headers=${["Time", "Action", "User"]}>${run.actions.map(({ at, what, node, detail, by }) => html`<tr>
      <td>${formatDateTime(at)}</td><td class="cf-wrap">${[what, node, detail].filter(Boolean).join(" · ")}</td><td>${by ?? "–"}</td></tr>`)}
  <//><//>`;
