// The precision that a search gave each product, convolution and table, layer by layer.
import { h } from "./dom.js";
import { count } from "./format.js";
import { card, longTable, name } from "./parts.js";

const TONES = { float: "plain", int4_weights: "warn", int8_weights: "good" };
const tag = (precision, text = precision) => h(`span.badge.${TONES[precision] ?? "busy"}`, {}, text);

function groupBy(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return groups;
}

/** A layer is a name up to its first number that stands between separators. */
function placeOf({ node, weight }) {
  const match = [node, weight ?? ""].map((text) => /^(.*?[./]\d+)[./](.+)$/s.exec(text)).find(Boolean);
  return match ? { layer: match[1], part: match[2] } : { layer: "", part: node || weight };
}

export function precisionsCard({ sites }, { path, isAlone }) {
  if (!sites.length) return null;
  const byPrecision = (some) => [...groupBy(some, ({ precision }) => precision)];
  const layers = groupBy(sites.map((site) => ({ ...site, ...placeOf(site) })), ({ layer }) => layer);
  const rows = [...layers].map(([layer, own]) => [
    layer ? name(layer) : layers.size > 1 ? "Other nodes" : "All nodes",
    byPrecision(own).map(([precision, some]) => h("div.sites", {}, tag(precision), some.map(({ part }) => name(part)))),
  ]);
  return card(isAlone ? "Precision by layer" : `Precision by layer of ${path}`,
    h("div.row", {}, byPrecision(sites).map(([precision, some]) => tag(precision, `${count(some.length)} ${precision}`))),
    longTable(["Layer", "Precision of the result"], rows));
}
