// Draws one repeated block before and after.
import { h, svg } from "./dom.js";
import { plural } from "./format.js";
import { layOut } from "./layout.js";
import { button, card } from "./parts.js";

const NODE_HEIGHT = 24;
const MARGIN = 4;
const LABEL_MAX = 40;

function boxesOf(nodes) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `500 12px ${getComputedStyle(document.body).fontFamily}`;
  return nodes.map((node) => {
    const label = node.op.slice(0, LABEL_MAX);
    return { label, width: pen.measureText(label).width + 20, height: NODE_HEIGHT };
  });
}

/** Rounds each corner of the line through `points`. */
function curve(points) {
  const last = points.at(-1);
  const bends = points.slice(1, -1).map(({ x, y }, index) => {
    const next = points[index + 2];
    return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
  });
  return `M${points[0].x},${points[0].y}${bends.join("")}L${last.x},${last.y}`;
}

function drawNode(node, { x, y, width, height, label }) {
  return svg("g", { class: node.is_new ? "node new" : "node", transform: `translate(${x},${y})` },
    svg("title", {}, node.name ? `${node.op}: ${node.name}` : node.op),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6 }),
    svg("text", {}, label));
}

function viewBoxOf(shapes) {
  let [left, right, bottom] = [0, 0, 0];
  for (const { x, y, width = 0, height = 0 } of shapes) {
    left = Math.min(left, x - width / 2);
    right = Math.max(right, x + width / 2);
    bottom = Math.max(bottom, y + height / 2);
  }
  return [left - MARGIN, -MARGIN, right - left + 2 * MARGIN, bottom + 2 * MARGIN];
}

function draw(nodes, side) {
  const { boxes, lines } = layOut(nodes, boxesOf(nodes));
  return svg("svg", { viewBox: viewBoxOf([...boxes, ...lines.flat()]).join(" ") },
    svg("marker", { id: `arrow-${side}`, viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 4.5, markerHeight: 4.5, orient: "auto" },
      svg("path", { d: "M0,0L6,3L0,6z" })),
    lines.map((points) => svg("path", { d: curve(points), "marker-end": `url(#arrow-${side})` })),
    nodes.map((node, index) => drawNode(node, boxes[index])));
}

export function blockCard(block) {
  const sides = [["Before", block.before], ["After", block.after]].map(([side, nodes]) => {
    const picture = draw(nodes, side);
    const pane = h("div.drawing", { tabindex: 0, role: "group", "aria-label": side }, picture);
    const caption = h("figcaption", {}, h("h3", {}, `${side} `, h("span.muted", {}, plural(nodes.length, "node"))));
    return { picture, pane, figure: h("figure", {}, caption, pane) };
  });
  const resize = (scaleOf) => () => {
    for (const { picture, pane } of sides) {
      const { width, height } = picture.viewBox.baseVal;
      const fit = { across: (pane.clientWidth - 24) / width, down: (pane.clientHeight - 25) / height };
      const scale = scaleOf(picture.clientWidth / width, fit);
      picture.style.width = `${width * Math.min(Math.max(scale, 0.02), 3)}px`;
      pane.scrollLeft = (pane.scrollWidth - pane.clientWidth) / 2;
    }
  };
  requestAnimationFrame(resize((_, fit) => Math.min(1, Math.max(fit.across, 0.6))));
  const zoom = h("div.row", {},
    button("small", "Zoom out", resize((scale) => scale / 1.3)),
    button("small", "Zoom in", resize((scale) => scale * 1.3)),
    button("small", "Fit", resize((_, fit) => Math.min(1, fit.across, fit.down))));
  return card(block.repeats > 1 ? `One of ${block.repeats} repeated blocks` : "The graph", zoom,
    h("div.columns", {}, sides.map(({ figure }) => figure)),
    h("small", {}, "New operators are filled, and constants are left out. Point at a node for its name."));
}
