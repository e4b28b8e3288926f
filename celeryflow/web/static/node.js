// One node of a run: its shards, result and attempts.
import { buildMarkAction, buildRerunAction } from "./actions.js";
import { buildFlowPath, pickParams, QueryPager, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { Action } from "./dialogs.js";
import { describeAttempt, Logs } from "./logs.js";
import {
  buildTaskUrl, Card, CollapsibleText, Disclosure, formatCount, formatDateTime, formatDuration, formatNumber, html,
  Pager, PropertyList, State, Tail, useState,
} from "./ui.js";

// The query parameters that apply to the selected node.
export const NODE_PARAMS = ["history_offset", "groups_offset", "shard", "search", "before"];

const ITEMS_PER_PAGE = 20;
const ATTEMPT_STYLES = {
  lost: "failed",
  split: "succeeded",
  failed: "failed",
  running: "running",
  succeeded: "succeeded",
  skipped: "skipped",
};
const SHARD_STATES = ["succeeded", "skipped", "failed", "cancelled", "retrying", "running", "pending"];

export const Value = ({ preview, ...rest }) =>
  html`<pre tabindex="0">${preview}${!("value" in rest) && "\n… (truncated; run.result() and run.params have it all)"}</pre>`;

export function Node({ run: { flow, key, local, pruned }, name }) {
  const [query] = useQueryParams();
  const buildPath = (params) => buildFlowPath(flow, "/node", { key, node: name, ...params });
  const request = usePolling(buildPath(pickParams(query, ["history_offset", "groups_offset"])), 1.5);
  const node = request.data;
  const tools = html`${node && html`<${State} state=${node.state} />`}
    ${local && !pruned && html`<${Action} action=${buildRerunAction(flow, key, name)}>Rerun from here<//><${Action} action=${buildMarkAction(flow, key, name)} />`}`;
  return html`<${Card} title=${name} tools=${tools} id="cf-node"><div class="cf-padded">
    <${RequestStatus} ...${request} />
    ${node && html`<${PropertyList} properties=${{
        Queue: node.options.queue,
        Site: node.options.site,
        Limit: node.options.limit,
        "Max retries": node.options.max_retries,
        "Time limit": node.options.time_limit && formatDuration(node.options.time_limit),
        Worker: node.worker,
      }} />
      ${node.error && html`<p class="cf-banner is-failed"><${CollapsibleText} text=${node.error} /></p>`}
      ${node.shards && html`<${Shards} ...${node} buildPath=${buildPath} />`}
      ${node.result && html`<h3>Result</h3><${Value} ...${node.result} />`}
      <${Logs} flow=${flow} runKey=${key} node=${name} isSharded=${Boolean(node.shards)} />
      ${node.history_total > 0 && html`<div class="cf-subheading"><h3>Attempts</h3>
        <${QueryPager} param="history_offset" total=${node.history_total} pageSize=${ITEMS_PER_PAGE} noun="attempts" /></div>`}
      ${node.history.toReversed().map((attempt, index) => html`
        <${Attempt} key=${`${describeAttempt(attempt)} ${attempt.at}`} ...${attempt} isInitiallyOpen=${!index && !node.failure_groups_total} />`)}`}
  </div><//>`;
}

function Shards({ shards, failure_groups: groups, failure_groups_total: groupCount, buildPath }) {
  const presentStates = SHARD_STATES.filter((state) => shards[state]);
  return html`<h3>${formatCount(shards.total, "shard")}</h3>
    <div class="cf-meter" aria-hidden="true">${presentStates.map((state) => html`<i class="is-${state}" style="flex:${shards[state]}" />`)}</div>
    <div class="cf-counts">${presentStates.map((state) => html`<${State} state=${state}>${formatNumber(shards[state])} ${state}<//>`)}</div>
    ${groups.map((group) => html`<div key=${group.signature} class="cf-failure-group">
      <${Disclosure} isInitiallyOpen=${groupCount === 1} summary=${html`<b>${formatCount(group.count, "shard")}</b>: ${group.signature}`}>
        ${group.traceback && html`<${Tail}>${group.traceback}<//>`}<${FailedShards} ...${group} buildPath=${buildPath} />
      <//></div>`)}
    <${QueryPager} param="groups_offset" total=${groupCount} pageSize=${ITEMS_PER_PAGE} noun="errors" />`;
}

function FailedShards({ signature, count, buildPath }) {
  const [offset, setOffset] = useState(0);
  const [, updateQuery] = useQueryParams();
  const request = usePolling(buildPath({ signature, shards_offset: offset }), 10);
  return html`<${RequestStatus} ...${request} />
    ${request.data?.failed_shards.map(({ index, item, error }) => html`<p key=${index} class="cf-shard">
      <button class="cf-plain cf-link" title="Filter the log by this shard" onClick=${() => updateQuery({ shard: index, before: null })}>Shard ${index}</button>, item <code>${item}</code>: <${CollapsibleText} text=${error ?? ""} /></p>`)}
    <${Pager} offset=${offset} total=${count} pageSize=${ITEMS_PER_PAGE} noun="shards" onChange=${setOffset} />`;
}

function Attempt({ isInitiallyOpen, ...attempt }) {
  const { what, at, until, task_id, traceback, detail } = attempt;
  return html`<div class="cf-attempt">
    <p><${State} state=${ATTEMPT_STYLES[what] ?? "cancelled"}>${what}<//> <span>${describeAttempt(attempt)}</span>
      <span class="cf-muted">${formatDateTime(at)}${until && `, ${formatDuration(until - at)}`}</span>
      ${task_id && html`<a href=${buildTaskUrl(task_id)}>Task</a>`}</p>
    ${traceback
        ? html`<${Disclosure} summary="Traceback" isInitiallyOpen=${isInitiallyOpen}><${Tail}>${traceback}<//><//>`
        : detail && html`<p><${CollapsibleText} text=${detail} /></p>`}
  </div>`;
}
