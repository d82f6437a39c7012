// The page that sends a model.
import { get, request } from "./api.js";
import { curlCard, curlLine } from "./curl.js";
import { h, show } from "./dom.js";
import { filePicker } from "./files.js";
import { resultName, size, sum } from "./format.js";
import { optionsCard } from "./options.js";
import { button, card, heading, meter, notice } from "./parts.js";
import { start as startJob } from "./remake.js";

const TAR_FROM_BYTES = 2 ** 31;

export async function optimizePage(main, signal) {
  const options = optionsCard(await get("passes", signal), describe);
  const sample = button("small", "Use the sample model", () =>
    takeSample().catch((error) => show(status, notice("The sample could not be loaded", error.message))));
  const picker = filePicker(describe, (cause) => show(status, notice("The folder was not taken", cause, "warn")), sample, signal);
  const curl = curlCard("The same with curl", "Run it in the folder that holds the files.");
  const status = h("div.stack");
  const start = h("button.primary", {}, "Optimize");
  const form = h("form.stack", { oninput: describe, onsubmit: send },
    h("div.columns", {},
      h("div.stack", {}, card("Model", null, picker.elements, options.modelUrl), options.search),
      h("div.stack", {}, options.element, status, start, curl.element)));

  const valueOf = (name) => form.elements[name].value;

  async function takeSample() {
    picker.replace(new File([await (await request("static/sample.onnx", { signal })).blob()], "sample.onnx"));
    start.focus();
  }

  function optionFields() {
    const fields = options.fields(form);
    return picker.isWhole() && !fields.some(([name]) => name === "folder") ? [...fields, ["folder", "true"]] : fields;
  }

  function describe() {
    const files = picker.fields();
    if (!files.length && !valueOf("model_url")) files.push(["model", new File([], "model.onnx")]);
    const isLarge = sum(files.map(([, file]) => file.size)) >= TAR_FROM_BYTES;
    const hasData = valueOf("external_data") === "auto" ? isLarge : valueOf("external_data") === "always";
    const isTar = hasData || optionFields().some(([name]) => name === "folder");
    curl.line.textContent = curlLine("optimize", [...files, ...optionFields()], resultName(files[0]?.[1].name, isTar));
  }

  async function send(event) {
    event.preventDefault();
    if (!picker.fields().length && !valueOf("model_url")) {
      show(status, notice("Choose a model first", "Drop its file on this page, or give its URL.", "warn"));
      picker.input.focus();
      return;
    }
    const upload = new AbortController();
    const cancel = button("small", "Cancel upload", () => upload.abort());
    const progress = meter("Upload");
    signal.addEventListener("abort", () => upload.abort());
    show(status, card("Uploading", cancel, progress.element));
    start.disabled = true;
    try {
      const onProgress = (done, total) => progress.set(`${size(done)} of ${size(total)}`, done, total);
      await startJob([...picker.fields(), ...optionFields()], onProgress, upload.signal);
    } catch (error) {
      show(status, !upload.signal.aborted && notice("The job was not accepted", error.message));
      start.disabled = false;
      start.focus();
    }
  }

  document.title = "Optimize · onnxfuse";
  show(main,
    heading("Optimize a model", h("p.muted", {}, "Get a faster model, and see what it gained and whether it is right.")),
    form);
  describe();
}
