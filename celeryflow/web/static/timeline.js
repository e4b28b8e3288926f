// The time that each node of a run spent waiting, queued and running.
import { buildFlowPath, QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Card, EmptyState, formatDateTime, formatDuration, formatNumber, html, truncateName, useState } from "./ui.js";

const NODES_PER_PAGE = 40;
const COLUMNS = { waiting: "Waited", queued: "Queued", running: "Ran" };
const MAX_NAME_LENGTH = 24;
const MIN_NOTABLE_SECONDS = 0.1;

const formatTotal = (seconds) => (seconds > 0 ? formatDuration(seconds) : "–");

export function Timeline({ run: { flow, key }, selected, onSelect }) {
  const [query, updateQuery] = useQueryParams();
  const [includesWaits, setIncludesWaits] = useState(true);
  const request = usePolling(buildFlowPath(flow, "/timeline", { key, sort: query.sort, offset: query.timeline_offset }), 1.5);
  const { rows = [], total, sort, critical_path: criticalPath, ...extent } = request.data ?? {};
  const getSegments = (row) => row.segments.filter((segment) => includesWaits || segment.phase !== "waiting");
  const segments = rows.flatMap(getSegments);
  const start = includesWaits ? extent.start : Math.min(extent.end, ...segments.map((segment) => segment.at));
  const toPercent = (seconds) => `${(100 * seconds) / (extent.end - start || 1)}%`;
  const renderHeader = (name, label) => html`<th scope="col" aria-sort=${sort === name ? (name === "start" ? "ascending" : "descending") : undefined}>
    <button class="cf-plain" title="Sort by this" onClick=${() => updateQuery({ sort: name, timeline_offset: null })}>${label}</button></th>`;
  const renderNodeButton = (node) => html`<button key=${node} class="cf-plain" title=${node} onClick=${() => onSelect(node)}>${truncateName(node, MAX_NAME_LENGTH)}</button>`;
  const tools = html`<div class="cf-legend">${[...Object.keys(COLUMNS), "failed"].map((name) => html`<span><i class="cf-bar is-${name}" />${name}</span>`)}</div>
    <label class="cf-check"><input type="checkbox" class="form-check-input" checked=${includesWaits} onChange=${() => setIncludesWaits(!includesWaits)} /> Show waits</label>`;
  return html`<${Card} title="Timeline" tools=${tools}>
    <${RequestStatus} ...${request} />
    ${total === 0 && html`<${EmptyState}>No node has started yet.<//>`}
    ${total > 0 && html`<div class="cf-scroll"><table class="cf-timeline">
      <thead><tr>${renderHeader("start", "Start")}
        <td><div><span>${formatDateTime(start)}</span><span>+${formatDuration(extent.end - start)}</span></div></td>
        ${Object.entries(COLUMNS).map(([name, label]) => renderHeader(name, label))}
        <th scope="col" title="The median running time in the newest 10 succeeded runs">Usual</th></tr></thead>
      <tbody>${rows.map((row) => html`<tr key=${row.node} class="${row.node === selected ? "cf-strong" : ""} ${criticalPath.includes(row.node) ? "cf-critical" : ""}">
          <th scope="row">${renderNodeButton(row.node)}</th>
          <td><div>${getSegments(row).map(({ phase, at, until, label, has_failed }) => html`<i class="cf-bar is-${has_failed ? "failed" : phase}"
            style="left:${toPercent(at - start)};width:${toPercent(until - at)}" title="${label}, ${formatDuration(until - at)}" />`)}</div>
            ${row.segments_total > row.segments.length && html`<small>the ${row.segments.length} longest of ${formatNumber(row.segments_total)} intervals</small>`}</td>
          ${Object.keys(COLUMNS).map((name) => html`<td>${formatTotal(row[name])}</td>`)}
          <td><${UsualTime} ...${row} /></td>
        </tr>
        ${row.node === selected && row.lanes.map((lane, index) => html`<tr key=${`lane ${index}`} class="cf-muted"><td /><td>lane ${index + 1}</td>
          ${Object.keys(COLUMNS).map((name) => html`<td>${formatTotal(lane[name])}</td>`)}<td /></tr>`)}`)}</tbody>
    </table></div>
    <footer><p class="cf-critical-path"><span class="cf-muted">◆ Critical path: </span>${criticalPath.map((node, index) => [index > 0 && " → ", renderNodeButton(node)])}</p>
      <${QueryPager} param="timeline_offset" total=${total} pageSize=${NODES_PER_PAGE} noun="nodes" /></footer>`}
  <//>`;
}

function UsualTime({ running, usual_running: usual }) {
  if (usual === null) return "–";
  const isSlow = running >= 2 * usual && running - usual >= MIN_NOTABLE_SECONDS;
  return html`${formatDuration(usual)}${isSlow && usual > 0 && html` <b class="cf-slow">×${formatNumber(Math.round(running / usual))}</b>`}`;
}
