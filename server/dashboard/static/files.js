// The drop zone, and the list of models and the files that go with them.
import { h, show } from "./dom.js";
import { size } from "./format.js";
import { badge, breakable, button } from "./parts.js";

// macOS keeps a file's attributes as ._NAME beside it.
const isModel = ({ name }) => /\.onnx$/i.test(name) && !/(^|\/)(\._[^/]*$|__MACOSX\/)/.test(name);
const isArchive = ({ name }) => /\.(tar(\.\w+)?|tgz|zip)$/i.test(name);
const named = (file, path) => new File([file], path);

/** Each file in and below a dropped entry, named by its path. */
async function filesOf(entry, path) {
  if (entry.isFile) return [named(await new Promise((done, fail) => entry.file(done, fail)), path)];
  const reader = entry.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length;) {
    for (const each of batch) files.push(...await filesOf(each, path ? `${path}/${each.name}` : each.name));
  }
  return files;
}

export function filePicker(onChange, onError, extraButton, signal) {
  let files = []; // An archive comes first, and then the models.
  let isFolder = false;
  const list = h("ul.files", { "aria-label": "Chosen files" });
  const input = h("input.unseen", { type: "file", multiple: true, "aria-label": "Model and data files" });
  const folderInput = h("input", { type: "file", hidden: true, webkitdirectory: true });
  const zone = h("label.drop", {}, input,
    h("img", { src: "static/logo.svg", alt: "", width: 40, height: 40 }),
    h("strong", {}, "Drop a model or a folder here, or choose files"),
    h("span.muted", {}, "One or more .onnx files with their data files, or a tar or zip of a folder"));
  const folderButton = h("div.row", {}, button("small", "Choose a folder", () => folderInput.click()), extraButton, folderInput);

  const rank = (file) => (!isFolder && isArchive(file) ? 2 : Number(isModel(file)));
  const fieldOf = (file, index) => (rank(file) || !index ? "model" : "data");
  const isWhole = () => isFolder || files.filter(rank).length > 1;
  const roleOf = (file, index) =>
    (rank(file) === 2 ? "archive" : fieldOf(file, index) === "model" ? "model" : isWhole() ? "file" : "data");

  function set(next) {
    files = next.sort((a, b) => rank(b) - rank(a));
    isFolder &&= files.length > 0;
    show(list, files.map((file, index) => h("li", {},
      badge(roleOf(file, index)),
      h("span.name", {}, breakable(file.name)),
      h("span.muted", {}, size(file.size)),
      h("button.small.quiet", { type: "button", "aria-label": `Remove ${file.name}`, onclick: () => remove(file) }, "Remove"))));
    onChange();
  }

  function remove(file) {
    set(files.filter((each) => each !== file));
    input.focus();
  }

  // An archive starts afresh and gives way to a model, and a file replaces another of its name.
  function add(added) {
    if (added.some(isArchive)) [files, isFolder] = [[], false];
    const kept = files.filter((old) =>
      !(rank(old) === 2 && added.some(isModel)) && !added.some((file) => file.name === old.name));
    set([...kept, ...added]);
  }

  function takeFolder(all) {
    if (!all.some(isModel)) return onError("The folder has no file whose name ends in .onnx.");
    isFolder = true;
    set(all.sort((a, b) => a.name.localeCompare(b.name)));
  }

  async function drop(transfer) {
    const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (!entries.some((entry) => entry.isDirectory)) return add([...transfer.files]);
    takeFolder((await Promise.all(entries.map((entry) => filesOf(entry, entries.length > 1 ? entry.name : "")))).flat());
  }

  input.addEventListener("change", () => {
    add([...input.files]);
    input.value = "";
  });
  folderInput.addEventListener("change", () => {
    takeFolder([...folderInput.files].map((file) => named(file, file.webkitRelativePath.replace(/^[^/]*\//, ""))));
    folderInput.value = "";
  });
  // The whole window takes a drop, as a near miss would make the browser leave the page.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") drop(event.dataTransfer).catch((error) => onError(error.message));
    }, { signal });
  }
  return {
    elements: [zone, folderButton, list],
    input,
    replace(file) {
      isFolder = false;
      set([file]);
    },
    fields: () => files.map((file, index) => [fieldOf(file, index), file]),
    // What an archive holds is not known here, so only as a whole is its result's form certain.
    isWhole: () => isWhole() || files.some((file) => rank(file) === 2),
  };
}
