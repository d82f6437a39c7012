// The button and the command that make a candidate of a search.
import { commandLine } from "./curl.js";
import { h, show } from "./dom.js";
import { size } from "./format.js";
import { button, field, meter, notice } from "./parts.js";
import { commandFor, needsSamples, requestFor, start } from "./remake.js";

/** `element` shows the candidate that was last given to `set`. What was typed or chosen outlives a change of it. */
export function maker(model, signal) {
  const inputs = {
    model_url: h("input", { type: "url", value: model.job.origin?.url, spellcheck: "false" }),
    samples: h("input", { type: "file", accept: ".npz" }),
  };
  const questions = {
    model_url: field("The model's whole URL", inputs.model_url, "A job does not show its URL's query or user name, so add them again."),
    samples: field("The search's samples", inputs.samples, "This candidate is calibrated on them, and the service did not keep them."),
  };
  const answerTo = (name) => (name === "samples" ? inputs.samples.files[0] : inputs[name].value);
  const element = h("div.stack.divided");
  const status = h("div.stack");
  const make = button("primary", "Make this candidate", send);
  const { line, copy } = commandLine();
  let request;

  async function send() {
    const { fields, lacks } = request;
    if (!lacks.every((name) => inputs[name].reportValidity())) return;
    const progress = meter("Upload");
    show(status, progress.element);
    make.disabled = true;
    try {
      const onProgress = (done, total) => progress.set(`${size(done)} of ${size(total)}`, done, total);
      await start([...fields, ...lacks.map((name) => [name, answerTo(name)])], onProgress, signal);
    } catch (error) {
      show(status, notice("The job was not accepted", error.message));
      make.disabled = false;
      make.focus();
    }
  }

  function set({ summary, plan }) {
    request = requestFor(model, plan);
    const { obstacle, lacks = [] } = request;
    const place = model.path ? "in the folder that you sent" : "beside the model";
    const samples = needsSamples(model.job, plan) ? ", with the search's samples" : "";
    show(line, commandFor(model, plan).map((word, index) => [index > 0 && " ", h("span.word", {}, word)]));
    show(element,
      h("div.row.apart", {}, h("h3", {}, `To make: ${summary}`), h("div.row", {}, copy, !obstacle && make)),
      h("div.columns", {}, lacks.map((name) => questions[name])), status, line,
      h("small", {}, `${obstacle ? `${obstacle} Run` : "Or run"} the command ${place}${samples}. It needs no search.`));
  }

  for (const input of Object.values(inputs)) input.required = true;
  return { element, set };
}
