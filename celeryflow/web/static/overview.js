// /flows: what needs attention, then every flow.
import { buildPauseAction } from "./actions.js";
import { QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Cause } from "./causes.js";
import { Action } from "./dialogs.js";
import {
  appendQuery, buildFlowUrl, buildRunUrl, buildSearchUrl, Card, Cell, EmptyState, formatCount, formatDuration,
  formatLabel, formatNumber, Heading, html, Legend, navigateGrid, pageConfig, RelativeTime, State, Table, useState,
} from "./ui.js";

const INITIAL_CONCERN_COUNT = 6;
const CONCERNS_PER_PAGE = 20;

export function Overview() {
  const [{ offset }] = useQueryParams();
  const request = usePolling(appendQuery("", { offset }));
  const { data } = request;
  return html`<${Heading} title="Flows">
      ${data && html`<${Action} action=${buildPauseAction("", data.paused_by)}>${data.paused_by ? "Resume all" : "Pause all"}<//>`}
    <//>
    <${RequestStatus} ...${request} />
    ${data?.paused_by && html`<p class="cf-banner is-waiting">${data.paused_by} paused all flows: no node starts.</p>`}
    ${data && html`<${Health} ...${data.health} now=${data.now} />
      <${Attention} ...${data.attention} isFirstPage=${!offset} />
      <${Flows} flows=${data.flows} now=${data.now} />`}`;
}

const HealthItem = ({ name, state, children }) =>
  html`<li><a href="${pageConfig.root}flows/-/capacity"><${State} state=${state}>${name}<//> <span>${children}</span></a></li>`;

function Health({ beat, sweeper, workers, slots, busy, queues, now }) {
  const renderLastActivity = (activity, verb) =>
    activity.at ? html`${verb} <${RelativeTime} at=${activity.at} now=${now} />` : "has never run";
  const unserved = queues.filter((queue) => !queue.served).map((queue) => queue.name);
  const queued = queues.reduce((sum, queue) => sum + queue.queued, 0);
  const oldest = Math.min(...queues.map((queue) => queue.since));
  return html`<ul class="cf-health" aria-label="Health">
    <${HealthItem} name="Beat" state=${beat.ok ? "succeeded" : beat.needed ? "failed" : "pending"}>
      ${beat.ok || beat.needed ? renderLastActivity(beat, "ticked") : "no flow has a schedule"}<//>
    <${HealthItem} name="Sweeper" state=${sweeper.ok ? "succeeded" : "failed"}>${renderLastActivity(sweeper, "swept")}<//>
    <${HealthItem} name="Workers" state=${workers ? "succeeded" : "failed"}>
      ${workers ? `${workers} alive, ${busy} of ${formatCount(slots, "slot")} busy` : "none is alive"}<//>
    <${HealthItem} name="Queues" state=${unserved.length ? "failed" : "succeeded"}>
      ${unserved.length
          ? `no worker serves ${unserved.join(", ")}`
          : queued
            ? `${formatNumber(queued)} queued, oldest ${formatDuration(now - oldest)}`
            : "empty"
      }<//>
  </ul>`;
}

function Attention({ concerns, total, is_complete: isComplete, isFirstPage }) {
  const [isExpanded, setExpanded] = useState(!isFirstPage);
  const isCollapsed = !isExpanded && total > INITIAL_CONCERN_COUNT;
  const tools = isCollapsed
    ? html`<button class="btn btn-sm btn-outline-secondary" onClick=${() => setExpanded(true)}>Show ${formatNumber(total - INITIAL_CONCERN_COUNT)} more</button>`
    : html`<${QueryPager} param="offset" total=${total} pageSize=${CONCERNS_PER_PAGE} noun="causes" />`;
  return html`<${Card} title="Needs attention" tools=${tools}>
    ${!total && html`<${EmptyState}>No run is stuck, stale or recently failed.<//>`}
    <ul class="cf-causes">${concerns.slice(0, isCollapsed ? INITIAL_CONCERN_COUNT : undefined).map((concern) => html`
      <${Cause} key=${concern.id} cause=${concern.cause} concern=${concern}><${HeldRuns} ...${concern} isComplete=${isComplete} /><//>`)}</ul>
    ${!isComplete && html`<${EmptyState}>The analysis reached its limit, so the counts are lower bounds. <a href=${buildSearchUrl({ state: "active" })}>Runs</a> has the totals.<//>`}
  <//>`;
}

function HeldRuns({ id, runs, held, late, isComplete }) {
  const heldCount = Object.values(held).reduce((sum, value) => sum + value, 0);
  const buildUrl = (flow) => buildSearchUrl(runs ? { flow, state: "waiting" } : { flow, concern: id });
  return (heldCount > 0 || late > 0) && html`<div class="cf-held">
    ${heldCount > 0 && html`<strong>${!isComplete && "≥ "}${formatCount(heldCount, "run")} held</strong>`}
    <span>${Object.entries(held).map(([flow, value], index) => html`${index > 0 && ", "}
      <a href=${buildUrl(flow)}>${flow} ${formatNumber(value)}</a>`)}
    ${late > 0 && html` <em>${formatNumber(late)} late</em>`}</span>
  </div>`;
}

export function describeFlow({ timeline, sequential, partitions }) {
  const parts = [timeline ? `${timeline.period}, ${timeline.timezone}` : "on demand", sequential && "sequential"];
  return [...parts, partitions.length && `by ${partitions.join(", ")}`].filter(Boolean).join(" · ");
}

function Flows({ flows, now }) {
  const [{ search: searchText = "" }, updateQuery] = useQueryParams();
  const matchingFlows = flows.filter((flow) => flow.name.toLowerCase().includes(searchText.toLowerCase()));
  const tools = html`<${Legend} states=${flows.flatMap((flow) => flow.recent.map((cell) => cell.state))} />
    ${(flows.length > 8 || searchText) && html`<input type="search" class="form-control form-control-sm" placeholder="Find a flow"
      aria-label="Find a flow" value=${searchText} onInput=${({ target }) => updateQuery({ search: target.value }, "replaceState")} />`}`;
  return html`<${Card} title="All flows" tools=${tools}>
    ${flows.length > 0 && !matchingFlows.length
        ? html`<${EmptyState}>No flow's name contains “${searchText}”.<//>`
        : flows.length
        ? html`<${Table} headers=${["Flow", "Recent runs", "Now", "Next run", "Run time"]}>
          ${matchingFlows.map((flow) => html`<${FlowRow} key=${flow.name} flow=${flow} now=${now} />`)}<//>`
        : html`<${EmptyState}>This app has no flows yet. Declare one with <code>flows.flow("name")</code>.<//>`}
  <//>`;
}

function FlowRow({ flow, now }) {
  const { name, recent, counts } = flow;
  const buildCellUrl = (cell) =>
    flow.partitions.length || !cell.runs ? buildFlowUrl(name, { last: cell.key }) : buildRunUrl(name, cell.key);
  return html`<tr>
    <th scope="row" class="cf-flow-name">
      <a href=${buildFlowUrl(name)}>${name}</a> ${flow.paused_by && html`<${State} state="waiting">paused<//>`}
      <small>${describeFlow(flow)}${!flow.local && " · another app's"}</small>
    </th>
    <td><div class="cf-strip" onKeyDown=${navigateGrid}>
      ${recent.map((cell, x) => html`<${Cell} key=${cell.key} state=${cell.state} label=${cell.key} href=${buildCellUrl(cell)}
        data-x=${x} data-y="0" tabindex=${x === recent.length - 1 ? 0 : -1} />`)}
      ${!recent.length && html`<span class="cf-muted">No runs yet</span>`}
    </div></td>
    <td><div class="cf-counts">${["failed", "stale", "running", "waiting"].map(
      (state) =>
        counts[state] > 0 &&
        html`
      <a key=${state} href=${buildSearchUrl({ flow: name, state })}><${State} state=${state}>${formatNumber(counts[state])} ${formatLabel(state)}<//></a>`)}
    </div></td>
    <td>${flow.next ? html`<${RelativeTime} at=${flow.next.at} now=${now} /><small>${flow.next.key}</small>` : "–"}</td>
    <td>${flow.duration ? html`<${Durations} ...${flow.duration} />` : "–"}</td>
  </tr>`;
}

const Durations = ({ median, longest, latest }) =>
  html`<div class="cf-durations">
    <span class="cf-sparkline" aria-hidden="true">${latest.map((value) => html`<i style="height:${(100 * value) / longest || 0}%" />`)}</span>
    <span>${formatDuration(median)}<small>longest ${formatDuration(longest)}</small></span>
  </div>`;
