// A job's page: its progress until it ends, and then what it did.
import { events, get, pause, request } from "./api.js";
import { blockCard } from "./block.js";
import { curlCard, curlLine } from "./curl.js";
import { h, show } from "./dom.js";
import { download, fileNameOf, saveBlob } from "./download.js";
import { moment, nameOf, runTime, size, title } from "./format.js";
import { gains } from "./gains.js";
import { badge, button, card, heading, meter, notice } from "./parts.js";
import { interfaceCard } from "./ports.js";
import { precisionsCard } from "./precisions.js";
import { registryLinks } from "./registry.js";
import { countersCard, declinesCard, modelsCard, notesOf, operatorsCard, timeCard } from "./report.js";
import { tuningCard } from "./tuning.js";
import { verificationCard } from "./verification.js";

const RECONNECT_MS = 2000;
const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

function header(job, actions, verification) {
  document.title = `${nameOf(job)} · onnxfuse`;
  return h("div.row.apart", {},
    heading(nameOf(job), h("p.row.muted", { role: "status" }, badge(job.state),
      verification && badge(verification.verdict), `${job.options.target} · ${moment(job.created_at)}`, registryLinks(job.origin))),
    h("div.row", {}, actions));
}

/** A button whose failure is shown in `status`. */
function action(kind, label, status, work) {
  return button(kind, label, async () => {
    try {
      await work();
    } catch (error) {
      show(status, error.name !== "AbortError" && notice(`${label} failed`, error.message));
    }
  });
}

const COUNTED_IN_BYTES = { read: "Reading", weights: "Computing new weights", write: "Writing" };
const UNCOUNTED = { fetch: "Fetching the model", verify: "Verifying the result", publish: "Publishing the result" };

function stepText({ step, done, total }) {
  if (step in COUNTED_IN_BYTES) return `${COUNTED_IN_BYTES[step]}: ${size(done)} of ${size(total)}`;
  if (step === "samples") return "Running the model on the samples";
  if (step === "tune") return total ? "Measuring candidates" : "Preparing to search";
  return UNCOUNTED[step] ?? `Running ${step}`;
}

/** Resolves to the job once it has ended. It outlasts a restart of the service. */
async function follow(main, signal, job) {
  const status = h("div.stack");
  const progress = meter("Job");
  const cancel = action("plain", "Cancel job", status, () => request(`jobs/${job.id}`, { method: "DELETE" }));
  const paint = () => {
    progress.set(job.state === "queued" ? "Waiting for a worker" : "Running");
    show(status, job.error && notice("The job was put off", job.error.detail, "warn"));
    show(main, header(job, cancel), status, card("Progress", null, progress.element));
  };
  paint();
  for (;;) {
    try {
      for await (const [name, data] of events(`jobs/${job.id}/events`, signal)) {
        if (name === "progress") progress.set(stepText(data), data.done, data.total);
        if (name !== "state") continue;
        job = data;
        if (hasEnded(job)) return job;
        paint();
      }
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
    }
    show(status, notice("The connection was lost", "The job is stored. Trying again…", "warn"));
    await pause(RECONNECT_MS);
  }
}

function actions(job, report, status) {
  const remove = async () => {
    if (!confirm(`Delete ${nameOf(job)} with its result and report?`)) return;
    await request(`jobs/${job.id}`, { method: "DELETE" });
    location.hash = "#/jobs";
  };
  const saveReport = () => saveBlob(new Blob([JSON.stringify(report, null, 2)]), "report.json");
  const saveModel = async () => {
    const progress = meter("Download");
    const { bytes } = job.result;
    show(status, progress.element);
    await download(job, (done) => progress.set(`${size(done)} of ${size(bytes)}`, done, bytes));
    show(status);
  };
  return [
    action("plain", "Delete", status, remove),
    report && action("plain", "Save report", status, saveReport),
    job.result && action("primary", "Download", status, saveModel),
  ];
}

const ROUTES = { jobs: "POST /jobs", optimize: "POST /optimize, which keeps no model" };

function titled(facts) {
  const text = (value) => {
    if (typeof value === "object" && value) return Object.values(value).map(text).join(", ");
    return value === true ? "yes" : value && String(value);
  };
  return Object.fromEntries(Object.entries(facts).map(([key, value]) => [title(key), text(value)]));
}

function requestCard(job, report) {
  const { id, source, origin, attempts, options } = job;
  const { kind, ...place } = origin ?? {};
  const { target, runtime, opset, assume, require, passes, ...others } = options;
  const facts = {
    Job: h("code", {}, id),
    Route: ROUTES[source] ?? `POST /hooks/${source}`,
    ...titled(place),
    Took: job.started_at && job.finished_at && runTime(job),
    Attempts: attempts > 1 && attempts,
    "Asked for": runtime && `ONNX Runtime ${runtime}`,
    "Runs on": report?.runtime && `ONNX Runtime ${report.runtime} or later`,
    Opset: report?.opset ? [...new Set([report.opset.before, report.opset.after])].join(" → ") : opset,
    Assumes: assume?.join(", "),
    Requires: require?.join(", "),
    ...titled(others),
    Passes: passes.join(", ") || "none",
  };
  return card("Request", null, h("dl.facts", {},
    Object.entries(facts).filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));
}

function fetchCard(job) {
  const curl = curlCard("Download with curl");
  curl.line.textContent = curlLine(`jobs/${job.id}/model`, [], fileNameOf(job));
  return curl.element;
}

const modelsOf = (report) => (report.models ? Object.entries(report.models) : [[null, report]]);

/** What was measured on each model. */
function measuredCards(job, models, signal) {
  return models.map(([path, report]) => {
    const { tuning, verification } = report;
    const model = { job, report, path, isAlone: models.length === 1 };
    return [
      tuning && [tuningCard(tuning, model, signal), precisionsCard(tuning, model)],
      verification?.timing?.operators?.length > 0 && timeCard(verification.timing, model),
    ];
  });
}

export async function jobPage(main, signal, id) {
  let job = await get(`jobs/${id}`, signal);
  if (!hasEnded(job)) job = await follow(main, signal, job);
  const optional = (part) => get(`jobs/${id}/${part}`, signal)
    .catch((error) => ([404, 409].includes(error.status) ? null : Promise.reject(error)));
  const hasReport = job.counters || job.error?.verification || job.error?.unmet;
  const [report, block] = hasReport ? await Promise.all([optional("report"), optional("block")]) : [];
  const status = h("div.stack");
  const verification = report?.verification ?? job.error?.verification;
  show(main,
    header(job, actions(job, report, status), verification),
    status,
    job.state === "failed" && notice(`The job failed: ${job.error.code.replaceAll("_", " ")}`, job.error.detail),
    report && [
      gains(report, job.options),
      notesOf(report),
      report.models && modelsCard(report),
      measuredCards(job, modelsOf(report), signal),
      h("div.columns", {}, verification && verificationCard(verification), declinesCard(report)),
      block && blockCard(block, signal),
      interfaceCard(modelsOf(report)),
      h("div.columns", {}, countersCard(report, signal), operatorsCard(report)),
    ],
    requestCard(job, report),
    job.result && fetchCard(job));
}
