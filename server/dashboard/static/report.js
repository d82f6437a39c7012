// The parts of a job's page that come from its report.
import { barChart } from "./charts.js";
import { h } from "./dom.js";
import { change, count, fusionsOf, plural, runTime, shortOperator, size } from "./format.js";
import { badge, card, empty, figures, scrolling, table } from "./parts.js";

const DECLINES_SHOWN = 200;
const REASONS = {
  constant: "A constant has another value",
  shape: "A shape does not fit, or is not known",
  type: "An element type does not fit",
  layout: "The layout differs",
  shared_value: "An inner value is needed elsewhere",
  unexpected_op: "Another operator is in the way",
  target: "The target has no such operator",
  needs_assumption: "It needs a promise about the inputs",
  data_not_sent: "A data file was not sent",
  no_gain: "Quantizing it would gain nothing",
  kept: "You asked to keep it in float",
  unseen: "The samples did not reach it",
};

export function reportFigures(job, { nodes, bytes, counters, exact }) {
  const busy = Object.values(counters).filter(Boolean).length;
  return figures(
    ["Nodes", `${count(nodes.before)} → ${count(nodes.after)}`, change(nodes.before, nodes.after)],
    ["Rewrites", count(fusionsOf({ counters })), `by ${busy} of ${Object.keys(counters).length} passes`],
    ["Size", size(bytes.after), `from ${size(bytes.before)}`],
    ["Time", runTime(job), exact ? "exact passes only" : "a lossy pass was applied"]);
}

export function modelsCard({ models }) {
  const rows = Object.entries(models).map(([path, { nodes, bytes, counters, declined, verification }]) => [
    [h("code", {}, path), " ", verification && badge(verification.verdict)],
    `${count(nodes.before)} → ${count(nodes.after)}`,
    count(fusionsOf({ counters })),
    count(declined.length),
    size(bytes.after),
  ]);
  return card("Models", h("span.muted", {}, count(rows.length)), scrolling("The folder's models",
    table(["Model", "Nodes.number", "Rewrites.number", "Declined.number.wide-only", "Size.number"], rows)));
}

export function countersCard({ counters }, signal) {
  const title = "Rewrites by pass";
  const busy = Object.entries(counters).filter(([, number]) => number).sort((a, b) => b[1] - a[1]);
  if (!busy.length) return card(title, null, empty("Nothing was rewritten", "The selected passes found nothing to do."));
  const chart = barChart(title, signal, { isHorizontal: true });
  chart.set(busy.map(([name]) => name), [{ label: "Rewrites", tone: "accent", data: busy.map(([, number]) => number) }]);
  return card(title, null, chart.element);
}

export function operatorsCard({ ops }) {
  const [before, after] = [ops.before, ops.after].map((counts) => new Map(Object.entries(counts)));
  const rows = [...new Set([...before.keys(), ...after.keys()])]
    .map((name) => ({ name, was: before.get(name) ?? 0, is: after.get(name) ?? 0 }))
    .sort((a, b) => !b.was - !a.was || Math.abs(b.is - b.was) - Math.abs(a.is - a.was));
  const most = rows.reduce((top, { was, is }) => Math.max(top, was, is), 1);
  const bar = (number) => h("span", { style: { width: `${(100 * number) / most}%` } });
  return card("Operators", h("span.muted", {}, `${before.size} → ${plural(after.size, "kind")}`),
    scrolling("Operators before and after", table(
      ["Operator", "Before.number", "After.number", "Change.bars.wide-only"],
      rows.map(({ name, was, is }) => [
        [shortOperator(name), " ", !was && h("span.badge.busy", {}, "new")], count(was), count(is), [bar(was), bar(is)],
      ]))));
}

export function declinesCard({ declined }) {
  const groups = [...new Set(declined.map(({ code }) => code))]
    .map((code) => declined.filter((each) => each.code === code))
    .sort((a, b) => b.length - a.length);
  return card("Declined", groups.length > 0 && h("span.muted", {}, count(declined.length)),
    !groups.length && empty("No near misses", "No pass left a likely match unfused."),
    groups.map((group, index) => h("details", { open: index === 0 },
      h("summary", {}, REASONS[group[0].code] ?? group[0].code, " ", badge(count(group.length))),
      h("ul.declines", { tabindex: 0 },
        group.slice(0, DECLINES_SHOWN).map(({ pass, node, message, model }) =>
          h("li", {}, message, h("small", {}, pass, node && [" at ", h("code", {}, node)], model && [" in ", h("code", {}, model)]))),
        group.length > DECLINES_SHOWN && h("li.muted", {}, `The report lists ${count(group.length - DECLINES_SHOWN)} more.`)))));
}
