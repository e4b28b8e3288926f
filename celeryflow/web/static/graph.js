// A graph in SVG. It is laid out once for each topology, so states change in place.
import { Component } from "preact";
import { computeLayout } from "./layout.js";
import { formatCount, formatLabel, html, STATE_ICONS, truncateName, useEffect, useMemo, useRef, useState } from "./ui.js";

const MAX_NAME_LENGTH = 32;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const EDGE_STATES = ["unchecked", "satisfied", "unsatisfied", "blocked"];

// nodes: {name, state, note, progress}; edges: [source, target, label, state].
export function Graph({ nodes, edges, selected, onSelect, minNodeWidth = 132 }) {
  const names = nodes.map((node) => node.name);
  const topologyKey = `${names} ${edges.map((edge) => edge.slice(0, 3))}`;
  const getWidth = (name) => Math.max(minNodeWidth, 48 + 8 * truncateName(name, MAX_NAME_LENGTH).length);
  const layout = useMemo(() => computeLayout(names, edges, getWidth), [topologyKey]);
  const viewportRef = useRef();
  const [scale, setScale] = useState(null); // null fits the viewport, down to the minimum legible size

  const zoomBy = (factor) =>
    setScale(
      Math.min(
        4,
        Math.max(0.1, (factor * viewportRef.current.firstChild.getBoundingClientRect().width) / layout.width),
      ),
    );
  const findNodeElement = (name) => viewportRef.current.querySelector(`[data-node="${CSS.escape(name)}"]`);

  useEffect(() => {
    const [viewportRect, nodeRect] = [
      viewportRef.current.getBoundingClientRect(),
      selected && findNodeElement(selected)?.getBoundingClientRect(),
    ];
    if (
      nodeRect &&
      (nodeRect.left < viewportRect.left ||
        nodeRect.right > viewportRect.right ||
        nodeRect.top < viewportRect.top ||
        nodeRect.bottom > viewportRect.bottom)
    ) {
      viewportRef.current.scrollBy(
        nodeRect.left - viewportRect.left - viewportRect.width / 2,
        nodeRect.top - viewportRect.top - viewportRect.height / 2,
      );
    }
  }, [selected, scale]);

  function handleKeyDown(event) {
    const name = event.target.dataset.node;
    if (name && ["Enter", " "].includes(event.key)) onSelect(name);
    else if (name && event.key in DIRECTIONS)
      findNodeElement(findNearestNode(layout.boxes, name, DIRECTIONS[event.key])).focus();
    else return;
    event.preventDefault();
  }
  const handleClick = ({ target }) =>
    target.closest("[data-node]") && onSelect(target.closest("[data-node]").dataset.node);
  const handleDrag = (event) => event.buttons === 1 && viewportRef.current.scrollBy(-event.movementX, -event.movementY);

  const sizeStyle = scale
    ? `width:${layout.width * scale}px`
    : `width:100%;max-width:${layout.width * (layout.tiled ? 1.4 : 1)}px;min-width:${layout.width * 0.55}px`;
  const tabStopName = layout.boxes.has(selected) ? selected : names[0];
  return html`<div class="cf-graph-tools cf-tools">
      ${nodes.length > 12 && html`<${NodeSearch} names=${names} onSelect=${onSelect} />`}
      <div class="btn-group btn-group-sm">
        <button class="btn btn-outline-secondary" aria-label="Zoom out" onClick=${() => zoomBy(1 / 1.4)}>−</button>
        <button class="btn btn-outline-secondary" onClick=${() => setScale(Math.min(1, (viewportRef.current.clientWidth - 16) / layout.width))}>Fit</button>
        <button class="btn btn-outline-secondary" aria-label="Zoom in" onClick=${() => zoomBy(1.4)}>+</button>
      </div>
    </div>
    <div class="cf-graph ${layout.tiled ? "cf-tiled" : ""}" ref=${viewportRef} onPointerMove=${handleDrag}>
      <svg viewBox="0 0 ${layout.width} ${layout.height}" style=${sizeStyle} role="group" aria-label="Graph; the arrow keys move between nodes"
        onClick=${handleClick} onKeyDown=${handleKeyDown}>
        <defs>${EDGE_STATES.map((state) => html`<marker id="cf-${state}" class="cf-arrowhead is-${state}" viewBox="0 0 8 8" refX="8" refY="4"
          markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto">
          <path d=${state === "blocked" ? "M5,0h3v8h-3z" : "M0,0L8,4L0,8z"} /></marker>`)}</defs>
        ${(layout.tiled ? renderBundledEdges : renderEdges)(edges, layout.lines)}
        ${nodes.map((node) => html`<${GraphNode} key=${node.name} ...${node} bounds=${layout.boxes.get(node.name)} tiled=${layout.tiled}
          selected=${node.name === selected} isTabStop=${node.name === tabStopName} />`)}
        ${layout.tiled && renderSelectedEdges(edges, layout.lines, selected)}
      </svg>
    </div>`;
}

// Re-renders only when its props change, which keeps updates of a large graph fast.
class GraphNode extends Component {
  shouldComponentUpdate(next) {
    return Object.keys(next).some((name) => next[name] !== this.props[name]);
  }

  render({ bounds, tiled, selected, isTabStop, ...node }) {
    const label = `${node.name}: ${formatLabel(node.state)}`;
    return html`<g class="cf-node is-${node.state}" data-node=${node.name} role="button" aria-label=${label} aria-pressed=${selected}
      tabindex=${isTabStop ? 0 : -1} transform="translate(${bounds.x - bounds.width / 2} ${bounds.y - bounds.height / 2})">
      <title>${label}</title>${(tiled ? renderTile : renderBox)(node, bounds)}
    </g>`;
  }
}

const renderTile = (node, { width, height }) =>
  html`<rect width=${width} height=${height} rx="3" /><text class="cf-icon" x=${width / 2} y="12">${STATE_ICONS[node.state]}</text>`;

const renderBox = (node, { width, height }) =>
  html`<rect width=${width} height=${height} rx="8" />
    <text class="cf-icon" x="17" y="27">${STATE_ICONS[node.state]}</text>
    <text class="cf-name" x="32" y="19">${truncateName(node.name, MAX_NAME_LENGTH)}</text>
    <text class="cf-note" x="32" y="34">${node.note}</text>
    ${node.progress > 0 && html`<path class="cf-progress" d="M8,${height - 4}h${(width - 16) * node.progress}" />`}`;

const renderEdges = (edges, lines) =>
  edges.map(([source, target, label, state = "unchecked"], index) => html`<g>
    <path class="cf-edge is-${state}" d=${lines[index].path} marker-end="url(#cf-${state})">
      <title>${source} → ${target}${edges[index][3] && `: ${state}`}</title></path>
    ${label && html`<text class="cf-edge-label" x=${lines[index].x} y=${lines[index].y + 4}>${label}</text>`}
  </g>`,
  );

// Merges the edges between the same rows of two layers into one path for each state.
function renderBundledEdges(edges, lines) {
  const paths = new Map(EDGE_STATES.map((state) => [state, new Set()]));
  edges.forEach(([, , , state = "unchecked"], index) => paths.get(state).add(lines[index].layerPath));
  return html`<g>${[...paths].map(([state, parts]) => html`<path class="cf-edge is-${state}" d=${[...parts].join("")} />`)}</g>`;
}

// Only the selected node's edges are drawn between individual tiles.
const renderSelectedEdges = (edges, lines, selected) =>
  html`<g>${edges.flatMap(([source, target, , state = "unchecked"], index) =>
    source === selected || target === selected
      ? [html`<path class="cf-edge cf-selected-edge is-${state}" d=${lines[index].path} />`]
      : [],
  )}</g>`;

function findNearestNode(boxes, name, [dx, dy]) {
  const from = boxes.get(name);
  let [nearestName, minDistance] = [name, Infinity];
  for (const [other, { x, y }] of boxes) {
    const [forwardDistance, lateralDistance] = [
      (x - from.x) * dx + (y - from.y) * dy,
      Math.abs((x - from.x) * dy + (y - from.y) * dx),
    ];
    if (forwardDistance > 1 && forwardDistance + 2 * lateralDistance < minDistance)
      [nearestName, minDistance] = [other, forwardDistance + 2 * lateralDistance];
  }
  return nearestName;
}

function NodeSearch({ names, onSelect }) {
  const [text, setText] = useState("");
  const matches = text ? names.filter((name) => name.toLowerCase().includes(text.toLowerCase())) : [];
  function handleInput({ target }) {
    setText(target.value);
    if (names.includes(target.value)) onSelect(target.value);
  }
  const handleKeyDown = ({ key }) => key === "Enter" && matches.length > 0 && onSelect(matches[0]);
  return html`${text && html`<span class="cf-muted">${matches.length ? formatCount(matches.length, "matching node") : "No node matches"}</span>`}
    <input type="search" list="cf-nodes" class="form-control form-control-sm" placeholder="Find by name" aria-label="Find by name"
    onInput=${handleInput} onKeyDown=${handleKeyDown} /><datalist id="cf-nodes">${matches.map((name) => html`<option value=${name} />`)}</datalist>`;
}
