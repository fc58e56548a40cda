// `node:url`.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { percentDecode, URL, URLSearchParams } from "../web/url.js";
import { format, parse, Url } from "./legacy-url.js";
import { path } from "./path.js";

/** Lets a relative URL be the base of another. */
const NO_ORIGIN = "no-origin:///";

export const urlModule = {
  URL,
  URLSearchParams,
  Url,
  parse,
  domainToASCII: (/** @type {unknown} */ domain) => native.domainToAscii(`${domain}`),
  domainToUnicode: (/** @type {unknown} */ domain) => native.domainToUnicode(`${domain}`),
  /** @type {(url: any, options?: Record<string, boolean>) => string} */
  format(url, { auth = true, search = true, fragment = true, unicode = false } = {}) {
    if (!(url instanceof URL)) return format(typeof url === "string" ? parse(url) : url);
    if (unicode) unsupported("The unicode option of url.format")();
    const removed = [
      !auth && { username: "", password: "" },
      !search && { search: "" },
      !fragment && { hash: "" },
    ];
    return `${Object.assign(new URL(url), ...removed)}`;
  },
  /** @type {(base: string, link: string) => string} */
  resolve(base, link) {
    const resolved = `${new URL(link, new URL(base, NO_ORIGIN))}`;
    if (!resolved.startsWith(NO_ORIGIN)) return resolved.replace(/^no-origin:/, "");
    return resolved.slice(NO_ORIGIN.length - (base.startsWith("/") || link.startsWith("/") ? 1 : 0));
  },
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
