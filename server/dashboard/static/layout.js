// Places a graph's nodes in rows. A layout is `boxes`, one for each node, and `lines` of points.

const GAP = { across: 14, down: 18 };

// dagre adds a node for each row that an edge crosses, and takes seconds on a few thousand.
const DAGRE_CROSSINGS_MAX = 1000;

function withDagre(boxes, edges) {
  const graph = new dagre.graphlib.Graph().setGraph({ nodesep: GAP.across, edgesep: 10, ranksep: GAP.down });
  boxes.forEach((box, index) => graph.setNode(`${index}`, box));
  for (const [from, to] of edges) graph.setEdge(`${from}`, `${to}`, {});
  dagre.layout(graph);
  return { boxes, lines: graph.edges().map((edge) => graph.edge(edge).points) };
}

/** Fills each row from the left. Edges may pass behind nodes. */
function inPlainRows(boxes, edges, rows) {
  const filled = [];
  boxes.forEach((box, index) => {
    const left = filled[rows[index]] ?? 0;
    box.x = left + box.width / 2;
    box.y = rows[index] * (box.height + GAP.down) + box.height / 2;
    filled[rows[index]] = left + box.width + GAP.across;
  });
  const lines = edges.map(([from, to]) => {
    const start = { x: boxes[from].x, y: boxes[from].y + boxes[from].height / 2 };
    const end = { x: boxes[to].x, y: boxes[to].y - boxes[to].height / 2 };
    const bow = Math.min(20 * (rows[to] - rows[from] - 1), 160);
    return [start, { x: (start.x + end.x) / 2 - bow, y: (start.y + end.y) / 2 }, end];
  });
  return { boxes, lines };
}

/** Each box has a width and a height, and gets the x and y of its centre. */
export function layOut(nodes, boxes) {
  const edges = nodes.flatMap((node, index) => [...new Set(node.inputs)].map((input) => [input, index]));
  const rows = nodes.map(() => 0);
  for (const [from, to] of edges) rows[to] = Math.max(rows[to], rows[from] + 1);
  const crossings = edges.reduce((total, [from, to]) => total + rows[to] - rows[from], 0);
  return nodes.length && crossings <= DAGRE_CROSSINGS_MAX ? withDagre(boxes, edges) : inPlainRows(boxes, edges, rows);
}
