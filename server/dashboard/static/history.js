// The table of jobs, with its filters and pages.
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { count, fusionsOf, moment, nameOf, runTime } from "./format.js";
import { badge, button, card, empty, notice, select, table } from "./parts.js";

const PAGE_SIZE = 20;
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];
const COLUMNS = ["Model", "State", "Target.wide-only", "Rewrites.number", "Time.number.wide-only", "Submitted.number.wide-only"];

const rowOf = (job) => [
  h("a", { href: `#/jobs/${job.id}` }, nameOf(job)), badge(job.state), job.options.target,
  job.counters ? count(fusionsOf(job)) : "–", runTime(job), moment(job.created_at),
];

export function jobHistory(signal) {
  let cursors = []; // Of each page up to the one shown, the first apart.
  let shown = { text: "", next: null };
  let latest = 0;
  const turn = (change) => () => {
    change();
    refresh().catch((error) => {
      shown.text = "";
      show(body, notice("The jobs could not be listed", error.message));
    });
  };
  const onchange = turn(() => (cursors = []));
  const state = select({ "aria-label": "State", onchange }, { "": "Any state", ...Object.fromEntries(STATES.map((name) => [name, name])) });
  const source = select({ "aria-label": "Route", onchange }, {
    "": "Any route", jobs: "/jobs", optimize: "/optimize", mlflow: "MLflow", huggingface: "Hugging Face", s3: "S3",
  });
  const newer = button("small", "Newer", turn(() => cursors.pop()));
  const older = button("small", "Older", turn(() => cursors.at(-1) !== shown.next && cursors.push(shown.next)));
  const pager = h("div.row.end", { hidden: true }, newer, older);
  const body = h("div.scroll");

  async function refresh() {
    const query = Object.entries({ limit: PAGE_SIZE, state: state.value, source: source.value, cursor: cursors.at(-1) });
    const ticket = ++latest;
    const page = await get(`jobs?${new URLSearchParams(query.filter(([, value]) => value))}`, signal);
    const text = JSON.stringify([query, page]);
    if (ticket !== latest || text === shown.text) return;
    shown = { text, next: page.next };
    const focused = body.contains(document.activeElement) && document.activeElement.hash;
    const nothing = state.value || source.value || cursors.length
      ? empty("No job matches", "Try other filters.")
      : empty("No jobs yet", "Each model that the service optimizes is listed here.", h("a", { href: "#/" }, "Optimize a model"));
    show(body, page.jobs.length ? table(COLUMNS, page.jobs.map(rowOf)) : nothing);
    if (focused) body.querySelector(`a[href="${focused}"]`)?.focus();
    newer.disabled = !cursors.length;
    older.disabled = !page.next;
    pager.hidden = newer.disabled && older.disabled;
  }
  return { element: card("Jobs", h("div.row", {}, state, source), body, pager), refresh };
}
