// Links from a hook's job to its registry's pages.
import { h } from "./dom.js";

const path = (text) => String(text).split("/").map(encodeURIComponent).join("/");

/** Each gives the links' words and their addresses within the registry. */
const PAGES = {
  mlflow: (origin) => [["Source", origin], ["Result", origin.published]].filter(([, place]) => place).map(([words, { model, version }]) =>
    [`${words} in MLflow`, `#/models/${encodeURIComponent(model)}/versions/${encodeURIComponent(version)}`]),
  huggingface: ({ repo, commit, path: file }) =>
    [["Source on Hugging Face", path(file ? `${repo}/blob/${commit}/${file}` : commit ? `${repo}/tree/${commit}` : repo)]],
};

export function registryLinks(origin) {
  if (!/^https?:\/\//.test(origin?.registry ?? "")) return null;
  return PAGES[origin.kind]?.(origin).map(([words, page]) =>
    h("a", { href: `${origin.registry.replace(/\/$/, "")}/${page}`, target: "_blank", rel: "noreferrer" }, words));
}
