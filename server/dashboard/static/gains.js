// What a job gained and whether its result is right: the head of its page.
import { h } from "./dom.js";
import { count, duration, figure, plural, size, sum, times } from "./format.js";
import { figures } from "./parts.js";

/** The report of the job's only model, even if that came in a folder. Null for several. */
export function soleReport(report) {
  const all = Object.values(report.models ?? { report });
  return all.length === 1 ? all[0] : null;
}

const chosenOf = ({ tuning }) => tuning?.candidates.find((each) => each.chosen && each.speedup !== null);

/** A search's figure is from the samples, so it goes before that of the verification. */
export function speedOf(report) {
  const chosen = chosenOf(report);
  return chosen ? { ...report.tuning.timing, ...chosen } : report.verification?.timing;
}

function speedFigure(report) {
  const speeds = Object.values(report.models ?? { report }).map(speedOf).filter(Boolean);
  if (!speeds.length) return ["Speed-up", h("span.muted", {}, "Not timed"), "Ask to verify and time both models"];
  if (!soleReport(report)) {
    const all = speeds.map(({ speedup }) => speedup);
    return ["Speed-up", `${Math.min(...all).toFixed(2)}–${times(Math.max(...all))}`, `over ${plural(all.length, "timed model")}`];
  }
  const [{ speedup, spread, original_ms }] = speeds;
  const isNoise = Math.abs(speedup - 1) <= (spread ?? 0);
  const tone = isNoise ? "" : speedup > 1 ? ".faster" : ".slower";
  return ["Speed-up",
    [h(`span${tone}`, {}, times(speedup)), spread != null && h("span.spread", {}, ` ± ${spread.toFixed(2)}`)],
    `${duration(original_ms)} → ${duration(original_ms / speedup)}${isNoise ? ", within the noise" : ""}`];
}

function driftFigure(report) {
  const sole = soleReport(report);
  const chosen = sole && chosenOf(sole);
  if (chosen) {
    const { measure, max_drift, samples } = sole.tuning;
    return ["Drift", figure(chosen.drift), `${measure}, budget ${max_drift}${samples.are_real ? "" : ", on generated inputs"}`];
  }
  const { drift, sets = [], inputs, verdict } = report.verification ?? {};
  if (drift) return ["Drift", figure(drift.relative), `relative, on ${inputs} inputs`];
  if (verdict === "mismatch") return ["Drift", h("span.slower", {}, "Differs"), "see the verification"];
  const errors = sets.flatMap((set) => set.outputs).map(({ error }) => error).filter((error) => error !== null);
  if (sole && verdict === "verified" && errors.length) {
    return ["Drift", figure(errors.reduce((a, b) => Math.max(a, b))), `largest error, on ${inputs} inputs`];
  }
  if (verdict === "verified") return ["Drift", "Verified", "every model is within its tolerance"];
  return ["Drift", h("span.muted", {}, "Not measured"), report.exact ? "exact passes only" : "a lossy pass was applied"];
}

function sizeFigure({ bytes: { before, after } }) {
  const percent = Math.round((100 * (after - before)) / before);
  return ["Size", size(after), percent ? `${Math.abs(percent)}% ${percent < 0 ? "less" : "more"} than ${size(before)}` : `from ${size(before)}`];
}

/** It counts the result's operators, as a counter includes rewrites that a later one absorbed. */
function attentionFigure({ ops, declined }) {
  const isFused = (op) => /^(com\.microsoft\.\w*)?Attention$/.test(op);
  const fused = sum(Object.entries(ops.after).map(([op, number]) => (isFused(op) ? number : 0)));
  const missed = declined.filter(({ pass }) => pass === "attention");
  if (missed.some(({ node }) => !node)) return ["Attention", h("span.muted", {}, "Not fused"), "see what was declined"];
  return fused + missed.length > 0
    && ["Attention", `${count(fused)} of ${count(fused + missed.length)}`, missed.length ? "fused; see what was declined" : "fused"];
}

export function gains(report) {
  const runtime = report.runtime && ["Oldest runtime", report.runtime, "of ONNX Runtime"];
  const all = [speedFigure(report), driftFigure(report), sizeFigure(report), attentionFigure(report), runtime];
  return h("section", { "aria-label": "Gains" }, figures(...all.filter(Boolean)));
}
