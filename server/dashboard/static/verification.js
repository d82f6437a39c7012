// What ONNX Runtime found when it ran both models.
import { h } from "./dom.js";
import { duration, figure, plural, scientific, times } from "./format.js";
import { badge, breakable, card, longTable, name, notice } from "./parts.js";

function rowsOf(set) {
  if (set.skipped) {
    const why = h("details", {}, h("summary.muted", {}, "Why"), h("small", {}, breakable(set.skipped)));
    return [[breakable(set.name), why, "–", badge("skipped")]];
  }
  return set.outputs.map((output, index) => [
    index ? h("span.unseen", {}, set.name) : breakable(set.name),
    [name(output.name), output.note && h("small", {}, breakable(output.note))],
    scientific(output.error),
    badge(output.ok ? "ok" : "mismatch"),
  ]);
}

export function verificationCard(verification) {
  const { verdict, reason, pass, sets, timing, runtime, provider, inputs, tolerance, drift } = verification;
  const byDrift = verification.judged_by === "drift";
  const facts = [
    verification.model && `${verification.model}, which fared worst`,
    sets.length && plural(sets.length, `${inputs} input set`),
    tolerance != null && (byDrift ? `tolerance ${tolerance} for relative drift` : `tolerance ${scientific(tolerance)}`),
    runtime && `ONNX Runtime ${runtime}`,
    provider,
  ];
  const title = {
    verified: "Equal up to quantization",
    not_verified: "Nothing was proved",
    mismatch: pass ? `First caused by ${pass}` : "The outputs differ",
  }[verdict];
  return card("Verification", badge(verdict),
    reason && notice(title, reason, verdict === "mismatch" ? "bad" : "warn"),
    drift && h("p", {}, h("strong", {}, "Drift: "),
      ["relative", "cosine", "kl"].map((measure) => `${measure} ${figure(drift[measure])}`).join(", ")),
    timing && h("p", {}, h("strong", {}, `${times(timing.speedup)} the speed: `),
      `${duration(timing.original_ms)} before, ${duration(timing.result_ms)} after`),
    sets.length > 0 && longTable(["Input set", "Output", byDrift ? "Drift.number" : "Error.number", "Result.number"],
      sets.flatMap(rowsOf), verdict === "mismatch" ? Infinity : 5),
    h("small", {}, facts.filter(Boolean).join(" · ")));
}
