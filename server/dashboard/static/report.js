// The parts of a job's page that come from its report.
import { barChart } from "./charts.js";
import { h } from "./dom.js";
import { change, count, duration, fusionsOf, plural, shortOperator, size, times } from "./format.js";
import { speedOf } from "./gains.js";
import { badge, breakable, card, longTable, name, notice } from "./parts.js";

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

const bars = (numbers, most) => numbers.map((number) => h("span", { style: { width: `${(100 * number) / most}%` } }));

export const notesOf = ({ notes = [], counters }) => [
  !fusionsOf({ counters }) && notice("Nothing was rewritten", "The selected passes found nothing to do.", "warn"),
  notes.map(({ option, message, model }) => notice(`Note on ${option}${model ? ` for ${model}` : ""}`, message, "warn")),
];

export function modelsCard({ models }) {
  const rows = Object.entries(models).map(([path, report]) => [
    [name(path), " ", report.verification && badge(report.verification.verdict)],
    `${count(report.nodes.before)} → ${count(report.nodes.after)}`,
    speedOf(report) ? times(speedOf(report).speedup) : "–",
    count(report.declined.length),
    size(report.bytes.after),
  ]);
  return card("Models", h("span.muted", {}, count(rows.length)),
    longTable(["Model", "Nodes.number.wide-only", "Speed-up.number", "Declined.number.wide-only", "Size.number"], rows));
}

export function timeCard({ operators, original_ms: before, result_ms: after, workload, threads, processor }, { path, isAlone }) {
  const most = Math.max(...operators.flatMap(({ original_ms, result_ms }) => [original_ms, result_ms]));
  const time = (ms) => (ms ? duration(ms) : "–");
  return card(isAlone ? "Time by operator" : `Time by operator of ${path}`, h("span.muted", {}, `${duration(before)} → ${duration(after)} in all`),
    longTable(["Operator", "Before.number", "After.number", "Change.bars.wide-only"], operators.map(({ op, original_ms, result_ms }) =>
      [breakable(op), time(original_ms), time(result_ms), bars([original_ms, result_ms], most)])),
    h("small", {}, `As ONNX Runtime runs them after its own rewrites, on ${workload}, with ${plural(threads, "thread")} of ${processor}.`));
}

export function countersCard({ counters }, signal) {
  const title = "Rewrites by pass";
  const busy = Object.entries(counters).filter(([, number]) => number).sort((a, b) => b[1] - a[1]);
  if (!busy.length) return null;
  const chart = barChart(title, signal, { isHorizontal: true });
  chart.set(busy.map(([pass]) => pass), [{ label: "Rewrites", tone: "accent", data: busy.map(([, number]) => number) }]);
  return card(title, h("span.muted", {}, `${count(fusionsOf({ counters }))} in all`), chart.element);
}

export function operatorsCard({ ops, nodes }) {
  const [before, after] = [ops.before, ops.after].map((counts) => new Map(Object.entries(counts)));
  const rows = [...new Set([...before.keys(), ...after.keys()])]
    .map((op) => ({ op, was: before.get(op) ?? 0, is: after.get(op) ?? 0 }))
    .sort((a, b) => !b.was - !a.was || Math.abs(b.is - b.was) - Math.abs(a.is - a.was));
  const most = rows.reduce((top, { was, is }) => Math.max(top, was, is), 1);
  const total = `${count(nodes.before)} → ${plural(nodes.after, "node")}, ${change(nodes.before, nodes.after)}`;
  return card("Operators", h("span.muted", {}, total),
    longTable(["Operator", "Before.number", "After.number", "Change.bars.wide-only"], rows.map(({ op, was, is }) =>
      [[breakable(shortOperator(op)), " ", !was && badge("new")], count(was), count(is), bars([was, is], most)])));
}

export function declinesCard({ declined }) {
  if (!declined.length) return null;
  const groups = [...new Set(declined.map(({ code }) => code))]
    .map((code) => declined.filter((each) => each.code === code))
    .sort((a, b) => b.length - a.length);
  return card("Declined", h("span.muted", {}, count(declined.length)),
    groups.map((group, index) => h("details", { open: index === 0 },
      h("summary", {}, REASONS[group[0].code] ?? group[0].code, " ", badge(count(group.length))),
      longTable(["Cause"], group.slice(0, DECLINES_SHOWN).map(({ pass, node, message, model }) =>
        [[breakable(message), h("small", {}, pass, node && [" at ", name(node)], model && [" in ", name(model)])]]), 4),
      group.length > DECLINES_SHOWN && h("small", {}, `The report lists ${count(group.length - DECLINES_SHOWN)} more.`))));
}
