// Graph layout. Nodes are names in topological order; edges are [source, target].
import dagre from "./vendor/dagre.js";

// Beyond this many nodes and edges, dagre takes seconds and its output is too large to read.
const MAX_DAGRE_ELEMENTS = 220;
const NODE_HEIGHT = 44,
  TILE_SIZE = 16,
  TILE_PITCH = 19,
  LAYER_GAP = 70,
  PREFERRED_ROW_COUNT = 26;

export const computeLayout = (names, edges, getWidth) =>
  names.length + edges.length > MAX_DAGRE_ELEMENTS
    ? computeTiledLayout(names, edges)
    : computeDagreLayout(names, edges, getWidth);

function computeDagreLayout(names, edges, getWidth) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: 44, marginx: 16, marginy: 16 });
  const toNodeId = (name) => `n:${name}`; // a name such as "constructor" is not a safe property key
  for (const name of names) graph.setNode(toNodeId(name), { width: getWidth(name), height: NODE_HEIGHT });
  edges.forEach(([source, target, label], index) =>
    graph.setEdge(
      toNodeId(source),
      toNodeId(target),
      label ? { width: 6.2 * label.length, height: 14, labelpos: "c" } : {},
      `${index}`,
    ),
  );
  dagre.layout(graph);
  const lines = edges.map(([source, target], index) => {
    const { points, x, y } = graph.edge(toNodeId(source), toNodeId(target), `${index}`);
    return { path: buildCurvePath(points), x, y };
  });
  return { ...graph.graph(), boxes: new Map(names.map((name) => [name, graph.node(toNodeId(name))])), lines };
}

function buildCurvePath([first, ...rest]) {
  const curves = rest.slice(0, -1).map((point, index) => {
    const next = rest[index + 1];
    const end = index === rest.length - 2 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });
  return `M${first.x},${first.y}${curves.join("") || `L${rest[0].x},${rest[0].y}`}`;
}

function groupParents(names, edges) {
  const parents = new Map(names.map((name) => [name, []]));
  for (const [source, target] of edges) parents.get(target).push(source);
  return parents;
}

export function computeDepths(names, edges) {
  const depths = new Map();
  for (const [name, parents] of groupParents(names, edges)) {
    depths.set(
      name,
      parents.reduce((maxDepth, parent) => Math.max(maxDepth, (depths.get(parent) ?? -1) + 1), 0),
    );
  }
  return depths;
}

// Each layer becomes a block of tiles, sorted by the mean position of their parents. Linear time, except for the sort.
function computeTiledLayout(names, edges) {
  const [parents, layers] = [groupParents(names, edges), []];
  for (const [name, depth] of computeDepths(names, edges)) (layers[depth] ??= []).push(name);
  const rowCount = Math.min(
    Math.max(...layers.map((layer) => layer.length)),
    Math.max(PREFERRED_ROW_COUNT, Math.ceil(Math.sqrt(names.length / 3))),
  );
  const boxes = new Map();
  let left = 16;
  for (const layer of layers) {
    const barycenters = new Map(
      layer.map((name) => [name, computeMean(parents.get(name).map((parent) => boxes.get(parent)?.y ?? 0))]),
    );
    layer.sort((first, second) => barycenters.get(first) - barycenters.get(second));
    const columnCount = Math.ceil(layer.length / rowCount);
    const top = 24 + ((rowCount - Math.ceil(layer.length / columnCount)) * TILE_PITCH) / 2;
    layer.forEach((name, index) =>
      boxes.set(name, {
        left,
        right: left + (columnCount - 1) * TILE_PITCH + TILE_SIZE,
        x: left + TILE_SIZE / 2 + (index % columnCount) * TILE_PITCH,
        y: top + Math.floor(index / columnCount) * TILE_PITCH,
        width: TILE_SIZE,
        height: TILE_SIZE,
      }),
    );
    left += columnCount * TILE_PITCH + LAYER_GAP;
  }
  const lines = edges.map(([source, target]) => {
    const [from, to] = [boxes.get(source), boxes.get(target)];
    return { path: `M${from.x},${from.y}L${to.x},${to.y}`, layerPath: `M${from.right},${from.y}L${to.left},${to.y}` };
  });
  return { width: left - LAYER_GAP + 16, height: rowCount * TILE_PITCH + 32, boxes, lines, tiled: true };
}

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);
