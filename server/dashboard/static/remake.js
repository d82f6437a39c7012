// Makes a candidate of a search. The service drops a job's upload when the job ends, so it takes the
// files that this tab still has, or the job's URL. A command does it at any time.
import { submit } from "./api.js";
import { quote } from "./curl.js";
import { fileName, resultName } from "./format.js";

const sent = new Map();
// A candidate that was picked by hand need not pass the search's gate.
const REPLACED_BY_PLAN = ["passes", "max_drift", "drift", "plan", "require"];
const NOT_FOR_COMMAND = /^(verify.*|folder)$/;
const DEFAULTS = { target: "cpu", external_data: "auto" };

/** Submits a job, keeps its fields, and goes to its page. */
export async function start(fields, onProgress, signal) {
  const { id } = await submit(fields, onProgress, signal);
  sent.set(id, fields);
  location.hash = `#/jobs/${id}`;
}

const sentFile = (job, field) => sent.get(job.id)?.find(([name]) => name === field)?.[1].name;
const isCalibrated = (plan) => /\bcalibrated$/.test(plan);
export const needsSamples = (job, plan) => isCalibrated(plan) && job.options.samples !== "generated";

/** The job's options with the plan in place of the search. A file is not among them. */
function optionsFor({ job, report }, plan) {
  const { samples, ...others } = job.options;
  // Each model of a folder takes its own part of `outputs` and `shapes`.
  const own = { ...others, outputs: report.outputs, shapes: report.shapes, runtime: job.origin?.runtime ?? others.runtime };
  const kept = Object.entries(own).filter(([name, value]) =>
    value && String(value) && value !== DEFAULTS[name] && !REPLACED_BY_PLAN.includes(name));
  if (isCalibrated(plan) && samples === "generated") kept.push(["samples", samples]);
  return [...kept, ["plan", plan]];
}

/** The `fields` of a job that makes it, with the names of those that it `lacks`, or else the `obstacle`. */
export function requestFor(model, plan) {
  const { job, isAlone } = model;
  const { kind, url, url_is_shortened } = job.origin ?? {};
  if (!isAlone) return { obstacle: "A plan is for one model, and this job had several." };
  if (sent.has(job.id)) {
    const kept = sent.get(job.id).filter(([name]) => !REPLACED_BY_PLAN.includes(name));
    return { fields: [...kept, ["plan", plan]], lacks: [] };
  }
  if (!kind) return { obstacle: "The service dropped the upload when the job ended, and this tab does not have it." };
  if (kind !== "url") return { obstacle: "The service fetches from a registry only for its hook, whose rule can take this plan." };
  const fields = [["options", JSON.stringify(Object.fromEntries(optionsFor(model, plan)))]];
  return {
    fields: url_is_shortened ? fields : [...fields, ["model_url", url]],
    lacks: [url_is_shortened && "model_url", needsSamples(job, plan) && "samples"].filter(Boolean),
  };
}

/** A hook names its job after the model's place in the registry. */
function sourceOf({ job, path }) {
  if (path) return path;
  if (job.origin?.kind === "mlflow") return "model.onnx";
  return sentFile(job, "model") ?? (job.origin ? job.name?.split("/").pop() : fileName(job)) ?? "model.onnx";
}

/** The command splits a list at these, and reads a value that starts with @ from a file. */
const survivesAsFlag = (value) => (Array.isArray(value) ? value.every((item) => !/^[@[{]|[,;"'\s]/.test(item)) : !/^@/.test(value));

/** The words of the command, each quoted for a POSIX shell. */
export function commandFor(model, plan) {
  const { job } = model;
  const options = optionsFor(model, plan).filter(([name]) => !NOT_FOR_COMMAND.test(name));
  const [plain, others] = [true, false].map((kind) => options.filter(([, value]) => survivesAsFlag(value) === kind));
  if (others.length) plain.push(["options", JSON.stringify(Object.fromEntries(others))]);
  const file = (name) => name.replace(/^(?=-|generated$)/, "./");
  if (needsSamples(job, plan)) plain.push(["samples", file(sentFile(job, "samples") ?? job.origin?.samples_artifact ?? "samples.npz")]);
  const flags = plain.map(([name, value]) => `--${name.replaceAll("_", "-")}${value === true ? "" : `=${quote(String(value))}`}`);
  const source = sourceOf(model) || "model.onnx";
  // The result goes beside its source, whose data files it may refer to.
  const result = source.replace(/[^/]*$/, () => resultName(source, false));
  return [`onnxfuse optimize ${quote(file(source))}`, `-o ${quote(file(result))}`, ...flags];
}
