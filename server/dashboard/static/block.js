// Draws one repeated block before and after.
import { h, show, svg } from "./dom.js";
import { plural } from "./format.js";
import { layOut } from "./layout.js";
import { nodeDetails } from "./node.js";
import { button, card } from "./parts.js";

const NODE_HEIGHT = 24;
const MARGIN = 4;
const LABEL_MAX = 40;
const PANE = { height: 720, padding: 12 };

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

function drawNode(node, { x, y, width, height, label }, onclick) {
  const onkeydown = (event) => event.key === "Enter" && onclick();
  const control = { role: "button", tabindex: node.is_new ? 0 : -1, onclick, onkeydown };
  return svg("g", { class: node.is_new ? "node new" : "node", transform: `translate(${x},${y})`, ...control },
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

function draw(nodes, side, onPick) {
  const { boxes, lines } = layOut(nodes, boxesOf(nodes));
  return svg("svg", { viewBox: viewBoxOf([...boxes, ...lines.flat()]).join(" ") },
    svg("marker", { id: `arrow-${side}`, viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 4.5, markerHeight: 4.5, orient: "auto" },
      svg("path", { d: "M0,0L6,3L0,6z" })),
    lines.map((points) => svg("path", { d: curve(points), "marker-end": `url(#arrow-${side})` })),
    nodes.map((node, index) => drawNode(node, boxes[index], () => onPick(index))));
}

export function blockCard(block) {
  const details = h("div.node-details", { role: "region", "aria-label": "Node", "aria-live": "polite" });
  const sides = [["Before", block.before], ["After", block.after]].map(([side, nodes]) => {
    const picture = draw(nodes, side, (index) => {
      pick(side === "After", index);
      if (details.getBoundingClientRect().top > innerHeight) details.scrollIntoView({ block: "nearest" });
    });
    const pane = h("div.drawing", { tabindex: 0, role: "group", "aria-label": side }, picture);
    const caption = h("figcaption", {}, h("h3", {}, `${side} `, h("span.muted", {}, plural(nodes.length, "node"))));
    return { nodes, picture, pane, shapes: [...picture.querySelectorAll(".node")], figure: h("figure", {}, caption, pane) };
  });

  function pick(isResult, index) {
    const [own, other] = isResult ? [sides[1], sides[0]] : sides;
    const kin = isResult
      ? own.nodes[index].replaces ?? []
      : other.nodes.flatMap((node, place) => (node.replaces?.includes(index) ? place : []));
    for (const shape of [...own.shapes, ...other.shapes]) shape.classList.remove("picked", "kin");
    own.shapes[index].classList.add("picked");
    for (const place of kin) other.shapes[place].classList.add("kin");
    const partners = own.nodes.filter((node, place) => place !== index && node.replaces?.includes(kin.at(-1))).length;
    show(details, nodeDetails(own.nodes[index], isResult, kin.map((place) => other.nodes[place]), partners));
  }

  const resize = (scaleOf) => () => {
    for (const { picture, pane } of sides) {
      const { width, height } = picture.viewBox.baseVal;
      const room = (length) => length - 2 * PANE.padding - 1;
      const whole = Math.min(1, room(pane.offsetWidth) / width, room(PANE.height) / height);
      picture.style.width = `${width * Math.min(Math.max(scaleOf(picture.clientWidth / width), whole), 3)}px`;
      pane.scrollLeft = (pane.scrollWidth - pane.clientWidth) / 2;
    }
  };
  const fit = resize(() => 0);
  const zoom = h("div.row", {},
    button("small", "Zoom out", resize((scale) => scale / 1.3)),
    button("small", "Zoom in", resize((scale) => scale * 1.3)),
    button("small", "Fit", fit));
  const weights = block.after.map((node) => (node.replaces?.length ?? 0) + (node.reads?.length ?? 0));
  if (weights.length) pick(true, weights.indexOf(Math.max(...weights)));
  for (const { pane } of sides) Object.assign(pane.style, { maxHeight: `${PANE.height}px`, padding: `${PANE.padding}px` });
  requestAnimationFrame(fit);
  return card(block.repeats > 1 ? `One of ${block.repeats} repeated blocks` : "The graph", zoom,
    h("div.block", {}, sides.map(({ figure }) => figure), details),
    h("small", {}, "New operators are filled, and constants are left out. Click a node to see it and what it replaced."));
}
