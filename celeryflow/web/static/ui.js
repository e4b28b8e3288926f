// Shared components and formatters. All text is rendered by Preact, which never parses it as markup.
import { h } from "preact";
import htm from "./vendor/htm.js";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "./vendor/preact-hooks.js";

export { useEffect, useMemo, useRef, useState };
export const html = htm.bind(h);
export const pageConfig = JSON.parse(document.getElementById("flows").dataset.setup);

// Each state has its own icon, so that colour is never the only indicator.
export const STATE_ICONS = {
  succeeded: "✓",
  failed: "✕",
  upstream_failed: "↯",
  running: "▸",
  queued: "…",
  waiting: "‖",
  retrying: "↻",
  skipped: "»",
  cancelled: "⊘",
  pending: "○",
  stale: "!",
  missing: "?",
  not_due: "·",
  warning: "!",
};

export const formatLabel = (name) => name.replaceAll("_", " ");
export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;

// Long names often differ only at their end, so the middle is removed.
export const truncateName = (name, maxLength) =>
  name.length > maxLength ? `${name.slice(0, maxLength / 2 - 1)}…${name.slice(-maxLength / 2)}` : name;

export function appendQuery(path, query = {}) {
  const entries = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return entries.length ? `${path}?${new URLSearchParams(entries)}` : path;
}

export const buildFlowUrl = (flow, query) => appendQuery(`${pageConfig.root}flows/${encodeURIComponent(flow)}`, query);
export const buildRunUrl = (flow, key, node) => appendQuery(`${buildFlowUrl(flow)}/run`, { key, node });
export const buildSearchUrl = (query) => appendQuery(`${pageConfig.root}flows/-/runs`, query);
export const buildTaskUrl = (id) => `${pageConfig.root}task/${encodeURIComponent(id)}`;

export function formatDuration(seconds) {
  if (seconds < 0.9995) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const wholeSeconds = Math.round(seconds);
  const [majorUnit, minorUnit] =
    wholeSeconds < 3600
      ? [
          [60, "min"],
          [1, "s"],
        ]
      : wholeSeconds < 86400
        ? [
            [3600, "h"],
            [60, "min"],
          ]
        : [
            [86400, "d"],
            [3600, "h"],
          ];
  const remainder = Math.floor((wholeSeconds % majorUnit[0]) / minorUnit[0]);
  return `${Math.floor(wholeSeconds / majorUnit[0])} ${majorUnit[1]}${remainder ? ` ${remainder} ${minorUnit[1]}` : ""}`;
}

export const formatDateTime = (seconds) => new Date(seconds * 1000).toLocaleString("sv-SE");

export function RelativeTime({ at, now }) {
  const length = Math.abs(now - at) < 59.5 ? `${Math.round(Math.abs(now - at))} s` : formatDuration(Math.abs(now - at));
  return html`<time title=${formatDateTime(at)}>${at > now + 1 ? `in ${length}` : `${length} ago`}</time>`;
}

export const State = ({ state, children }) =>
  html`<span class="cf-state is-${state}"><b aria-hidden="true">${STATE_ICONS[state]}</b>${children ?? formatLabel(state)}</span>`;

export function Cell({ state, label, ...rest }) {
  const title = `${label}: ${formatLabel(state)}`;
  return html`<a class="cf-cell is-${state}" title=${title} aria-label=${title} ...${rest}>${STATE_ICONS[state]}</a>`;
}

export const Legend = ({ states }) =>
  html`<div class="cf-legend">
    ${Object.keys(STATE_ICONS)
      .filter((state) => states.includes(state))
      .map((state) => html`
      <span><i class="cf-cell is-${state}" aria-hidden="true">${STATE_ICONS[state]}</i>${formatLabel(state)}</span>`)}
  </div>`;

export const Card = ({ title, tools, children, ...rest }) =>
  html`<section class="cf-card" aria-label=${title} ...${rest}>
    <header><h2>${title}</h2>${tools && html`<div class="cf-tools">${tools}</div>`}</header>
    ${children}
  </section>`;

export const EmptyState = ({ children }) => html`<p class="cf-empty">${children}</p>`;

// Renders nothing for a list that fits on one page.
export function Pager({ offset, total, pageSize, noun, onChange }) {
  if (!offset && total <= pageSize) return null;
  const renderButton = (text, name, isEnabled, target) =>
    html`<button type="button" class="btn btn-sm btn-outline-secondary ${isEnabled ? "" : "disabled"}" aria-disabled=${!isEnabled}
      aria-label="${name} ${noun}" onClick=${() => isEnabled && onChange(target)}>${text}</button>`;
  const range = offset < total ? `${formatNumber(offset + 1)}–${formatNumber(Math.min(offset + pageSize, total))}` : "0";
  return html`<div class="cf-pager"><span>${range} of ${formatNumber(total)} ${noun}</span>
    ${renderButton("‹", "Previous", offset > 0, Math.max(0, Math.min(offset, total) - pageSize))}
    ${renderButton("›", "Next", offset + pageSize < total, offset + pageSize)}
  </div>`;
}

// An input that follows a query parameter, but keeps the user's text and focus while that is unchanged.
export function QueryInput({ value = "", ...rest }) {
  const inputRef = useRef();
  useLayoutEffect(() => void (inputRef.current.value = value), [value]);
  return html`<input ref=${inputRef} class="form-control form-control-sm" ...${rest} />`;
}

const COLLAPSED_LENGTH = 240;

// `render` receives the visible part of `text`.
export function CollapsibleText({ text, render = (visibleText) => visibleText }) {
  const [isExpanded, setExpanded] = useState(false);
  if (text.length <= COLLAPSED_LENGTH + 40) return render(text);
  return html`${render(isExpanded ? text : `${text.slice(0, COLLAPSED_LENGTH)}…`)}${" "}
    <button class="cf-plain cf-link" aria-expanded=${isExpanded} onClick=${() => setExpanded(!isExpanded)}>
      ${isExpanded ? "Show less" : `Show all ${formatNumber(text.length)} characters`}</button>`;
}

// Scrolls to the end on each update, unless the user has scrolled up.
export function Tail({ children, ...rest }) {
  const [elementRef, isFollowing] = [useRef(), useRef(true)];
  useEffect(() => void (isFollowing.current && (elementRef.current.scrollTop = elementRef.current.scrollHeight)));
  const handleScroll = ({ target }) =>
    (isFollowing.current = target.scrollTop + target.clientHeight >= target.scrollHeight - 8);
  return html`<pre ref=${elementRef} tabindex="0" onScroll=${handleScroll} ...${rest}>${children}</pre>`;
}

// Renders its children only while it is open, so that they may fetch data.
export function Disclosure({ summary, isInitiallyOpen = false, children }) {
  const [isOpen, setOpen] = useState(isInitiallyOpen);
  return html`<details open=${isOpen} onToggle=${({ target }) => setOpen(target.open)}><summary>${summary}</summary>${isOpen && children}</details>`;
}

export const Table = ({ headers, children }) =>
  html`<div class="cf-scroll"><table class="cf-table">
    <thead><tr>${headers.map((header) => html`<th scope="col">${header}</th>`)}</tr></thead>
    <tbody>${children}</tbody>
  </table></div>`;

export const PropertyList = ({ properties }) =>
  html`<dl class="cf-properties">
    ${Object.entries(properties).map(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null))}
  </dl>`;

export const RunLink = ({ flow, runKey, node }) =>
  html`<a href=${buildRunUrl(flow, runKey, node)}>${flow}/${runKey}</a>`;

// A remedy's commands are between backticks.
export const Remedy = ({ text }) =>
  text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

const SECTIONS = {
  overview: ["Overview", ""],
  runs: ["Runs", "/-/runs"],
  dependencies: ["Dependencies", "/-/dependencies"],
  capacity: ["Capacity", "/-/capacity"],
};

export const Heading = ({ title, badges, children }) =>
  html`<header class="cf-heading">
    <div>
      <h1>${title}</h1>${badges}
      ${pageConfig.page in SECTIONS && html`<nav class="cf-tabs" aria-label="Flows">
        ${Object.entries(SECTIONS).map(([page, [name, path]]) => html`
          <a href="${pageConfig.root}flows${path}" aria-current=${page === pageConfig.page ? "page" : undefined}>${name}</a>`)}
      </nav>`}
    </div>
    <div class="cf-tools">${children}</div>
  </header>`;

export const Breadcrumbs = ({ flow }) =>
  html`<nav class="cf-breadcrumbs" aria-label="Breadcrumb">
    <a href="${pageConfig.root}flows">Flows</a>${flow && html` / <a href=${buildFlowUrl(flow)}>${flow}</a>`} /
  </nav>`;

// Makes the links of a grid one tab stop, navigated with the arrow keys. Each has data-x and data-y.
export function navigateGrid(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const from = event.target;
  if (!step || !from.dataset.x) return;
  event.preventDefault();
  const [x, y] = [Number(from.dataset.x), Number(from.dataset.y)];
  for (let distance = 1; distance <= 200; distance++) {
    const to = event.currentTarget.querySelector(
      `[data-x="${x + distance * step[0]}"][data-y="${y + distance * step[1]}"]`,
    );
    if (to) {
      [from.tabIndex, to.tabIndex] = [-1, 0];
      return to.focus();
    }
  }
}
