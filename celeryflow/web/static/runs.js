// /flows/-/runs: a search across flows, with bulk actions on all matches or on a selection.
import { buildBulkAction } from "./actions.js";
import { pickParams, QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Action } from "./dialogs.js";
import {
  appendQuery, buildFlowUrl, buildRunUrl, buildSearchUrl, Card, CollapsibleText, EmptyState, formatCount, formatDateTime,
  formatNumber, Heading, html, QueryInput, State, Table, useEffect, useState,
} from "./ui.js";

const PAGE_SIZE = 50;
const STATES = ["failed", "cancelled", "stale", "active", "running", "waiting", "succeeded"];
const TEXT_FILTERS = [
  ["key", "Key starts with", "e.g. order-"],
  ["error", "Error contains", "e.g. TimeoutError"],
  ["ended_after", "Ended after", "e.g. yesterday"],
  ["ended_before", "Ended before", "date or time"],
  ["partition", "Partition", "name=value"],
];
// Links from other pages set these.
const LINK_FILTERS = { concern: "One cause", backfill: "Backfill", first: "From", last: "To" };
const FILTERS = ["flow", "state", ...TEXT_FILTERS.map(([name]) => name), ...Object.keys(LINK_FILTERS)];

const identifyRun = ({ flow, key }) => JSON.stringify([flow, key]);

export function Runs() {
  const [query, updateQuery] = useQueryParams();
  const filters = pickParams(query, FILTERS);
  const path = appendQuery("/-/runs", { ...filters, offset: query.offset });
  const request = usePolling(path, 3);
  const data = request.path === path ? request.data : undefined; // never act on the matches of an earlier filter
  const [selection, setSelection] = useState(new Set());
  const clearSelection = () => setSelection(new Set());
  useEffect(clearSelection, [JSON.stringify(filters)]);

  const selectedRuns = selection.size ? [...selection].map((id) => JSON.parse(id)) : null;
  const subject = selectedRuns ? formatCount(selection.size, "selected run") : "all matching runs";
  const tools = data?.total > 0 && html`<span class="cf-muted">${selectedRuns ? `${formatNumber(selection.size)} selected` : "All matches"}:</span>
    ${["retry", "rerun", "accept", "cancel"].map((name) => html`
      <${Action} action=${buildBulkAction(name, subject, filters, selectedRuns, clearSelection)} />`)}`;
  return html`<${Heading} title="Flows" />
    <${Filters} filters=${filters} flowNames=${request.data?.flows ?? []} updateQuery=${updateQuery} />
    <${RequestStatus} error=${request.error} data=${data} />
    ${request.data && html`<${Card} title=${data ? formatCount(data.total, "run") : "Runs"} tools=${tools}>
      ${data?.runs.length > 0 && html`<${RunTable} runs=${data.runs} selection=${selection} setSelection=${setSelection} />`}
      ${data?.total === 0 && html`<${EmptyState}>No runs match the filters.<//>`}
      <footer><${QueryPager} param="offset" total=${request.data.total} pageSize=${PAGE_SIZE} noun="runs" /></footer>
    <//>`}`;
}

function Filters({ filters, flowNames, updateQuery }) {
  function applyFilters(event) {
    event.preventDefault();
    updateQuery({ ...Object.fromEntries(new FormData(event.currentTarget)), offset: null });
  }
  const renderSelect = (name, label, options) => html`<label>${label}
    <select class="form-select form-select-sm" name=${name} aria-label=${label} value=${filters[name] ?? ""} onChange=${({ target }) => target.form.requestSubmit()}>
      <option value="">any</option>${[...new Set([...options, filters[name]])].filter(Boolean).map((option) => html`<option key=${option} value=${option}>${option}</option>`)}
    </select></label>`;
  return html`<form class="cf-search" role="search" onSubmit=${applyFilters}>
    ${renderSelect("flow", "Flow", flowNames)}${renderSelect("state", "State", STATES)}
    ${TEXT_FILTERS.map(([name, label, placeholder]) => html`<label>${label}
      <${QueryInput} name=${name} value=${filters[name]} placeholder=${placeholder} /></label>`)}
    <div class="cf-tools">
      <button class="btn btn-sm btn-primary">Search</button>
      ${Object.entries(LINK_FILTERS).map(([name, label]) => filters[name] && html`
        <button type="button" class="btn btn-sm btn-outline-secondary" title="Remove this filter"
          onClick=${() => updateQuery({ [name]: null, offset: null })}>${label} ${name !== "concern" && filters[name]} ✕</button>`)}
      ${Object.keys(filters).length > 0 && html`<a href=${buildSearchUrl()}>Clear</a>`}
    </div>
  </form>`;
}

function RunTable({ runs, selection, setSelection }) {
  function renderCheckbox(label, ids) {
    const isChecked = ids.every((id) => selection.has(id));
    const toggle = () => setSelection(selection[isChecked ? "difference" : "union"](new Set(ids)));
    return html`<input type="checkbox" class="form-check-input" aria-label=${label} checked=${isChecked} onChange=${toggle} />`;
  }
  return html`<div class="cf-runs"><${Table} headers=${[renderCheckbox("Select this page", runs.map(identifyRun)), "Run", "State", "Created", "Ended", "Error"]}>
    ${runs.map((run) => html`<tr key=${identifyRun(run)}>
      <td>${renderCheckbox(`Select ${run.flow}/${run.key}`, [identifyRun(run)])}</td>
      <th scope="row"><a href=${buildRunUrl(run.flow, run.key)}>${run.key}</a><small><a href=${buildFlowUrl(run.flow)}>${run.flow}</a></small></th>
      <td><${State} state=${run.state} /></td>
      <td>${formatDateTime(run.created_at)}</td><td>${run.ended_at ? formatDateTime(run.ended_at) : "–"}</td>
      <td class="cf-wrap">${run.error && html`<${CollapsibleText} text=${run.error} />`}</td>
    </tr>`)}
  <//></div>`;
}
