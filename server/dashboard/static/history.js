// The table of jobs, with its filters and pages.
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { moment, nameOf, runTime, times } from "./format.js";
import { badge, breakable, button, card, empty, notice, select, table } from "./parts.js";

const PAGE_SIZE = 20;
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];
const TYPING_MS = 250;
// The service looks at a bounded number of jobs for each request, and the page bounds its requests.
const REQUESTS_MAX = 50;
const COLUMNS = ["Model", "Result", "Speed-up.number", "Target.wide-only", "Time.number.wide-only", "Submitted.number.wide-only"];

const rowOf = ({ summary, ...job }) => [
  h("a", { href: `#/jobs/${job.id}` }, breakable(nameOf(job))),
  h("div.row", {}, badge(job.state), summary?.verdict && badge(summary.verdict)),
  summary?.speedup ? times(summary.speedup) : "–", job.options.target, runTime(job), moment(job.created_at),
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
  let typing;
  const search = h("input", {
    type: "search", "aria-label": "Search by name or id", placeholder: "Search by name or id", maxlength: 255, spellcheck: "false",
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(onchange, TYPING_MS);
    },
  });
  const newer = button("small", "Newer", turn(() => cursors.pop()));
  const older = button("small", "Older", turn(() => cursors.at(-1) !== shown.next && cursors.push(shown.next)));
  const pager = h("div.row.end", { hidden: true }, newer, older);
  const body = h("div.scroll");

  async function fill(query, isWanted) {
    const page = { jobs: [], next: query.cursor };
    for (let turns = 0; turns < REQUESTS_MAX && isWanted(); turns++) {
      const fields = Object.entries({ ...query, cursor: page.next, limit: PAGE_SIZE - page.jobs.length });
      const { jobs, next } = await get(`jobs?${new URLSearchParams(fields.filter(([, value]) => value))}`, signal);
      page.jobs.push(...jobs);
      page.next = next;
      if (!next || page.jobs.length === PAGE_SIZE) break;
    }
    return page;
  }

  async function refresh() {
    const query = { search: search.value.trim(), state: state.value, source: source.value, cursor: cursors.at(-1) };
    const ticket = ++latest;
    const page = await fill(query, () => ticket === latest);
    const text = JSON.stringify([query, page]);
    if (ticket !== latest || text === shown.text) return;
    shown = { text, next: page.next };
    const focused = body.contains(document.activeElement) && document.activeElement.hash;
    const nothing = Object.values(query).some(Boolean)
      ? empty("No job matches", page.next ? "Older jobs have not been searched yet." : "Try other filters.")
      : empty("No jobs yet", "Each model that the service optimizes is listed here.", h("a", { href: "#/" }, "Optimize a model"));
    show(body, page.jobs.length ? table(COLUMNS, page.jobs.map(rowOf)) : nothing);
    if (focused) body.querySelector(`a[href="${focused}"]`)?.focus();
    newer.disabled = !cursors.length;
    older.disabled = !page.next;
    pager.hidden = newer.disabled && older.disabled;
  }
  // A search may read many jobs, so it is not repeated unasked.
  return { element: card("Jobs", h("div.row", {}, search, state, source), body, pager), refresh: () => search.value.trim() || refresh() };
}
