// What a job gained and whether its result is right: the head of its page.
import { h } from "./dom.js";
import { count, duration, figure, figureBeside, plural, size, sum, times } from "./format.js";
import { figures } from "./parts.js";

const reportsOf = (report) => Object.values(report.models ?? { report });
const chosenOf = ({ tuning }) => tuning?.candidates.find((each) => each.chosen && each.speedup !== null);

/** A search's figure is from the samples, so it goes before that of the verification. */
export function speedOf(report) {
  const chosen = chosenOf(report);
  return chosen ? { ...report.tuning.timing, ...chosen } : report.verification?.timing;
}

function speedFigure(report, options) {
  const speeds = reportsOf(report).map(speedOf).filter(Boolean);
  if (!speeds.length) {
    const wasAsked = options.verify_timing || "max_drift" in options;
    return ["Speed-up", h("span.muted", {}, "Not timed"), wasAsked ? "the job did not get that far" : "ask to verify and time both models"];
  }
  if (reportsOf(report).length > 1) {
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

const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b));

function driftFigure(report) {
  const all = reportsOf(report);
  const among = all.length > 1 ? `, the most of ${all.length} models` : "";
  const { drift, inputs, verdict } = report.verification ?? {};
  if (verdict === "mismatch") return ["Drift", h("span.slower", {}, "Differs"), "see the verification"];
  if (all.every(chosenOf)) {
    const { measure, max_drift, samples } = all[0].tuning;
    return ["Drift", figureBeside(largest(all.map((each) => chosenOf(each).drift)), max_drift),
      `${measure}, budget ${max_drift}${samples.are_real ? "" : ", on generated inputs"}${among}`];
  }
  if (drift) return ["Drift", figure(drift.relative), `relative, on ${inputs} inputs${among}`];
  const outputs = all.flatMap(({ verification }) => verification?.sets ?? []).flatMap((set) => set.outputs);
  const errors = outputs.map(({ error }) => error).filter((error) => error !== null);
  if (verdict === "verified" && errors.length) return ["Drift", figure(largest(errors)), `largest error, on ${inputs} inputs${among}`];
  if (verdict === "verified") return ["Drift", "Verified", "every output is within its tolerance"];
  return ["Drift", h("span.muted", {}, "Not measured"), report.exact ? "exact passes only" : "a lossy pass was applied"];
}

function sizeFigure({ bytes: { before, after } }) {
  const percent = Math.round((100 * (after - before)) / before);
  if (size(after) === size(before)) return ["Size", size(after), "as before"];
  return ["Size", size(after), percent ? `${Math.abs(percent)}% ${percent < 0 ? "less" : "more"} than ${size(before)}` : `from ${size(before)}`];
}

/** It counts the result's operators, as a counter includes rewrites that a later one absorbed. */
function attentionFigure({ ops, declined, passes }) {
  const isFused = (op) => /^(com\.microsoft\.\w*)?Attention$/.test(op);
  const fused = sum(Object.entries(ops.after).map(([op, number]) => (isFused(op) ? number : 0)));
  const declines = declined.filter(({ pass }) => pass === "attention");
  const missed = declines.filter(({ node }) => node).length;
  // Where the pass as a whole did not run, any Softmax may be an attention.
  const isUncounted = ops.after.Softmax && (missed < declines.length || !passes.includes("attention"));
  const why = declines.length ? "see what was declined" : "its pass was left out";
  if (isUncounted) return fused ? ["Attention", count(fused), `fused; ${why}`] : ["Attention", h("span.muted", {}, "Not fused"), why];
  return fused + missed > 0 && ["Attention", `${count(fused)} of ${count(fused + missed)}`, missed ? `fused; ${why}` : "fused"];
}

export function gains(report, options) {
  const runtime = report.runtime && ["Oldest runtime", report.runtime, "of ONNX Runtime"];
  const all = [speedFigure(report, options), driftFigure(report), sizeFigure(report), attentionFigure(report), runtime];
  return h("section", { "aria-label": "Gains" }, figures(...all.filter(Boolean)));
}
