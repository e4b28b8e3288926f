// A cause from why(): its message, a link to the blocked run, and the actions that resolve it.
import { buildBulkAction, buildRemedyActions } from "./actions.js";
import { buildFlowPath, RequestStatus, usePolling } from "./api.js";
import { Action } from "./dialogs.js";
import {
  buildFlowUrl, buildRunUrl, buildSearchUrl, CollapsibleText, Disclosure, formatCount, html, pageConfig, Remedy,
  STATE_ICONS, Tail,
} from "./ui.js";

const CAUSE_STYLES = {
  failed: "failed",
  no_worker: "failed",
  code: "failed",
  scheduler: "failed",
  flow_error: "failed",
  cancelled: "cancelled",
  stale: "stale",
  missing: "missing",
  not_due: "not_due",
  running: "running",
  queued: "queued",
  retry: "retrying",
};
const KINDS_WITHOUT_RUN = ["missing", "not_due", "scheduler", "flow_error"];

const BULK_REMEDIES = { failed: ["retry"], cancelled: ["retry"], stale: ["rerun", "accept"] };

function Message({ cause: { message, kind, flow, key, node } }) {
  const name = key ? `${flow}/${key}` : flow;
  const href = key && !KINDS_WITHOUT_RUN.includes(kind) ? buildRunUrl(flow, key, node) : buildFlowUrl(flow);
  function renderWithLink(text) {
    const index = text.indexOf(name); // absent if a part of the key was masked
    if (index < 0) return html`${text} <a href=${href}>Open</a>`;
    return html`${text.slice(0, index)}<a href=${href}>${name}</a>${text.slice(index + name.length)}`;
  }
  return html`<${CollapsibleText} text=${message} render=${renderWithLink} />`;
}

function buildMembersUrl({ kind, flow, key }, style, concern) {
  if (KINDS_WITHOUT_RUN.includes(kind)) {
    return buildFlowUrl(flow, { state: kind === "not_due" ? null : "missing", first: key?.split("/")[0] });
  }
  return buildSearchUrl(concern ? { concern: concern.id } : { flow, state: style in BULK_REMEDIES ? style : "active" });
}

function Traceback({ cause: { flow, key, node } }) {
  const request = usePolling(buildFlowPath(flow, "/node", { key, node }), 60);
  const { failure_groups: groups, history } = request.data ?? {};
  if (!groups) return html`<${RequestStatus} ...${request} />`;
  const firstGroup = groups.toSorted((a, b) => a.first_shard - b.first_shard)[0];
  const traceback = firstGroup?.traceback ?? history.findLast((attempt) => attempt.traceback)?.traceback;
  return traceback ? html`<${Tail}>${traceback}<//>` : html`<p>No traceback was stored.</p>`;
}

// `concern` is the overview's group of the runs that have this cause.
export function Cause({ cause, concern, children }) {
  const style = CAUSE_STYLES[cause.kind] ?? "waiting";
  const runCount = concern?.runs ?? cause.count;
  const bulkRemedies = concern && runCount > 1 && BULK_REMEDIES[cause.kind];
  const actions = bulkRemedies
    ? bulkRemedies.map((name) => buildBulkAction(name, "all runs with this cause", { concern: concern.id }))
    : buildRemedyActions(cause);
  return html`<li class="cf-cause is-${style}">
    <i class="cf-cell is-${style}" aria-hidden="true">${STATE_ICONS[style]}</i>
    <div>
      <p><${Message} cause=${cause} />${" "}
        ${runCount > 1 && html`<a class="cf-more" href=${buildMembersUrl(cause, style, concern)}>
          ${concern ? `${formatCount(runCount, "run")} with this cause` : `+${formatCount(runCount - 1, "similar cause")}`}</a>`}</p>
      ${!bulkRemedies && html`<p class="cf-muted"><${Remedy} text=${cause.remedy} /></p>`}
      ${concern?.error_signature && cause.node && html`<${Disclosure} summary=${concern.error_signature}><${Traceback} cause=${cause} /><//>`}
    </div>
    ${children}
    ${!pageConfig.writeRestriction && html`<div class="cf-tools">${actions.map((action, index) => html`
      <${Action} action=${action} primary=${!index}>${action.verb}${bulkRemedies && " all"}<//>`)}</div>`}
  </li>`;
}
