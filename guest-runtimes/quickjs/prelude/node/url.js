// `node:url` and `node:querystring`.

import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { percentDecode, URL, URLSearchParams } from "../web/url.js";
import { path } from "./path.js";

export const urlModule = {
  URL,
  URLSearchParams,
  parse: unsupported("url.parse", "use `new URL(text)`"),
  /** @param {unknown} url */
  format: (url) =>
    url instanceof URL ? `${url}` : unsupported("url.format of a plain object", "use `new URL`")(),
  /** @type {(base: string, link: string) => string} */
  resolve: (base, link) => `${new URL(link, base)}`,
  /** @param {string | URL} url */
  fileURLToPath(url) {
    const { protocol, pathname } = /** @type {any} */ (new URL(url));
    if (protocol !== "file:")
      throw codedError(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
    return percentDecode(pathname);
  },
  /** @param {string} file */
  pathToFileURL(file) {
    const absolute = path.resolve(file) + (/.\/$/.test(file) ? "/" : "");
    return new URL(`file://${absolute.replace(/[%?#\\\n\r\t]/g, encodeURIComponent)}`);
  },
};

/** @type {(text: string, separator?: string | null, equals?: string | null) => Record<string, string | string[]>} */
function parse(text, separator, equals) {
  const fields = Object.create(null);
  for (const field of `${text ?? ""}`.split(separator ?? "&").filter(Boolean)) {
    const [first, ...rest] = field.replaceAll("+", " ").split(equals ?? "=");
    const [name, value] = [first, rest.join(equals ?? "=")].map(percentDecode);
    fields[name] = name in fields ? [fields[name], value].flat() : value;
  }
  return fields;
}

/** @type {(fields: object, separator?: string | null, equals?: string | null) => string} */
function stringify(fields, separator, equals) {
  const text = (/** @type {any} */ value) =>
    Number.isFinite(value) || ["string", "boolean", "bigint"].includes(typeof value)
      ? encodeURIComponent(value)
      : "";
  return Object.entries(fields ?? {})
    .flatMap(([name, values]) => [values].flat().map((value) => text(name) + (equals ?? "=") + text(value)))
    .join(separator ?? "&");
}

export const querystring = {
  parse,
  stringify,
  decode: parse,
  encode: stringify,
  escape: encodeURIComponent,
  unescape: percentDecode,
};
