// The options of a job, as controls and as form fields. They follow from the service's list.
import { h } from "./dom.js";
import { title } from "./format.js";
import { card, check, field, select } from "./parts.js";
import { passPicker } from "./passes.js";

// Words for the form, where an option's own name and summary would read badly. `main` keeps an
// option out of "More options", and `search` puts it in the card of that name.
const WORDING = {
  target: { main: true, hint: "", choices: { cpu: "CPU", cuda: "CUDA", rocm: "ROCm", onnx: "Standard ONNX only" } },
  runtime: { main: true, label: "Oldest ONNX Runtime", hint: "" },
  opset: { main: true, label: "Raise the opset to", hint: "", blank: "Keep the model's" },
  assume: {
    main: true, label: "Assumptions",
    choices: { right_padding: "Assume right padding", batch_1: "Assume a batch of 1", padding_unread: "Assume that padding is not read" },
    hints: {
      right_padding: "Each row of the mask is ones, then zeros. Other inputs give wrong results.",
      batch_1: "Allows faster attention with a cache. Larger batches fail or give wrong results.",
      padding_unread: "Skips the work on padded positions. Outputs there come back as zeros.",
    },
  },
  max_drift: { search: true, label: "Drift budget", hint: "Searches for the fastest result within it, on the samples. That takes minutes." },
  drift: { search: true, label: "Measure of drift", hint: "", choices: { relative: "Relative", cosine: "Cosine, for embeddings", kl: "KL, for logits" } },
  plan: { hint: "A candidate of an earlier search, to make again." },
  external_data: {
    label: "Where the weights go", hint: "",
    choices: { auto: "In the model, below 2 GiB", always: "In a data file", keep: "In the input's data files" },
  },
  data_name: { label: "Name of the data file" },
  folder: { label: "Give back the whole folder", hint: "A chosen folder, an archive and several models always come back whole." },
  outputs: { label: "Outputs to keep", hint: "The others go, with all that only they need.", blank: "All" },
  token: { label: "Keep one token", choices: { first: "The first", last: "The last" } },
  shapes: { label: "Fixed sizes" },
  require: { label: "Required passes" },
  float16_keep: { label: "Keep in float32" },
  float16_io: { label: "Inputs and outputs in float16" },
  quantize_keep: { label: "Do not quantize" },
  samples: { search: true, hint: "Real inputs as an .npz, for a search and for the passes that lower the precision.", choices: { generated: "Generate the samples instead" } },
  verify: { main: true, label: "Verify the result", hint: "Runs both models in ONNX Runtime, and withholds a result that differs." },
  verify_inputs: { label: "Inputs", hint: "An .npz file. Generated if left out." },
  verify_tolerance: { label: "Tolerance", hint: "Relative to an output's largest value, or a quantized result's drift.", blank: "Default" },
  verify_timing: { label: "Time both models", hint: "With the runtime's own optimizations on." },
  model_url: { label: "Or fetch it from a URL", hint: "The service must allow its origin." },
  callback_url: { label: "Callback URL" },
};

function wordsOf(option) {
  const hint = `${option.summary[0].toUpperCase()}${option.summary.slice(1)}. ${option.details.replaceAll("`", "")}`;
  return { label: title(option.name), hint, blank: option.default ?? (option.example && `Such as ${option.example}`), ...WORDING[option.name] };
}

const isTicked = (option) => option.type === "switch" || (option.type === "list" && "enum" in option);

function inputFor(option, { choices, blank }) {
  const { name, type } = option;
  if (type === "choice") {
    const labels = option.enum.map((value) => [value, choices?.[value] ?? value]);
    return select({ name }, Object.fromEntries(option.default ? labels : [["", "None"], ...labels]));
  }
  if (type === "file") return h("input", { name, type, accept: ".npz" });
  if (type === "integer" || type === "number") {
    const min = option.minimum ?? option.exclusiveMinimum;
    return h("input", { name, type: "number", min, max: option.maximum, step: type === "number" && "any", placeholder: blank });
  }
  return h("input", { name, type: type === "url" ? type : "text", placeholder: blank, autocomplete: "off", spellcheck: "false" });
}

/** The options that turn a switch on show only while it is on. */
function switchFor(option, words, all) {
  const dependents = all.filter((each) => each.turns_on === option.name);
  const rest = dependents.length > 0 && h("fieldset.stack", { hidden: true, disabled: true }, controls(dependents, all));
  const oninput = (event) => rest && (rest.hidden = rest.disabled = !event.target.checked);
  return h("div.stack", {}, check(words.label, { name: option.name, value: "true", oninput }, words.hint), rest);
}

function control(option, all) {
  const words = wordsOf(option);
  if (option.type === "switch") return switchFor(option, words, all);
  const boxes = () => option.enum.map((value) =>
    check(words.choices?.[value] ?? `${title(option.name)} ${value.replaceAll("_", " ")}`, { name: option.name, value }, words.hints?.[value]));
  if (isTicked(option)) return h("div.stack", { role: "group", "aria-label": words.label }, boxes());
  const input = field(words.label, inputFor(option, words), words.hint || null);
  return option.type === "file" && option.enum ? h("div.stack", {}, input, boxes()) : input;
}

/** The fields side by side, and then what is ticked. */
function controls(options, all) {
  const [fields, ticked] = [false, true].map((kind) =>
    options.filter((each) => isTicked(each) === kind).map((each) => control(each, all)));
  return [fields.length > 0 && h("div.columns", {}, fields), ...ticked];
}

export function optionsCard(catalogue, onChange) {
  const all = catalogue.options;
  const named = (name) => all.find((each) => each.name === name);
  const free = all.filter((each) => !each.turns_on && !["passes", "model_url"].includes(each.name) && !WORDING[each.name]?.search);
  const [main, more] = [true, false].map((kind) => free.filter((each) => Boolean(WORDING[each.name]?.main) === kind));
  const [columns, ...ticked] = controls(main, all);
  const passes = passPicker(catalogue, columns.querySelector("[name=target]"), onChange);
  const folded = h("details.divided", {}, h("summary", {}, "More options"), h("div.stack", {}, controls(more, all)));
  // The browser cannot point at a wrong value that is folded away.
  folded.addEventListener("invalid", () => (folded.open = true), true);
  const element = card("Options", null, columns, passes.element, ticked.map((each) => h("div.divided", {}, each)), folded);

  const search = card("Search within a budget", h("span.muted", {}, "Optional"),
    controls(all.filter((each) => WORDING[each.name]?.search), all));

  function fields(form) {
    const isDefault = (name, value) => named(name).type === "choice" && value === named(name).default;
    const given = [...new FormData(form)].filter(([name, value]) => (value instanceof File ? value.name : value && !isDefault(name, value)));
    return passes.value() === "default" ? given : [...given, ["passes", passes.value()]];
  }
  return { element, search, modelUrl: control(named("model_url"), all), fields };
}
