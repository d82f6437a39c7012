// Throughput and rewrites over time, from the times and counters of the stored jobs.
import { barChart } from "./charts.js";
import { h, show } from "./dom.js";
import { count, fusionsOf, moment, plural, sum } from "./format.js";
import { card } from "./parts.js";

const MINUTE = 60e3;
const BARS = 24;
const STEPS = [["minute", 1], ["5 minutes", 5], ["15 minutes", 15], ["hour", 60], ["3 hours", 180],
  ["12 hours", 720], ["day", 1440], ["week", 10080], ["30 days", 43200]];

/** Sorts ended jobs into the shortest periods that reach back to the oldest. */
function periodsOf(jobs) {
  const times = jobs.map((job) => Date.parse(job.finished_at));
  const now = Math.max(Date.now(), ...times);
  const span = now - Math.min(now, ...times);
  const [unit, minutes] = STEPS.find(([, each]) => each * MINUTE * (BARS - 1) >= span) ?? STEPS.at(-1);
  const step = minutes * MINUTE;
  const zone = new Date().getTimezoneOffset() * MINUTE;
  const first = (Math.floor((now - zone) / step) - BARS + 1) * step + zone;
  const label = (time) => minutes > 60 ? moment(time) : new Date(time).toLocaleTimeString([], { timeStyle: "short" });
  const periods = Array.from({ length: BARS }, (_, index) => ({ label: label(first + index * step), jobs: [] }));
  jobs.forEach((job, index) => periods[Math.floor((times[index] - first) / step)]?.jobs.push(job));
  return { unit, periods };
}

export function activity(signal) {
  const throughput = barChart("Throughput", signal, { hasLegend: true });
  const rewrites = barChart("Fusions over time", signal);
  const notes = [h("span.muted"), h("span.muted")];
  const element = h("div.columns", {},
    card("Throughput", notes[0], throughput.element), card("Fusions over time", notes[1], rewrites.element));

  function set(page) {
    const ended = page.jobs.filter((job) => job.finished_at);
    const { unit, periods } = periodsOf(ended);
    const labels = periods.map(({ label }) => label);
    const series = (state, tone) =>
      ({ label: state, tone, data: periods.map(({ jobs }) => jobs.filter((job) => job.state === state).length) });
    element.hidden = !ended.length;
    throughput.set(labels, [series("succeeded", "accent"), series("failed", "bad"), series("cancelled", "edge")]);
    rewrites.set(labels, [{ label: "Rewrites", tone: "accent", data: periods.map(({ jobs }) => sum(jobs.map(fusionsOf))) }]);
    show(notes[0], `${page.next ? "The latest " : ""}${plural(ended.length, "job")}, by ${unit}`);
    show(notes[1], `${count(sum(ended.map(fusionsOf)))} in all, by ${unit}`);
  }
  return { element, set };
}
