// `FormData` to and from `multipart/form-data`.

import { codec } from "../node/encodings.js";
import { Blob, bytesOfBlob, File } from "./blob.js";
import { FormData } from "./form-data.js";

/** @param {string} text */
const withCrLf = (text) => text.replace(/\r\n?|\n/g, "\r\n");
/** @param {string} name */
const quoted = (name) => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
/** @param {string} name */
const unquoted = (name) => name.replace(/%(?:22|0D|0A)/g, decodeURIComponent);

/** @param {FormData} form */
export function toMultipart(form) {
  const parts = Array.from(form, ([name, value]) => {
    const head = `Content-Disposition: form-data; name=${quoted(withCrLf(name))}`;
    if (typeof value === "string") return new Blob([`${head}\r\n\r\n${withCrLf(value)}`]);
    const type = value.type || "application/octet-stream";
    return new Blob([`${head}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value]);
  });
  const boundary = boundaryFor(parts.map((part) => codec().decode(bytesOfBlob(part))));
  const pieces = parts.flatMap((part) => [`--${boundary}\r\n`, part, "\r\n"]);
  return new Blob([...pieces, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

/**
 * Not a random one, because a resumed run knows a call by its arguments.
 * @param {string[]} texts
 */
function boundaryFor(texts) {
  for (let count = 0; ; count++) {
    const boundary = `----formdata-${`${count}`.padStart(12, "0")}`;
    if (!texts.some((text) => text.includes(boundary))) return boundary;
  }
}

/** @type {(bytes: Uint8Array, type: string) => FormData} */
export function fromMultipart(bytes, type) {
  const [utf8, latin1] = [codec(), codec("latin1")];
  const boundary = /;\s*boundary="?([^";]+)/i.exec(type)?.[1];
  const parts = `\r\n${latin1.decode(bytes)}`.split(`\r\n--${boundary}`).slice(1);
  const malformed = () => new TypeError("Failed to parse body as FormData.");
  if (!parts.pop()?.startsWith("--")) throw malformed();
  const form = new FormData();
  for (const part of parts) {
    const end = part.indexOf("\r\n\r\n");
    const head = utf8.decode(latin1.encode(part.slice(0, end)));
    const [name, fileName] = ["name", "filename"].map((key) => {
      const found = new RegExp(`;\\s*${key}=(?:"([^"]*)"|([^;\\s]+))`, "i").exec(head);
      return found && unquoted(found[1] ?? found[2]);
    });
    if (end < 0 || name === null) throw malformed();
    const content = latin1.encode(part.slice(end + 4));
    const type = /^content-type:\s*(.*)/im.exec(head)?.[1] ?? "text/plain";
    form.append(name, fileName === null ? utf8.decode(content) : new File([content], fileName, { type }));
  }
  return form;
}
