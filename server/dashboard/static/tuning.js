// The candidates of a search: speed against drift, and how to make any of them.
import { frontierChart } from "./charts.js";
import { h } from "./dom.js";
import { figureBeside, plural, size, times } from "./format.js";
import { maker } from "./maker.js";
import { badge, breakable, card, longTable, notice, unfoldTo } from "./parts.js";

const COLUMNS = ["Candidate", "Speed-up.number", "Drift.number", "Size.number.wide-only"];

const wordsOf = (text) => text.split(" ").map((word) => [h("span.word", {}, breakable(word)), " "]);

function rowOf({ summary, reason, chosen, speedup, spread, drift, bytes }, budget, radio) {
  return [
    h("label.check", {}, radio, h("span", {}, wordsOf(summary), chosen && badge("chosen"), reason && h("small", {}, breakable(reason)))),
    speedup === null ? "–" : [times(speedup), h("small", {}, `± ${spread.toFixed(2)}`)],
    drift === null ? "–" : figureBeside(drift, budget),
    bytes === null ? "–" : size(bytes),
  ];
}

/** `model` has the `job`, its own `report`, its `path` in a folder, and whether it `isAlone` there. */
export function tuningCard({ candidates, max_drift, measure, samples, timing, notes, is_complete }, model, signal) {
  const ranked = [...candidates].sort((a, b) => b.chosen - a.chosen || (b.speedup ?? 0) - (a.speedup ?? 0));
  const measured = ranked.filter(({ speedup, drift }) => speedup !== null && drift !== null);
  const radios = ranked.map((each) => h("input", { type: "radio", name: `candidate ${model.path}`, onchange: () => pick(each) }));
  const chart = measured.length > 1 && frontierChart(measured, { budget: max_drift, measure }, pick, signal);
  const making = maker(model, signal);

  function pick(candidate) {
    const radio = radios[ranked.indexOf(candidate)];
    radio.checked = true;
    unfoldTo(radio);
    if (chart) chart.mark(candidate);
    making.set(candidate);
  }

  const facts = [
    samples.examples.held_out && `Drift on ${plural(samples.examples.held_out, "held-out example")}`,
    timing && `timed on ${timing.workload}, with ${plural(timing.threads, "thread")} of ${timing.processor}`,
  ];
  if (ranked.length) pick(ranked[0]);
  return card(model.isAlone ? "Search" : `Search for ${model.path}`, h("span.muted", {}, `${measure} drift of at most ${max_drift}`),
    !is_complete && notice("The time was up", "This is the best candidate so far.", "warn"),
    notes.map((note) => notice("Note", note, "warn")),
    h("div.columns", {}, chart && chart.element, longTable(COLUMNS, ranked.map((each, index) => rowOf(each, max_drift, radios[index])), 5)),
    h("small", {}, facts.filter(Boolean).join(" · ")),
    making.element);
}
