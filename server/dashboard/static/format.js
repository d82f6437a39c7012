// Numbers, times and names as people read them.

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const fusionsOf = (job) => sum(Object.values(job.counters ?? {}));
// A form cannot carry these three in a file's name, so browsers and curl spell them out.
export const fileName = (job) => job.name?.replace(/%(22|0D|0A)/g, (code) => decodeURIComponent(code));
export const nameOf = (job) => fileName(job) || `Job ${job.id.slice(0, 8)}`;
export const title = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
export const shortOperator = (name) => name.replace(/^com\.microsoft\./, "ms.");

export const times = (speedup) => `${speedup.toFixed(2)}×`;
export const scientific = (number) => (number == null ? "–" : number === 0 ? "0" : number.toExponential(1));
export const figure = (number) => (number < 1e-4 ? scientific(number) : String(Number(number.toPrecision(2))));

/** With as many digits as it takes to show on which side of the limit it is. */
export function figureBeside(number, limit) {
  let text = figure(number);
  for (let digits = 3; digits <= 10 && Math.sign(text - limit) !== Math.sign(number - limit); digits++) {
    text = number < 1e-4 ? number.toExponential(digits - 1) : number.toPrecision(digits);
  }
  return text;
}

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${(bytes / 1024 ** step).toFixed(step ? 1 : 0)} ${units[step]}`;
}

export function duration(ms) {
  if (ms < 1) return ms ? `${+(1000 * ms).toPrecision(ms < 0.1 ? 2 : 3)} µs` : "0 ms";
  if (ms < 1000) return `${ms < 10 ? +ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${Math.round(ms / 3600e3)} h`;
}

export function runTime(job) {
  if (!job.started_at || !job.finished_at) return "–";
  const ms = Date.parse(job.finished_at) - Date.parse(job.started_at);
  return ms ? duration(ms) : "<1 ms";
}

export const moment = (time) =>
  new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function change(before, after) {
  if (before === after) return "unchanged";
  if (!before) return "new";
  const percent = (100 * Math.abs(after - before)) / before;
  return `${percent < 1 ? "under 1" : Math.round(percent)}% ${after < before ? "fewer" : "more"}`;
}

export function resultName(modelName, isTar) {
  const stem = (modelName || "model").split("/").pop().replace(/\.(onnx|tar(\.\w+)?|tgz|zip)$/i, "");
  return `${stem}.fused.${isTar ? "tar" : "onnx"}`;
}
