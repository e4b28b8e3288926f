// A node's log: it follows the newest lines, and can be searched, paged and downloaded.
import { buildApiUrl, buildFlowPath, RequestStatus, usePolling, useQueryParams } from "./api.js";
import { formatCount, formatDateTime, html, QueryInput, Tail } from "./ui.js";

const UTC_TIMESTAMP = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(\.\d{3})Z/gm;

// Like all other times on the page, those of log lines are in the browser's time zone.
function localizeTimestamps(text) {
  const cache = {};
  return text.replace(UTC_TIMESTAMP, (_, date, time, fraction) => (cache[date + time] ??= formatDateTime(Date.parse(`${date}T${time}Z`) / 1000)) + fraction);
}

export const describeAttempt = ({ shard, generation, attempt }) =>
  [shard !== null && `shard ${shard}`, generation > 1 && `generation ${generation}`, `attempt ${attempt}`]
    .filter(Boolean)
    .join(", ");

export function Logs({ flow, runKey, node, isSharded }) {
  const [{ before, shard, search }, updateQuery] = useQueryParams();
  const request = usePolling(buildFlowPath(flow, "/logs", { key: runKey, node, before, shard, search }), 1.5);
  const { data } = request;
  const renderFilter = (name, value, attributes) => html`<${QueryInput} value=${value} ...${attributes}
    onInput=${({ target }) => updateQuery({ node, [name]: target.value, before: null }, "replaceState")} />`;
  const renderButton = (name, cursor) =>
    html`<button key=${name} class="btn btn-sm btn-outline-secondary" onClick=${() => updateQuery({ node, before: cursor })}>${name}</button>`;
  const emptyText = search ? `No line ${data?.older ? "in this part of the log " : ""}contains “${search}”.` : "Nothing was logged.";
  return html`<div class="cf-subheading"><h3>Logs</h3><div class="cf-tools">
      ${isSharded && renderFilter("shard", shard, { type: "number", min: 0, placeholder: "Filter by shard", "aria-label": "Shard" })}
      ${renderFilter("search", search, { type: "search", placeholder: "Search the log", "aria-label": "Search the log" })}
    </div></div>
    ${request.error && html`<${RequestStatus} ...${request} />`}
    ${data?.logs.length
        ? html`<${Tail} aria-label="Log lines">${data.logs.map((chunk, index, chunks) => html`
          ${(!index || describeAttempt(chunks[index - 1]) !== describeAttempt(chunk)) && html`<b>${describeAttempt(chunk)}${"\n"}</b>`}${localizeTimestamps(chunk.text)}`)}<//>`
        : data && html`<p class="cf-muted">${emptyText}</p>`}
    ${data?.total_size > 0 && html`<div class="cf-pager"><span>${formatCount(data.total_size, "character")} stored</span>
      ${data.older && renderButton("Older", data.older)}${before && renderButton("Newest", null)}
      <a class="btn btn-sm btn-outline-secondary" href=${buildApiUrl(buildFlowPath(flow, "/download-logs", { key: runKey, node, shard }))}>Download</a>
    </div>`}`;
}
