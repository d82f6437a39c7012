// The options of a job, as controls and as form fields.
import { h } from "./dom.js";
import { card, check, field, select } from "./parts.js";
import { passPicker } from "./passes.js";

const TARGETS = { cpu: "CPU", cuda: "CUDA", rocm: "ROCm", onnx: "Standard ONNX only" };

export function optionsCard(catalogue, onChange) {
  const target = select({ name: "target" },
    Object.fromEntries(catalogue.targets.map((name) => [name, TARGETS[name] ?? name])));
  const passes = passPicker(catalogue, target, onChange);
  const verifying = h("fieldset.stack", { hidden: true, disabled: true },
    h("div.columns", {},
      field("Inputs", h("input", { type: "file", name: "verify_inputs", accept: ".npz" }), "An .npz file. Generated if left out."),
      field("Tolerance", h("input", { type: "number", name: "verify_tolerance", min: 0, step: "any", placeholder: "Default" }))),
    check("Time both models", { name: "verify_timing", value: "true" }, "With the runtime's own optimizations on."));
  const oninput = (event) => (verifying.hidden = verifying.disabled = !event.target.checked);

  const element = card("Options", null,
    h("div.columns", {},
      field("Target", target),
      field("Oldest ONNX Runtime", h("input", { type: "text", name: "runtime", placeholder: "1.17", autocomplete: "off" })),
      field("Raise the opset to", h("input", { type: "number", name: "opset", min: 11, max: 23, placeholder: "Keep the model's" }))),
    passes.element,
    h("div.stack.divided", { role: "group", "aria-label": "Assumptions" },
      check("Assume right padding", { name: "assume", value: "right_padding" },
        "Each row of the mask is ones, then zeros. Other inputs give wrong results."),
      check("Assume a batch of 1", { name: "assume", value: "batch_1" },
        "Allows faster attention with a cache. Larger batches fail or give wrong results.")),
    h("div.stack.divided", {},
      check("Verify the result", { name: "verify", value: "true", oninput },
        "Runs both models in ONNX Runtime, and withholds a result that differs."),
      verifying));

  function fields(form) {
    const given = [...new FormData(form)].filter(([, value]) => (value instanceof File ? value.name : value));
    return passes.value() === "default" ? given : [...given, ["passes", passes.value()]];
  }
  return { element, fields };
}
