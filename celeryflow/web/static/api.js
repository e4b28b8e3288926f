// HTTP API requests, and hooks for polling and query parameters.
import { appendQuery, html, pageConfig, Pager, useEffect, useState } from "./ui.js";

const invalidationEvents = new EventTarget();

export const buildApiUrl = (path) => `${location.origin}${pageConfig.root}api/flows${path}`;

// A bulk action's response is preceded by lines of progress.
export async function fetchJson(path, options, onProgress) {
  let [response, text] = [undefined, ""];
  try {
    response = await fetch(buildApiUrl(path), options);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let part; !(part = await reader.read()).done; ) {
      const lines = onProgress && response.ok ? (text + part.value).split("\n") : [text + part.value];
      text = lines.pop();
      lines.forEach((line) => onProgress(JSON.parse(line)));
    }
  } catch {
    throw new Error(response ? "The connection to Flower was lost." : "Flower cannot be reached.");
  }
  const responseBody = await new Response(text).json().catch(() => ({ error: `Flower returned HTTP ${response.status}.` }));
  if (!("now" in responseBody)) throw Object.assign(new Error(responseBody.error), { status: response.status });
  return responseBody;
}

export const buildFlowPath = (flow, suffix, query) => appendQuery(`/${encodeURIComponent(flow)}${suffix}`, query);

export function postJson(path, body, onProgress) {
  const headers = { "Content-Type": "application/json", Accept: "application/x-ndjson", "X-XSRFToken": pageConfig.xsrf };
  return fetchJson(path, { method: "POST", headers, body }, onProgress);
}

export const invalidateQueries = () => invalidationEvents.dispatchEvent(new Event("change"));

// Polls `path` with one request in flight. Pauses while the tab is hidden, and backs off while responses are slow.
export function usePolling(path, intervalSeconds = 2) {
  const [state, setState] = useState({});
  useEffect(() => {
    let timer,
      latestRequestId = 0;
    async function fetchData() {
      const [requestId, startedAt] = [++latestRequestId, performance.now()];
      clearTimeout(timer);
      const result = await fetchJson(path).then(
        (data) => ({ data, path }),
        (error) => ({ error }),
      );
      if (requestId !== latestRequestId) return;
      setState((previous) => ({ data: previous.data, path: previous.path, ...result }));
      const delayMs = Math.max(intervalSeconds * 1000, 4 * (performance.now() - startedAt));
      if (result.error?.status !== 400) timer = setTimeout(fetchIfVisible, Math.min(delayMs, 60000));
    }
    const fetchIfVisible = () => document.hidden || fetchData();
    fetchData();
    invalidationEvents.addEventListener("change", fetchData);
    document.addEventListener("visibilitychange", fetchIfVisible);
    return () => {
      latestRequestId++;
      clearTimeout(timer);
      invalidationEvents.removeEventListener("change", fetchData);
      document.removeEventListener("visibilitychange", fetchIfVisible);
    };
  }, [path, intervalSeconds]);
  return state;
}

export function RequestStatus({ error, data }) {
  if (!error) return data ? null : html`<p class="cf-empty" role="status">Loading…</p>`;
  const isOutdated = data && error.status !== 400;
  return html`<p class="cf-banner is-failed ${isOutdated ? "cf-outdated" : ""}" role="alert">
    ${error.message} ${isOutdated && "The data shown may be out of date."}
  </p>`;
}

// The page's filters and selection, stored in the URL so that it can be shared. All callers see each change.
export function useQueryParams() {
  const readQuery = () => Object.fromEntries(new URLSearchParams(location.search));
  const [query, setQuery] = useState(readQuery);
  useEffect(() => {
    const handleChange = () => setQuery(readQuery());
    addEventListener("popstate", handleChange);
    return () => removeEventListener("popstate", handleChange);
  }, []);
  return [
    query,
    (changedParams, historyMethod = "pushState") => {
      history[historyMethod](null, "", appendQuery(location.pathname, { ...readQuery(), ...changedParams }));
      dispatchEvent(new Event("popstate"));
    },
  ];
}

export const pickParams = (query, names) =>
  Object.fromEntries(names.filter((name) => query[name]).map((name) => [name, query[name]]));

// Pages a list whose offset is the query parameter `param`.
export function QueryPager({ param, ...rest }) {
  const [query, updateQuery] = useQueryParams();
  return html`<${Pager} offset=${Number(query[param] ?? 0)} onChange=${(offset) => updateQuery({ [param]: offset || null })} ...${rest} />`;
}
