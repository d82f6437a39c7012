// Makes a candidate of a search. The service drops a job's upload when the job ends, so one click
// is enough only while this tab still has the files. A command does it at any time.
import { submit } from "./api.js";
import { quote } from "./curl.js";
import { resultName } from "./format.js";

const sent = new Map();
const REPLACED_BY_PLAN = ["passes", "max_drift", "drift", "plan"];
const NOT_FOR_COMMAND = /^(verify.*|samples|folder|model_url|callback_url)$/;

/** Submits a job, keeps its fields, and goes to its page. */
export async function start(fields, onProgress, signal) {
  const { id } = await submit(fields, onProgress, signal);
  sent.set(id, fields);
  location.hash = `#/jobs/${id}`;
}

/** The job's fields with the plan in place of the search, or undefined if they are gone. */
export const fieldsFor = (job, plan) =>
  sent.get(job.id)?.filter(([name]) => !REPLACED_BY_PLAN.includes(name)).concat([["plan", plan]]);

/** The words of the command, each quoted for a POSIX shell. */
export function commandFor(job, path, plan) {
  const options = { ...job.options, runtime: job.origin?.runtime ?? job.options.runtime };
  const samples = sent.get(job.id)?.find(([name]) => name === "samples")?.[1].name ?? job.origin?.samples_artifact;
  const kept = Object.entries(options).filter(([name, value]) =>
    value && String(value) && !REPLACED_BY_PLAN.includes(name) && !NOT_FOR_COMMAND.test(name));
  if (/\bcalibrated$/.test(plan)) kept.push(["samples", options.samples === "generated" ? "generated" : samples ?? "samples.npz"]);
  const flags = [...kept, ["plan", plan]].map(([name, value]) =>
    `--${name.replaceAll("_", "-")}${value === true ? "" : `=${quote(String(value))}`}`);
  const source = path ?? (job.name || "model.onnx");
  const file = (name) => quote(name.replace(/^-/, "./-"));
  return ["onnxfuse optimize", file(source), "-o", file(resultName(source, false)), ...flags];
}
