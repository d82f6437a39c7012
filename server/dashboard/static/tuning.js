// The candidates of a search, and which of them is the result.
import { h } from "./dom.js";
import { plural, size } from "./format.js";
import { badge, card, notice, scrolling, table } from "./parts.js";

function rowOf({ summary, plan, reason, chosen, fits, speedup, spread, drift, bytes }) {
  const figures = speedup === null ? ["", ""] : [`${speedup.toFixed(2)} ± ${spread.toFixed(2)}`, drift.toPrecision(2)];
  return [
    h("span", { title: plan }, summary, reason && h("small", {}, ` ${reason}`)),
    ...figures, bytes === null ? "" : size(bytes), chosen ? badge("chosen") : fits ? "fits" : "",
  ];
}

export function tuningCard({ candidates, max_drift, measure, samples, timing, notes, is_complete }) {
  const facts = [
    samples.examples.held_out && `Drift on ${plural(samples.examples.held_out, "held-out example")}`,
    timing && `timed on ${timing.workload}, with ${plural(timing.threads, "thread")} of ${timing.processor}`,
  ];
  // The list scrolls, and the result is often the last to be measured.
  const ranked = [...candidates].sort((a, b) => b.chosen - a.chosen);
  return card("Search", h("span.muted", {}, `${measure} drift of at most ${max_drift}`),
    !is_complete && notice("The time was up", "This is the best candidate so far.", "warn"),
    notes.map((note) => notice("Note", note, "warn")),
    scrolling("Candidates", table(["Candidate", "Speed-up.number", "Drift.number", "Size.number", "Result.number"], ranked.map(rowOf))),
    h("small", {}, facts.filter(Boolean).join(" · ")),
    h("small", {}, "The plan that makes it again:"), h("pre", {}, ranked[0].plan));
}
