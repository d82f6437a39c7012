// The page with the queue, the activity and the history. It refreshes itself while it is seen.
import { activity } from "./activity.js";
import { get, pause } from "./api.js";
import { h, show } from "./dom.js";
import { count, duration, plural, size } from "./format.js";
import { jobHistory } from "./history.js";
import { figures, heading, notice } from "./parts.js";

const REFRESH_MS = 3000;

export async function overviewPage(main, signal) {
  const [status, totals, about] = [h("div.stack"), h("div"), h("p.muted")];
  const charts = activity(signal);
  const history = jobHistory(signal);

  async function refresh() {
    const [stats, recent] = await Promise.all([get("stats", signal), get("jobs?limit=500", signal), history.refresh()]);
    const { queued, running, succeeded, failed, cancelled } = stats.jobs;
    show(about, `onnxfuse ${stats.version}, up for ${duration(1000 * stats.uptime_s)}`);
    show(totals, figures(
      ["Queued", count(queued), "waiting for a worker"],
      ["Running", count(running), `on ${plural(stats.workers, "worker")}`],
      ["Succeeded", count(succeeded), `${count(failed)} failed, ${count(cancelled)} cancelled`],
      ["Stored", size(stats.bytes.stored), "in the data directory"]));
    charts.set(recent);
    show(status);
  }

  await refresh();
  document.title = "Overview · onnxfuse";
  show(main, heading("Overview", about), status, totals, charts.element, history.element);
  for (await pause(REFRESH_MS); !signal.aborted; await pause(REFRESH_MS)) {
    if (document.hidden) continue;
    await refresh().catch((error) => {
      if (error.status === 401) throw error;
      if (!status.firstChild) show(status, notice("These figures are out of date", error.message, "warn"));
    });
  }
}
