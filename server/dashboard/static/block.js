// Draws one repeated block before and after.
import { h, show, svg } from "./dom.js";
import { plural } from "./format.js";
import { layOut } from "./layout.js";
import { nodeDetails } from "./node.js";
import { button, card } from "./parts.js";

const NODE_HEIGHT = 24;
const MARGIN = 4;
const LABEL_MAX = 40;
const ZOOM_STEP = 1.5;
const SCALE_MAX = 1.5;
const STEPS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity, Enter: 0, " ": 0 };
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
  const control = { role: "button", tabindex: -1, onclick };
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

/** Tab stops at one node of a drawing, and the arrow keys go from there to the others. */
function takeKeys(pane, shapes, onPick) {
  shapes[0]?.setAttribute("tabindex", 0);
  pane.addEventListener("focusin", ({ target }) => {
    if (shapes.includes(target)) for (const shape of shapes) shape.setAttribute("tabindex", shape === target ? 0 : -1);
  });
  pane.addEventListener("keydown", (event) => {
    const from = shapes.indexOf(event.target);
    if (from < 0 || !Object.hasOwn(STEPS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const to = Math.min(Math.max(from + STEPS[event.key], 0), shapes.length - 1);
    shapes[to].focus();
    onPick(to);
  });
}

/** Scrolls a drawing that is larger than its pane to its marked nodes. */
function centre(pane) {
  const marked = pane.querySelector(".picked") ?? [...pane.querySelectorAll(".kin")].at(-1) ?? pane.firstChild;
  const [inner, outer] = [marked, pane].map((each) => each.getBoundingClientRect());
  pane.scrollBy((inner.left + inner.right - outer.left - outer.right) / 2, (inner.top + inner.bottom - outer.top - outer.bottom) / 2);
}

/** The page opens on the fused node with the most inputs, which in a transformer is its attention. */
function mostTelling(nodes) {
  const weights = nodes.map(({ is_new, reads = [], replaces = [] }) =>
    is_new && 1 + replaces.length * (1 + reads.length));
  return weights.indexOf(weights.reduce((a, b) => (b > a ? b : a)));
}

export function blockCard(block, signal) {
  const details = h("div.node-details", { role: "region", "aria-label": "Node", "aria-live": "polite" });
  const sides = [["Before", block.before], ["After", block.after]].map(([side, nodes]) => {
    const picture = draw(nodes, side, (index) => {
      pick(side === "After", index);
      if (details.getBoundingClientRect().top > innerHeight) details.scrollIntoView({ block: "nearest" });
    });
    const pane = h("div.drawing", { role: "group", "aria-label": side }, picture);
    const shapes = [...picture.querySelectorAll(".node")];
    takeKeys(pane, shapes, (index) => pick(side === "After", index));
    const caption = h("figcaption", {}, h("h3", {}, `${side} `, h("span.muted", {}, plural(nodes.length, "node"))));
    return { nodes, picture, pane, shapes, figure: h("figure", {}, caption, pane) };
  });

  function pick(isResult, index) {
    const [own, other] = isResult ? [sides[1], sides[0]] : sides;
    const kin = isResult
      ? own.nodes[index].replaces ?? []
      : other.nodes.flatMap((node, place) => (node.replaces?.includes(index) ? place : []));
    for (const shape of [...own.shapes, ...other.shapes]) shape.classList.remove("picked", "kin");
    own.shapes[index].classList.add("picked");
    for (const place of kin) other.shapes[place].classList.add("kin");
    if (kin.length) centre(other.pane);
    const partners = own.nodes.filter((node, place) => place !== index && node.replaces?.some((each) => kin.includes(each))).length;
    show(details, nodeDetails(own.nodes[index], isResult, kin.map((place) => other.nodes[place]), partners));
  }

  let magnification = 1;
  function magnify(next) {
    const fits = sides.map(({ picture, pane }) => {
      const { width, height } = picture.viewBox.baseVal;
      const room = (length) => length - 2 * PANE.padding - 1;
      return Math.min(1, room(pane.offsetWidth) / width, room(PANE.height) / height);
    });
    magnification = Math.max(1, Math.min(next, SCALE_MAX / Math.min(...fits)));
    sides.forEach(({ picture, pane }, index) => {
      picture.style.width = `${picture.viewBox.baseVal.width * Math.min(fits[index] * magnification, SCALE_MAX)}px`;
      centre(pane);
    });
  }
  const zoom = h("div.row", {},
    button("small", "Zoom out", () => magnify(magnification / ZOOM_STEP)),
    button("small", "Zoom in", () => magnify(magnification * ZOOM_STEP)),
    button("small", "Fit", () => magnify(1)));
  if (block.after.length) pick(true, mostTelling(block.after));
  for (const { pane } of sides) Object.assign(pane.style, { maxHeight: `${PANE.height}px`, padding: `${PANE.padding}px` });
  requestAnimationFrame(() => magnify(1));
  // A phone also reports a resize when its address bar slides away.
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth !== width) magnify(magnification);
    width = innerWidth;
  }, { signal });
  return card(block.repeats > 1 ? `One of ${block.repeats} repeated blocks` : "The graph", zoom,
    h("div.block", {}, sides.map(({ figure }) => figure), details),
    h("small", {}, "New operators are filled, and constants are left out. Click a node, or go to it with the arrow keys, to see it and what it replaced."));
}
