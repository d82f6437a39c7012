// Writes requests as curl lines for a POSIX shell. The token itself never appears in one.
import { address, token } from "./api.js";
import { h } from "./dom.js";
import { button, card } from "./parts.js";

export const quote = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// curl reads a lone dash as standard input, and has its own quoting for commas and semicolons.
function fileWord(name) {
  const path = name.startsWith("-") ? `./${name}` : name;
  return /^[\w./-]+$/.test(path) ? path : `"${path.replace(/["\\]/g, "\\$&")}"`;
}

function fieldWords([name, value]) {
  if (value instanceof File) {
    // By itself curl sends only what follows the last slash.
    const path = value.name.includes("/") ? `;filename=${fileWord(value.name)}` : "";
    return `-F ${quote(`${name}=@${fileWord(value.name)}${path}`)}`;
  }
  return `${/^[\w,.-]+$/.test(value) ? "-F" : "--form-string"} ${quote(`${name}=${value}`)}`;
}

export function curlLine(path, fields, output) {
  const header = token.get() ? ['-H "Authorization: Bearer $ONNXFUSE_TOKEN"'] : [];
  const url = address(path);
  const command = url.includes("[") ? "curl --fail --globoff" : "curl --fail";
  return [command, ...header, ...fields.map(fieldWords), "-o", quote(output), quote(url)].join(" ");
}

export function commandLine() {
  const line = h("pre");
  const copy = button("small", "Copy", async () => {
    getSelection().selectAllChildren(line);
    // Plain HTTP beyond loopback has no navigator.clipboard.
    const isCopied = await (navigator.clipboard?.writeText(line.textContent).then(() => true, () => false)
      ?? document.execCommand("copy"));
    copy.textContent = isCopied ? "Copied" : "Selected";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  return { line, copy };
}

export function curlCard(title, hint) {
  const { line, copy } = commandLine();
  return { element: card(title, copy, line, hint && h("small", {}, hint)), line };
}
