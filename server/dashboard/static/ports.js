// Values with their types and shapes: a model's inputs and outputs, or a node's.
import { h } from "./dom.js";
import { count } from "./format.js";
import { card, longTable, name } from "./parts.js";

export const shapeOf = ({ type, dims }) => (dims ? `${type} [${dims.map((dim) => dim ?? "?").join(", ")}]` : type);

export function interfaceCard({ inputs, outputs, left_out }) {
  const list = (title, ports) => ports.length > 0
    && longTable([title, "Type and shape"], ports.map((port) => [name(port.name), name(shapeOf(port))]), 6);
  return card("Inputs and outputs", h("span.muted", {}, "of the result"),
    h("div.columns", {}, list("Input", inputs), list("Output", outputs)),
    left_out > 0 && h("small", {}, `${count(left_out)} more are not listed.`));
}
