// The pieces that pages are made of.
import { h } from "./dom.js";

const TONES = {
  succeeded: "good", verified: "good", chosen: "good", ok: "good", failed: "bad", mismatch: "bad",
  running: "busy", new: "busy", queued: "warn", not_verified: "warn", lossy: "warn",
};

export const badge = (word) => h(`span.badge.${TONES[word] ?? "plain"}`, {}, word.replaceAll("_", " "));

const LONGEST_WORD = 18;

// A table's column is as wide as its longest word, so a very long one must be free to break.
const loosened = (text) =>
  text.split(new RegExp(`(\\S{${LONGEST_WORD + 1},})`)).map((part, index) => (index % 2 ? h("span.loose", {}, part) : part));

/** Lets a line end after a name's separators, so that it need not end within a word. */
export const breakable = (text) =>
  text.split(/(?<=\S[/._:-])(?=[^\d/._:-])/).map((part, index) => [index > 0 && h("wbr"), loosened(part)]);

export const name = (text) => h("code", {}, breakable(text));

export const heading = (title, ...below) => h("div.heading", {}, h("h1", {}, breakable(title)), below);

export const card = (title, aside, ...body) =>
  h("section.card.stack", { "aria-label": title }, h("div.row.apart", {}, h("h2", {}, title), aside), body);

export const empty = (title, text, action) =>
  h("div.empty", {}, h("h3", {}, title), h("p.muted", {}, text), action);

export const notice = (title, text, tone = "bad") =>
  h(`div.notice.${tone}`, { role: "alert" }, h("strong", {}, title), text);

export const button = (kind, label, onclick) => h(`button.${kind}`, { type: "button", onclick }, label);

export const field = (label, control, hint) =>
  h("label.field", {}, label, control, hint && h("small", {}, hint));

export const check = (label, attributes, hint) =>
  h("label.check", {}, h("input", { type: "checkbox", ...attributes }), h("span", {}, label, h("small", {}, hint)));

/** `choices` maps each value to its label. */
export const select = (attributes, choices) =>
  h("select", attributes, Object.entries(choices).map(([value, label]) => h("option", { value }, label)));

export const figures = (...rows) =>
  h("dl.figures", {}, rows.map(([label, value, note]) =>
    h("div.card", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, note)))));

/** A column is its title, or that and the classes of its cells, as in "Nodes.number". */
export function table(columns, rows) {
  const parts = columns.map((column) => column.split("."));
  const cell = (tag, index, content) => h([tag, ...parts[index].slice(1)].join("."), {}, content);
  return h("table", {},
    h("thead", {}, h("tr", {}, parts.map(([title], index) => cell("th", index, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((content, index) => cell("td", index, content))))));
}

/** It shows its first rows, and the rest on request. */
export function longTable(columns, rows, first = 8) {
  const whole = table(columns, rows);
  const rest = rows.length > first + 2 ? [...whole.tBodies[0].rows].slice(first) : [];
  const toggle = button("small", "", fold);
  function fold() {
    for (const row of rest) row.hidden = !row.hidden;
    toggle.textContent = rest[0]?.hidden ? `Show all ${rows.length}` : "Show fewer";
  }
  fold();
  return h("div.long", {}, h("div.scroll", {}, whole), rest.length > 0 && toggle);
}

/** Shows all rows of a long table if the element is in a hidden one. */
export const unfoldTo = (element) => element.closest("tr[hidden]")?.closest(".long").querySelector(":scope > button").click();

export function meter(label) {
  const bar = h("progress", { "aria-label": label });
  const text = h("span.muted");
  const set = (words, done, total) => {
    text.textContent = words;
    if (total) bar.value = done / total;
    else bar.removeAttribute("value");
  };
  return { element: h("div.field", {}, bar, text), set };
}
