// The candidates of a search: speed against drift, and how to make any of them.
import { frontierChart } from "./charts.js";
import { commandLine } from "./curl.js";
import { h, show } from "./dom.js";
import { figure, plural, size, times } from "./format.js";
import { badge, button, card, longTable, meter, notice } from "./parts.js";
import { commandFor, fieldsFor, start } from "./remake.js";

const COLUMNS = ["Candidate", "Speed-up.number", "Drift.number", "Size.number.wide-only"];

function rowOf({ summary, reason, chosen, speedup, spread, drift, bytes }, radio) {
  return [
    h("label.check", {}, radio, h("span", {}, summary, " ", chosen && badge("chosen"), reason && h("small", {}, reason))),
    speedup === null ? "–" : [times(speedup), h("small", {}, `± ${spread.toFixed(2)}`)],
    drift === null ? "–" : figure(drift),
    bytes === null ? "–" : size(bytes),
  ];
}

function maker({ job, path, isAlone }, candidate, signal) {
  const fields = isAlone && fieldsFor(job, candidate.plan);
  const status = h("div.stack");
  const make = button("primary", "Make this candidate", async () => {
    const progress = meter("Upload");
    show(status, progress.element);
    make.disabled = true;
    try {
      await start(fields, (done, total) => progress.set(`${size(done)} of ${size(total)}`, done, total), signal);
    } catch (error) {
      show(status, notice("The job was not accepted", error.message));
      make.disabled = false;
    }
  });
  const { line, copy } = commandLine();
  show(line, commandFor(job, path, candidate.plan).map((word, index) => [index > 0 && " ", h("span.word", {}, word)]));
  return [
    h("div.row.apart", {}, h("h3", {}, `To make: ${candidate.summary}`), h("div.row", {}, copy, fields && make)),
    status, line,
    h("small", {}, `${fields ? "Or run" : "The service keeps no source, so run"} this where the model is. It needs no search.`),
  ];
}

/** `model` has the `job`, its `path` in a folder, and whether it `isAlone` there. */
export function tuningCard({ candidates, max_drift, measure, samples, timing, notes, is_complete }, model, signal) {
  const ranked = [...candidates].sort((a, b) => b.chosen - a.chosen || (b.speedup ?? 0) - (a.speedup ?? 0));
  const measured = ranked.filter(({ speedup }) => speedup !== null);
  const radios = ranked.map((each) => h("input", { type: "radio", name: `candidate ${model.path}`, onchange: () => pick(each) }));
  const chart = measured.length > 1 && frontierChart(measured, { budget: max_drift, measure }, pick, signal);
  const making = h("div.stack.divided");

  function pick(candidate) {
    radios[ranked.indexOf(candidate)].checked = true;
    if (chart) chart.mark(candidate);
    show(making, maker(model, candidate, signal));
  }

  const facts = [
    samples.examples.held_out && `Drift on ${plural(samples.examples.held_out, "held-out example")}`,
    timing && `timed on ${timing.workload}, with ${plural(timing.threads, "thread")} of ${timing.processor}`,
  ];
  if (ranked.length) pick(ranked[0]);
  return card(model.isAlone ? "Search" : `Search for ${model.path}`, h("span.muted", {}, `${measure} drift of at most ${max_drift}`),
    !is_complete && notice("The time was up", "This is the best candidate so far.", "warn"),
    notes.map((note) => notice("Note", note, "warn")),
    h("div.columns", {}, chart && chart.element, longTable(COLUMNS, ranked.map((each, index) => rowOf(each, radios[index])), 5)),
    h("small", {}, facts.filter(Boolean).join(" · ")),
    making);
}
