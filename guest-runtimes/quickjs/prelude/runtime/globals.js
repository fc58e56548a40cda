// Everything that the prelude adds to, or changes in, the script's world.

import { console } from "../inspect/console.js";
import { intl } from "../intl/intl.js";
import { localeMethods } from "../intl/methods.js";
import { callMCPTool, mcp, servers, ToolError } from "../mcp.js";
import { native } from "../native.js";
import { Buffer } from "../node/buffer.js";
import { performance, process } from "../node/process.js";
import { timersModule } from "../node/timers.js";
import { Blob, File } from "../web/blob.js";
import { structuredClone } from "../web/clone.js";
import { crypto } from "../web/crypto.js";
import { TextDecoder, TextEncoder } from "../web/encoding.js";
import { AbortController, AbortSignal, CustomEvent, Event, EventTarget } from "../web/events.js";
import { fetch } from "../web/fetch.js";
import { FormData } from "../web/form-data.js";
import { Headers } from "../web/headers.js";
import { Request } from "../web/request.js";
import { Response } from "../web/response.js";
import { webStreams } from "../web/streams.js";
import { URL, URLSearchParams } from "../web/url.js";
import { adviceFor, unsupported } from "./absent.js";
import { watchPromises } from "./forgotten-await.js";
import { parse, stringify } from "./json.js";
import { require } from "./modules.js";
import { any, dateMethods } from "./v8-texts.js";

/**
 * Defines properties the way built-ins are: replaceable, and not enumerable.
 * @param {object} target
 * @param {Record<string, unknown>} properties
 */
function define(target, properties) {
  for (const [name, value] of Object.entries(properties)) {
    Object.defineProperty(target, name, { value, writable: true, configurable: true, enumerable: false });
  }
}

const main = Reflect.get(require, "main");
const { promises: _, ...timerFunctions } = timersModule;

define(globalThis, { mcp, servers, callMCPTool, ToolError });
define(globalThis, {
  console,
  process,
  performance,
  Buffer,
  Intl: intl,
  global: globalThis,
  ...timerFunctions,
});
define(globalThis, { require, module: main, exports: main.exports });
define(globalThis, { __dirname: "/tmp", __filename: "/tmp/script" });
define(globalThis, {
  URL,
  URLSearchParams,
  TextEncoder,
  TextDecoder,
  Blob,
  File,
  FormData,
  crypto,
  structuredClone,
});
define(globalThis, {
  AbortController,
  AbortSignal,
  Event,
  CustomEvent,
  EventTarget,
  fetch,
  Headers,
  Request,
  Response,
  ...webStreams,
});
// Packages test values against it. In Node too, only a `MessageChannel` makes one.
define(globalThis, { MessagePort: unsupported("MessagePort", adviceFor("MessageChannel")) });
define(JSON, { parse, stringify });
define(Promise, { any });
define(Math, { random: native.random });
define(Date.prototype, dateMethods);
for (const [prototype, methods] of localeMethods) define(prototype, methods);
watchPromises();
