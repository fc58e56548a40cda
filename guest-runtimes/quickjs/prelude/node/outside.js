// The modules that reach outside the sandbox. A package can import them, and using one throws.

import { adviceFor, unsupported } from "../runtime/absent.js";
import { URL } from "../web/url.js";
import { EventEmitter } from "./events.js";
import { METHODS, STATUS_CODES } from "./http-names.js";

/** Packages make one as they load. It does nothing until a request is made. */
function Agent() {}
Object.setPrototypeOf(Agent.prototype, EventEmitter.prototype);

/** @param {unknown} text */
const isIPv4 = (text) => /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/.test(`${text}`);
/** @param {unknown} text */
const isIPv6 = (text) =>
  /^[\da-f:.]+(?:%[\w.:-]+)?$/i.test(`${text}`) && URL.canParse(`http://[${`${text}`.split("%")[0]}]`);
/** @param {unknown} text */
const isIP = (text) => (isIPv4(text) ? 4 : Number(isIPv6(text)) * 6);

const HTTP = "request get createServer Server ClientRequest IncomingMessage OutgoingMessage ServerResponse";
const DNS = "lookup resolve resolve4 resolve6 reverse Resolver";

/** @type {Record<string, [functions: string, values?: object]>} */
const MODULES = {
  child_process: ["exec execSync execFile execFileSync spawn spawnSync fork ChildProcess"],
  cluster: ["fork", { isPrimary: true, isMaster: true, isWorker: false }],
  dgram: ["createSocket Socket"],
  dns: [DNS],
  "dns/promises": [DNS],
  http: [
    `${HTTP} validateHeaderName validateHeaderValue`,
    { Agent, METHODS, STATUS_CODES, maxHeaderSize: 16384 },
  ],
  http2: ["connect createServer createSecureServer", { constants: {} }],
  https: ["request get createServer Server", { Agent }],
  net: ["connect createConnection createServer Socket Server BlockList", { isIP, isIPv4, isIPv6 }],
  tls: ["connect createServer createSecureContext checkServerIdentity TLSSocket Server"],
  v8: ["serialize deserialize getHeapStatistics setFlagsFromString"],
  worker_threads: [
    "Worker MessageChannel MessagePort BroadcastChannel receiveMessageOnPort",
    // Nothing is ever sent to a thread, so a mark against sending has nothing to do.
    { isMainThread: true, parentPort: null, workerData: null, threadId: 0, markAsUncloneable() {} },
  ],
};

export const outsideModules = new Map(
  Object.entries(MODULES).map(([module, [functions, values]]) => {
    const advice = adviceFor(module.split("/")[0]);
    const refusals = functions.split(" ").map((name) => [name, unsupported(`${module}.${name}`, advice)]);
    return [module, { ...Object.fromEntries(refusals), ...values }];
  }),
);
