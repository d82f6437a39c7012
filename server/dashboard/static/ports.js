// Values with their types and shapes: a model's inputs and outputs, or a node's.
import { h } from "./dom.js";
import { count } from "./format.js";
import { card, longTable, name } from "./parts.js";

export const shapeOf = ({ type, dims }) => (dims ? `${type} [${dims.map((dim) => dim ?? "?").join(", ")}]` : type);

function tablesOf({ inputs, outputs, left_out }) {
  const list = (title, ports) => ports.length > 0
    && longTable([title, "Type and shape"], ports.map((port) => [name(port.name), name(shapeOf(port))]), 6);
  return [
    h("div.columns", {}, list("Input", inputs), list("Output", outputs)),
    left_out > 0 && h("small", {}, `${count(left_out)} more are not listed.`),
  ];
}

/** `models` has each one's path and report. */
export function interfaceCard(models) {
  const known = models.filter(([, report]) => report.interface);
  const folded = ([path, report], index) =>
    h("details", { open: index === 0 }, h("summary", {}, name(path)), tablesOf(report.interface));
  return known.length > 0 && card("Inputs and outputs", h("span.muted", {}, "of the result"),
    models.length > 1 ? known.map(folded) : tablesOf(known[0][1].interface));
}
