// Node's own modules.

import { console } from "../inspect/console.js";
import { assert } from "../node/assert.js";
import { asyncHooks } from "../node/async-hooks.js";
import { bufferModule } from "../node/buffer.js";
import { cryptoModule } from "../node/crypto.js";
import { diagnosticsChannel } from "../node/diagnostics.js";
import { EventEmitter } from "../node/events.js";
import { fs } from "../node/fs.js";
import { os, tty } from "../node/os.js";
import { outsideModules } from "../node/outside.js";
import { path } from "../node/path.js";
import { performance, process } from "../node/process.js";
import { querystring } from "../node/querystring.js";
import { readline } from "../node/readline.js";
import { sqlite } from "../node/sqlite.js";
import { consumers, stream } from "../node/stream.js";
import { StringDecoder } from "../node/string-decoder.js";
import { timerPromises, timersModule } from "../node/timers.js";
import { urlModule } from "../node/url.js";
import { util } from "../node/util.js";
import { vm } from "../node/vm.js";
import { zlib } from "../node/zlib.js";
import { adviceFor } from "../runtime/absent.js";
import { codedError } from "../runtime/errors.js";
import { webStreams } from "../web/streams.js";

/** `runtime/modules.js` adds `createRequire`. @type {Record<string, unknown>} */
export const moduleModule = {};

/** @type {Map<string, any>} */
export const BUILT_IN = new Map(
  Object.entries({
    assert,
    "assert/strict": assert.strict,
    async_hooks: asyncHooks,
    buffer: bufferModule,
    console,
    constants: { ...fs.constants },
    crypto: cryptoModule,
    diagnostics_channel: diagnosticsChannel,
    events: EventEmitter,
    fs,
    "fs/promises": fs.promises,
    http: outsideModules.get("http"),
    module: moduleModule,
    net: outsideModules.get("net"),
    os,
    path,
    "path/posix": path,
    perf_hooks: { performance },
    process,
    querystring,
    readline,
    "readline/promises": readline,
    sqlite,
    stream,
    "stream/consumers": consumers,
    "stream/promises": stream.promises,
    "stream/web": webStreams,
    string_decoder: { StringDecoder },
    timers: timersModule,
    "timers/promises": timerPromises,
    tty,
    url: urlModule,
    util,
    "util/types": util.types,
    vm,
    zlib,
  }),
);

/** @param {string} specifier */
const bareName = (specifier) => (specifier.startsWith("node:") ? specifier.slice("node:".length) : specifier);

/** @param {string} specifier */
export function isBuiltIn(specifier) {
  // Without `node:`, that name is a package's.
  if (specifier === "sqlite") return false;
  return BUILT_IN.has(bareName(specifier)) || outsideModules.has(bareName(specifier));
}

/**
 * A module as a package sees it. Many import `https` or `child_process` for a feature that the script never uses.
 * @param {string} specifier
 */
export function builtIn(specifier) {
  const found = BUILT_IN.get(bareName(specifier)) ?? outsideModules.get(bareName(specifier));
  if (found) return found;
  throw codedError(Error, "ERR_UNKNOWN_BUILTIN_MODULE", absenceOf(specifier));
}

/** @param {string} specifier */
export function absenceOf(specifier) {
  const names = [...BUILT_IN.keys()].filter((name) => !name.includes("/"));
  const advice =
    adviceFor(bareName(specifier).split("/")[0]) ?? `of Node's modules, the sandbox has ${names.join(", ")}.`;
  return `Cannot find module '${specifier}': ${advice}`;
}

Object.assign(moduleModule, {
  Module: moduleModule,
  builtinModules: [...new Set([...BUILT_IN.keys(), ...outsideModules.keys()])]
    .map((name) => (isBuiltIn(name) ? name : `node:${name}`))
    .sort(),
  isBuiltin: isBuiltIn,
});
Object.assign(process, {
  getBuiltinModule: (/** @type {string} */ name) => (isBuiltIn(name) ? builtIn(name) : undefined),
});
