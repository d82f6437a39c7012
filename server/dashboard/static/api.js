// Talks to the service. Every address is relative, so that a path prefix carries over.

export const token = {
  get: () => sessionStorage.getItem("onnxfuse-token") ?? "",
  set: (value) => sessionStorage.setItem("onnxfuse-token", value),
};

export const address = (path) => new URL(path, document.baseURI).href;
const headers = () => (token.get() ? { Authorization: `Bearer ${token.get()}` } : {});
const unreachable = () => new Error("The service does not answer. Check that it is running.");

function problemOf(status, body) {
  let detail = `The answer had status ${status}.`;
  try {
    detail = JSON.parse(body).detail ?? detail;
  } catch {
    // A proxy's error page is no problem document.
  }
  return Object.assign(new Error(detail), { status });
}

export async function request(path, options = {}) {
  const response = await fetch(address(path), { ...options, headers: headers(), cache: "no-store" })
    .catch((error) => Promise.reject(error.name === "AbortError" ? error : unreachable()));
  if (!response.ok) throw problemOf(response.status, await response.text());
  return response;
}

export const get = async (path, signal) => (await request(path, { signal })).json();

/** Resolves to the job. Unlike fetch, XMLHttpRequest tells how much has been sent. */
export function submit(fields, onProgress, signal) {
  const body = new FormData();
  for (const [name, value] of fields) body.append(name, value);
  return new Promise((resolve, reject) => {
    const upload = new XMLHttpRequest();
    upload.open("POST", address("jobs"));
    for (const [name, value] of Object.entries(headers())) upload.setRequestHeader(name, value);
    upload.upload.onprogress = (event) => onProgress(event.loaded, event.total);
    upload.onload = () => upload.status === 202
      ? resolve(JSON.parse(upload.response))
      : reject(problemOf(upload.status, upload.response));
    upload.onerror = () => reject(new Error("The upload broke off. Check the files and the service."));
    upload.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => upload.abort());
    upload.send(body);
  });
}

/** Yields [name, data] for each server-sent event. EventSource cannot send a token. */
export async function* events(path, signal) {
  const response = await request(path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const messages = (rest + chunk.value).split("\n\n");
    rest = messages.pop();
    for (const message of messages) {
      const match = /(?:^|\n)event: (\w+)\ndata: ([^\n]*)/.exec(message);
      if (match) yield [match[1], JSON.parse(match[2])];
    }
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
