// What is known of one node of a drawing.
import { h } from "./dom.js";
import { plural } from "./format.js";
import { badge, breakable, name } from "./parts.js";
import { shapeOf } from "./ports.js";

const group = (title, items) => items?.length > 0 && h("div", {}, h("h4", {}, title), h("ul", {}, items));
const portItem = (port) => h("li", {}, name(shapeOf(port)), h("small", {}, name(port.name)));
const nodeItem = (node) => h("li", {}, breakable(node.op), h("small", {}, name(node.name)));

/** `kin` are the nodes of the other drawing that it replaced, or that replaced it. One rewrite may make several `partners`. */
export function nodeDetails(node, isResult, kin, partners) {
  return [
    h("div", {}, h("h3", {}, node.op, " ", node.is_new && badge("new")), h("small", {}, name(node.name))),
    group("Attributes", node.attributes?.map((each) => h("li", {}, name(`${each.name} = ${each.value}`)))),
    group("Reads", node.reads?.map(portItem)),
    group("Writes", node.writes?.map(portItem)),
    isResult
      ? kin.length > 0 && h("details", { open: kin.length <= 4 },
        h("summary", {}, `Replaced ${plural(kin.length, "node")}`, partners > 0 && `, with ${plural(partners, "other")}`), h("ul", {}, kin.map(nodeItem)))
      : group("Replaced by", kin.map(nodeItem)),
  ];
}
