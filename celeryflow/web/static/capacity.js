// Limits, queues, sites and workers, with their controls.
import { buildLimitAction } from "./actions.js";
import { RequestStatus, usePolling } from "./api.js";
import { Action } from "./dialogs.js";
import {
  buildSearchUrl, Card, Disclosure, EmptyState, formatDuration, formatNumber, Heading, html, pageConfig, Remedy, RunLink,
  State, Table,
} from "./ui.js";

const SITE_STYLES = { up: "succeeded", down: "failed", drained: "cancelled", failed_over: "retrying" };
const FINDING_STYLES = { ok: "succeeded", warning: "warning", problem: "failed" };
const MAX_LISTED_NODES = 5;

const renderControl = (verb, title, name, body, ...fields) =>
  html`<${Action} action=${{ verb, title, path: `/-/${name}`, body, fields }} />`;
const renderControls = (...buttons) => html`<td><div class="cf-tools cf-controls">${buttons}</div></td>`;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

const Usage = ({ used, total }) =>
  html`${formatNumber(used)} of ${formatNumber(total)}<div class="cf-meter" aria-hidden="true">
    <i class="is-running" style="flex:${used}" /><i class="is-pending" style="flex:${Math.max(total - used, 0)}" /></div>`;

const TableCard = ({ title, rows, headers, emptyText, renderRow }) =>
  html`<${Card} title=${title}>${rows.length
      ? html`<${Table} headers=${headers}>${rows.map((item) => html`<tr key=${item.name}>${renderRow(item)}</tr>`)}<//>`
      : html`<${EmptyState}><${Remedy} text=${emptyText} /><//>`}<//>`;

export function Capacity() {
  const request = usePolling("/-/capacity", 3);
  const { workers, queues, limits, sites, now } = request.data ?? {};
  return html`<${Heading} title="Flows" /><${RequestStatus} ...${request} />
    ${request.data && html`
      <${TableCard} title="Workers" rows=${workers} renderRow=${renderWorkerRow} emptyText="No worker is alive. Start one with \`celery worker\`."
        headers=${["Worker", "Slots busy", "Queues", "Site", "Resources used", "CPU, memory", ""]} />
      <${TableCard} title="Queues" rows=${queues} renderRow=${(item) => renderQueueRow(item, now)} emptyText="No flow uses a queue."
        headers=${["Queue", "Workers", "Running", "Queued", "Parked", "Cap", ""]} />
      <${TableCard} title="Limits" rows=${limits} renderRow=${renderLimitRow} emptyText="No node has a \`limit=\`."
        headers=${["Limit", "In use", "Holders", "Waiting", ""]} />
      <${TableCard} title="Sites" rows=${sites} renderRow=${(item) => renderSiteRow(item, sites)} emptyText="No worker sets \`CELERYFLOW_SITE\`."
        headers=${["Site", "State", "Workers", "Running", "Queued", "Parked", ""]} />`}
    <${Doctor} />`;
}

function renderWorkerRow({ name, busy, slots, queues, site, resources, used, load, memory }) {
  const body = { worker: name };
  const slotsField = { name: "slots", label: "Number of slots", type: "number", value: 1, min: 1, required: true };
  return html`<th scope="row"><a href="${pageConfig.root}worker/${encodeURIComponent(name)}">${name}</a></th>
    <td><${Usage} used=${busy} total=${slots} /></td><td class="cf-wrap">${queues.join(", ")}</td><td>${site ?? "–"}</td>
    <td class="cf-wrap">${Object.entries(resources)
      .map(([kind, total]) => `${kind} ${formatAmount(used[kind] ?? 0)} of ${formatAmount(total)}`)
      .join(", ")}</td>
    <td>${formatPercent(load)}, ${formatPercent(memory)}</td>
    ${renderControls(
      renderControl("Grow", `Grow ${name}`, "grow", body, slotsField),
      renderControl("Shrink", `Shrink ${name}`, "shrink", body, slotsField),
      renderControl("Attach", `Attach ${name} to a queue`, "attach", body, {
        name: "queue",
        label: "Queue",
        required: true,
      }),
      renderControl("Detach", `Detach ${name} from a queue`, "detach", body, {
        name: "queue",
        label: "Queue",
        options: queues,
      }),
    )}`;
}

const formatAmount = (value) => (value >= 2 ** 20 ? `${(value / 2 ** 30).toFixed(1)} GiB` : formatNumber(value));

function renderQueueRow({ name, workers, running, depth, oldest, parked, cap }, now) {
  const baseName = name.split("@")[0];
  const sizeField = {
    name: "size",
    label: "Maximum messages in flight; empty for no cap",
    type: "number",
    value: cap ?? "",
    min: 1,
  };
  return html`<th scope="row">${name}</th>
    <td>${workers.length || html`<${State} state=${depth + parked ? "failed" : "pending"}>none<//>`}</td>
    <td>${formatNumber(running)}</td><td>${formatNumber(depth)}${oldest && html`<small>oldest: ${formatDuration(now - oldest)}</small>`}</td>
    <td>${formatNumber(parked)}</td><td>${cap ?? "–"}</td>
    ${renderControls(renderControl("Set cap", `Cap the queue ${baseName}`, "cap", { queue: baseName }, sizeField))}`;
}

function renderNodeLinks(nodes, total) {
  const links = nodes.map(({ flow, key, node }) => html`<div><${RunLink} flow=${flow} runKey=${key} node=${node} /> ${node}</div>`);
  return html`${links.slice(0, MAX_LISTED_NODES)}${!total && "–"}
    ${total > MAX_LISTED_NODES && html`<${Disclosure} summary="and ${formatNumber(total - MAX_LISTED_NODES)} more">${links.slice(MAX_LISTED_NODES)}
      ${total > nodes.length && html`<a href=${buildSearchUrl({ state: "active" })}>The rest are among the active runs</a>`}<//>`}`;
}

const renderLimitRow = ({ name, size, holders, waiters, waiting }) =>
  html`<th scope="row">${name}</th>
    <td>${size === null ? html`<${State} state="failed">never set<//>` : html`<${Usage} used=${holders.length} total=${size} />`}</td>
    <td>${renderNodeLinks(holders, holders.length)}</td><td>${renderNodeLinks(waiters, waiting)}</td>
    ${renderControls(html`<${Action} action=${buildLimitAction(name, size ?? "")} />`)}`;

function renderSiteRow({ name, state, served_by, workers, running, depth, parked }, sites) {
  const targetField = {
    name: "to",
    label: "Send its work to",
    required: true,
    value: sites.find((other) => other.name !== name)?.name,
  };
  return html`<th scope="row">${name}</th>
    <td><${State} state=${SITE_STYLES[state]}>${state.replace("_", " ")}${served_by !== name && ` to ${served_by}`}<//></td>
    <td>${workers.length}</td><td>${formatNumber(running)}</td><td>${formatNumber(depth)}</td><td>${formatNumber(parked)}</td>
    ${renderControls(
      state === "drained"
        ? renderControl("Restore", `Restore the site ${name}`, "restore", { site: name })
        : renderControl("Drain", `Drain the site ${name}`, "drain", { site: name }, targetField),
    )}`;
}

function Doctor() {
  const { data } = usePolling("/-/doctor", 15);
  return data && html`<${Card} title="Checks"><${Table} headers=${["Check", "Finding"]}>
    ${data.findings.map(({ check, status, message, remedy }) => html`<tr>
      <td><${State} state=${FINDING_STYLES[status]}>${check}<//></td>
      <td class="cf-wrap"><${Remedy} text=${message} /> ${remedy && html`<small><${Remedy} text=${remedy} /></small>`}</td></tr>`)}
  <//><//>`;
}
