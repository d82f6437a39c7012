// Saves a job's result without holding a large one in the page's memory.
import { address, request, token } from "./api.js";
import { h } from "./dom.js";
import { fileName, resultName } from "./format.js";

const STREAM_FROM_BYTES = 64 * 2 ** 20;

export const fileNameOf = (job) => resultName(fileName(job), job.result.media_type === "application/x-tar");

function counted(response, onProgress) {
  let done = 0;
  return response.body.pipeThrough(new TransformStream({
    transform(chunk, stream) {
      onProgress((done += chunk.length));
      stream.enqueue(chunk);
    },
  }));
}

export function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

export async function download(job, onProgress) {
  const path = `jobs/${job.id}/model`;
  if (!token.get()) {
    h("a", { href: address(path), download: true }).click();
  } else if (job.result.bytes >= STREAM_FROM_BYTES && window.showSaveFilePicker) {
    // A link cannot carry the token, so the page itself passes the bytes on.
    const file = await showSaveFilePicker({ suggestedName: fileNameOf(job) });
    await counted(await request(path), onProgress).pipeTo(await file.createWritable());
  } else {
    saveBlob(await new Response(counted(await request(path), onProgress)).blob(), fileNameOf(job));
  }
}
