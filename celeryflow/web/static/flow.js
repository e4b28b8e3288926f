// /flows/NAME: a grid with periods or runs as columns, and nodes or partitions as rows.
import {
  buildBackfillAction, buildBulkAction, buildCancelBackfillAction, buildPauseAction, buildStartAction,
} from "./actions.js";
import { buildFlowPath, pickParams, QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Cause } from "./causes.js";
import { Action } from "./dialogs.js";
import { describeFlow } from "./overview.js";
import {
  Breadcrumbs, buildFlowUrl, buildRunUrl, buildSearchUrl, Card, Cell, CollapsibleText, EmptyState, formatCount,
  formatDuration, formatNumber, Heading, html, Legend, navigateGrid, pageConfig, PropertyList, QueryInput, RelativeTime,
  State, Table,
} from "./ui.js";

const ROWS_PER_PAGE = 50;
const ACTIONS_PER_PAGE = 10;
const FILTERS = ["state", "partition", "first", "last"];
const STATES = ["running", "waiting", "succeeded", "failed", "cancelled", "stale", "missing"];
const COLUMN_COUNT = Math.min(96, Math.max(12, Math.floor((Math.min(innerWidth, 1920) - 340) / 24)));

export function Flow() {
  const [query, updateQuery] = useQueryParams();
  const requestedParams = pickParams(query, [...FILTERS, "before", "row", "actions_offset"]);
  const request = usePolling(buildFlowPath(pageConfig.flow, "", { ...requestedParams, limit: COLUMN_COUNT }));
  const data = request.error?.status === 400 ? undefined : request.data;
  const flow = data?.flow;
  const paused = flow?.paused_by && html`<${State} state="waiting">paused by ${flow.paused_by}<//>`;
  return html`<${Breadcrumbs} />
    <${Heading} title=${pageConfig.flow} badges=${paused}>${flow?.local && html`<${Actions} ...${data} partition=${query.partition} />`}<//>
    <${RequestStatus} ...${request} />
    ${request.error?.status === 400 && html`<a href=${buildFlowUrl(pageConfig.flow)}>Clear the filters</a>`}
    ${data && html`<${FlowSummary} ...${data} />
      ${flow.all_paused_by && html`<p class="cf-banner is-waiting cf-subheading">${flow.all_paused_by} paused all flows: no node starts.
        <${Action} action=${buildPauseAction("", true)}>Resume all<//></p>`}
      ${data.backfills.map(({ id, unfinished, detail, by, at }) => html`<p key=${id} class="cf-banner is-running cf-subheading">
        <span>Backfill ${detail ?? id}${by && html`, by ${by} <${RelativeTime} at=${at} now=${data.now} />`}:${" "}
          <a href=${buildSearchUrl({ backfill: id, state: "active" })}>${formatCount(unfinished, "unfinished run")}</a> in all flows</span>
        <${Action} action=${buildCancelBackfillAction(id)} />
      </p>`)}
      <${Card} title="Runs" tools=${html`<${Filters} flow=${flow} query=${query} updateQuery=${updateQuery} />`}>
        ${data.columns.length
            ? html`<${Grid} ...${data} />`
            : html`<${EmptyState}>${FILTERS.some((name) => query[name]) ? "No runs match the filters." : "No runs yet."}<//>`}
        <${Pagination} data=${data} query=${query} updateQuery=${updateQuery} />
      <//>
      ${data.oldest_unfinished && html`<${Card} title="Why the oldest unfinished run waits"
        tools=${html`<a href=${buildRunUrl(flow.name, data.oldest_unfinished.key)}>${data.oldest_unfinished.key}${data.oldest_unfinished.total > 1 && `: all ${formatNumber(data.oldest_unfinished.total)} causes`}</a>`}>
        <ul class="cf-causes">${data.oldest_unfinished.causes.map((cause) => html`<${Cause} cause=${cause} />`)}</ul>
      <//>`}
      <${Failures} ...${data} />
      ${data.actions_total > 0 && html`<${OperatorActions} ...${data} />`}`}`;
}

const OperatorActions = ({ actions, actions_total: total, now }) =>
  html`<${Card} title="Operators' actions" tools=${html`<${QueryPager} param="actions_offset" total=${total} pageSize=${ACTIONS_PER_PAGE} noun="actions" />`}>
    <${Table} headers=${["Time", "User", "Action", ""]}>${actions.map(({ at, by, what, detail }) => {
      const backfill = what.endsWith("backfill") && detail.split(":")[0];
      return html`<tr key=${`${at} ${what}`}>
        <td><${RelativeTime} at=${at} now=${now} /></td><td>${by}</td><td class="cf-wrap">${what} ${detail}</td>
        <td><div class="cf-tools cf-controls">${backfill && html`<a href=${buildSearchUrl({ backfill })}>Its runs</a>`}
          ${what === "cancel backfill" && html`<${Action} action=${buildBulkAction("retry", `the cancelled runs of the backfill ${backfill}`, { backfill, state: "cancelled" })}>Continue<//>`}
        </div></td></tr>`;
    })}<//>
  <//>`;

function Actions({ flow, columns, partition }) {
  const missingColumns = columns.filter((column) => [column.state, ...column.cells].includes("missing"));
  const [first, last] = [missingColumns[0], missingColumns.at(-1)].map((column) => column?.key.split("/")[0]);
  return html`<${Action} primary action=${buildStartAction(flow.name, partition)} />
    ${flow.timeline && html`<${Action} action=${buildBackfillAction(flow.name, first, last, partition)} />`}
    <${Action} action=${buildPauseAction(flow.name, flow.paused_by)} />`;
}

const FlowSummary = ({ flow, now }) =>
  html`<${PropertyList} properties=${{
    Runs: describeFlow(flow),
    Schedule:
      flow.timeline?.schedule &&
      `${flow.timeline.schedule === true ? "each period" : flow.timeline.schedule}, covers ${flow.timeline.covers}`,
    "Next run": flow.next && html`${flow.next.key}, <${RelativeTime} at=${flow.next.at} now=${now} />`,
    "Run time":
      flow.duration && `${formatDuration(flow.duration.median)}, longest ${formatDuration(flow.duration.longest)}`,
    Now: Object.entries(flow.counts)
      .filter(([, runCount]) => runCount)
      .map(([state, runCount]) => `${runCount} ${state}`)
      .join(", "),
  }} />`;

function Filters({ flow, query, updateQuery }) {
  function applyFilters(event) {
    event.preventDefault();
    updateQuery({ ...Object.fromEntries(new FormData(event.currentTarget)), before: null, row: null });
  }
  const renderTextFilter = (name, label, placeholder) => html`<label>${label}
    <${QueryInput} name=${name} value=${query[name]} placeholder=${placeholder} /></label>`;
  return html`<form class="cf-filters" onSubmit=${applyFilters}>
    <label>State <select class="form-select form-select-sm" name="state" aria-label="State" value=${query.state ?? ""}
      onChange=${(event) => event.target.form.requestSubmit()}>
      <option value="">any</option>${STATES.map((state) => html`<option value=${state}>${state}</option>`)}
    </select></label>
    ${flow.partitions.length > 0 && renderTextFilter("partition", "Partition", `${flow.partitions[0]}=…`)}
    ${renderTextFilter("first", "From", "date or key")}${renderTextFilter("last", "To", "date or key")}
    <button class="btn btn-sm btn-outline-secondary">Filter</button>
    ${FILTERS.some((name) => query[name]) && html`<a href=${buildFlowUrl(flow.name)}>Clear</a>`}
  </form>`;
}

// Keys share long prefixes, so a label shows only the time, and the date when it changes.
function buildColumnLabels({ timeline }, columns) {
  const keys = columns.map(({ key }) => key);
  const keyPattern = /min|hour/.test(timeline?.period) ? /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)?(.*)$/ : null;
  return keys.map((key, index) => {
    const [, year, month, day, hour, minute = "00", rest] = keyPattern?.exec(key) ?? [];
    if (!year) return { text: timeline?.period === "day" ? key.replace(/^(\d{4})(\d\d)(\d\d)/, "$1-$2-$3") : key };
    const isSameDay = keys[index - 1]?.slice(0, 8) === key.slice(0, 8);
    return { text: `${isSameDay ? "" : `${month}-${day} `}${hour}:${minute}${rest}`, strong: !isSameDay };
  });
}

function Grid({ flow, columns, rows, rows_are }) {
  const hasNodeRows = rows_are === "nodes";
  const maxDuration = Math.max(0, ...columns.map((column) => column.duration ?? 0));
  const firstRowIndex = hasNodeRows ? -1 : 0;
  const renderCell = (state, key, node, x, y) => {
    if (!state) return html`<td key=${key} />`;
    const href = buildRunUrl(flow.name, key, node);
    return html`<td key=${key}><${Cell} state=${state} label=${node ? `${key} ${node}` : key} href=${href} data-x=${x} data-y=${y}
      tabindex=${x === columns.length - 1 && y === firstRowIndex ? 0 : -1} /></td>`;
  };
  return html`<div class="cf-scroll"><table class="cf-grid" onKeyDown=${navigateGrid}>
    <thead><tr><td />${buildColumnLabels(flow, columns).map(({ text, strong }, x) => html`
      <th scope="col" title=${columns[x].key} class=${strong ? "cf-strong" : ""}><span>${text}</span></th>`)}</tr></thead>
    <tbody>
      ${maxDuration > 0 && html`<tr class="cf-bars"><th scope="row">Run time<small>up to ${formatDuration(maxDuration)}</small></th>
        ${columns.map((column) => html`<td>${column.duration != null && html`<i class="is-${column.state}"
          title=${formatDuration(column.duration)} style="height:${(40 * column.duration) / maxDuration}px" />`}</td>`)}</tr>`}
      ${hasNodeRows && html`<tr class="cf-run-row"><th scope="row">Run</th>
        ${columns.map((column, x) => renderCell(column.state, column.key, null, x, -1))}</tr>`}
      ${rows.map((row, y) => html`<tr key=${row}>
        <th scope="row" title=${row}>${hasNodeRows ? row : html`<a href=${buildFlowUrl(flow.name, { partition: row })}>${row}</a>`}</th>
        ${columns.map((column, x) =>
          hasNodeRows
            ? renderCell(column.cells[y], column.key, row, x, y)
            : renderCell(column.cells[y], `${column.key}/${row}`, null, x, y),
        )}
      </tr>`)}
    </tbody>
  </table></div>`;
}

function Pagination({ data, query, updateQuery }) {
  const renderButton = (name, enabled, changedParams) =>
    html`<button class="btn btn-sm btn-outline-secondary" disabled=${!enabled} onClick=${() => updateQuery(changedParams)}>${name}</button>`;
  const filters = pickParams(query, data.flow.timeline ? FILTERS : ["state"]);
  return html`<footer>
    <div class="cf-tools">
      ${renderButton("‹ Older", data.older, { before: data.older })}${renderButton("Newest ›", query.before, { before: null })}
      ${data.run_count !== null && html`<span class="cf-muted">${formatCount(data.run_count, "run")}</span>
        <a href=${buildSearchUrl({ flow: data.flow.name, ...filters })}>List and search</a>`}
      <${QueryPager} param="row" total=${data.row_count} pageSize=${ROWS_PER_PAGE} noun=${data.rows_are} />
    </div>
    <${Legend} states=${data.columns.flatMap((column) => [column.state, ...column.cells])} />
  </footer>`;
}

function Failures({ flow, columns }) {
  const failed = columns.filter((column) => column.error && column.state !== "succeeded").reverse();
  return failed.length > 0 && html`<${Card} title="Errors on this page"><${Table} headers=${["Run", "Error"]}>
    ${failed.map(({ key, error }) => html`<tr key=${key}>
      <td><a href=${buildRunUrl(flow.name, key)}>${key}</a></td><td class="cf-wrap"><${CollapsibleText} text=${error} /></td></tr>`)}
  <//><//>`;
}
