// The drop zone, and the list of a model and its data files.
import { h, show } from "./dom.js";
import { size } from "./format.js";
import { badge } from "./parts.js";

const looksLikeModel = (file) => /\.(onnx|tar)$/i.test(file.name);

export function filePicker(onChange, signal) {
  let files = []; // The model comes first.
  const list = h("ul.files", { "aria-label": "Chosen files" });
  const input = h("input.unseen", { type: "file", multiple: true, "aria-label": "Model and data files" });
  const zone = h("label.drop", {}, input,
    h("img", { src: "static/logo.svg", alt: "", width: 40, height: 40 }),
    h("strong", {}, "Drop a model here, or choose files"),
    h("span.muted", {}, "An .onnx file with its data files, or a tar of its folder"));

  function set(next) {
    files = next;
    show(list, files.map((file, index) => h("li", {},
      badge(index ? "data" : "model"),
      h("span.name", {}, file.name),
      h("span.muted", {}, size(file.size)),
      h("button.small.quiet", { type: "button", "aria-label": `Remove ${file.name}`, onclick: () => remove(file) }, "Remove"))));
    onChange();
  }

  function remove(file) {
    set(files.filter((each) => each !== file));
    input.focus();
  }

  // A new model replaces the old one, and a file another of its name.
  function add(added) {
    const hasModel = added.some(looksLikeModel);
    const kept = files.filter((old) =>
      !(hasModel && looksLikeModel(old)) && !added.some((file) => file.name === old.name));
    set([...kept, ...added].sort((a, b) => looksLikeModel(b) - looksLikeModel(a)));
  }

  input.addEventListener("change", () => {
    add([...input.files]);
    input.value = "";
  });
  // The whole window takes a drop, as a near miss would make the browser leave the page.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") add([...event.dataTransfer.files]);
    }, { signal });
  }
  return { elements: [zone, list], input, fields: () => files.map((file, index) => [index ? "data" : "model", file]) };
}
