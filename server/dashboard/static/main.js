// Shows the page that the address names, and runs the token and theme buttons.
import { token } from "./api.js";
import { h, show } from "./dom.js";
import { jobPage } from "./job.js";
import { optimizePage } from "./optimize.js";
import { overviewPage } from "./overview.js";
import { button, empty } from "./parts.js";
import { setUpTheme } from "./theme.js";

const main = document.querySelector("main");
const dialog = document.querySelector("dialog");
const tokenForm = dialog.querySelector("form");
let visit = new AbortController();

function askForToken() {
  tokenForm.elements.token.value = token.get();
  dialog.showModal();
}

function failure(error) {
  if (error.status === 401) {
    const title = token.get() ? "The service does not know this token" : "This service needs a token";
    return empty(title, "Ask whoever runs it for one.", button("primary", "Enter token", askForToken));
  }
  if (error.status === 404) return empty("Nothing is here", error.message, h("a", { href: "#/jobs" }, "See all jobs"));
  return empty("This page could not be loaded", error.message, button("primary", "Try again", render));
}

async function render() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const path = location.hash || "#/";
  const jobId = /^#\/jobs\/([0-9a-f]{32})$/.exec(path)?.[1];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === path ? "page" : null;
  document.title = "onnxfuse";
  show(main, h("p.empty.muted", {}, "Loading…"));
  try {
    if (jobId) await jobPage(main, signal, jobId);
    else if (path === "#/jobs") await overviewPage(main, signal);
    else if (path === "#/") await optimizePage(main, signal);
    else throw Object.assign(new Error("The dashboard has no such page."), { status: 404 });
  } catch (error) {
    if (!signal.aborted) show(main, h("div.card", { role: "alert" }, failure(error)));
  }
}

document.querySelector("#token-button").addEventListener("click", askForToken);
tokenForm.querySelector("[type=button]").addEventListener("click", () => dialog.close());
tokenForm.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(tokenForm.elements.token.value.trim());
  dialog.close();
  // A form that is being filled in keeps its files and options.
  const form = main.querySelector("form");
  if (form) form.dispatchEvent(new Event("input"));
  else render();
});
addEventListener("hashchange", () => {
  render();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
setUpTheme(document.querySelector("#theme-button"));
render();
