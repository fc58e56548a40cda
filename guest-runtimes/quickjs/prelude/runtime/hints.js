// Advice for a script that died of a wrong guess at how tools or files are reached.
//
// It is worked out only for the error that ends a run, so errors that are caught pay nothing.

import { native } from "../native.js";
import { parse } from "./json.js";

/** @import { Frame } from "./sources.js" */

const CONTEXT_CHARACTERS = 160;
const DASHED_PATH = /\bservers(?:\.[\w$]+(?:-[\w$]+)*|\[[^\]]*\]){1,2}/g;
const MCP_API =
  "call a tool as `await servers.SERVER.TOOL(args)` or `await mcp.call(server, tool, args)`. " +
  "To find one, use `mcp.search`, `mcp.listServers`, `mcp.listTools` and `mcp.describe`.";
const FILE_HINTS = new Map([
  [
    "ENOENT",
    "the sandbox has only its own `/tmp` (the working directory) and granted folders; " +
      "for other files, call an MCP tool instead (`await mcp.search(...)` finds one)",
  ],
  ["EROFS", "write to `/tmp`, or to a folder granted with `:rw`"],
]);

/**
 * @param {string} headline The error's name and message.
 * @param {Frame | undefined} frame Where it arose.
 */
export function withHint(headline, frame) {
  const fileHint = FILE_HINTS.get(/^Error: (E[A-Z]+): /.exec(headline)?.[1] ?? "");
  if (fileHint) return `${headline}\nhint: ${fileHint}`;
  if (!frame) return headline;
  const line = frame.source.text.split("\n", frame.line).at(-1) ?? "";
  const code = line.slice(Math.max(frame.column - CONTEXT_CHARACTERS, 0), frame.column + CONTEXT_CHARACTERS);

  const [, fact, name, advice] =
    /^(ReferenceError: ([\w$]+) is not defined)(?:: (.*))?$/.exec(headline) ?? [];
  if (name) {
    const dashes = dashHint(name, code);
    if (dashes) return `${fact}: ${dashes}`;
    const hint = serverHint(name, code);
    return hint ? `${fact}: ${hint}${advice ? ` Otherwise, ${advice}` : ""}` : headline;
  }
  const [, owner] =
    /^TypeError: (?:.* or )?([\w$]+)\.[\w$]+ (?:or .* )?is not a function$/.exec(headline) ?? [];
  if (owner === "mcp" || readsBelowMcp(headline, code)) return `${headline}: ${MCP_API}`;
  const hint = owner && serverHint(owner, code);
  return hint ? `${headline}: ${hint}` : headline;
}

/**
 * `servers.my-server.get-sum()` is two subtractions.
 * @param {string} name
 * @param {string} code
 */
function dashHint(name, code) {
  const path = code
    .match(DASHED_PATH)
    ?.find((path) => path.split(/[.[]/).some((it) => it.split("-").includes(name, 1)));
  return path && `a name with a dash needs brackets: \`${path.replace(/\.([\w$]+-[\w$-]+)/g, '["$1"]')}(…)\``;
}

/**
 * @param {string} name
 * @param {string} code
 */
function serverHint(name, code) {
  const uses = [...code.matchAll(/(?<![\w$.])([\w$]+)\.([\w$]+)\s*\(/g)];
  const tool = uses.find((use) => use[1] === name)?.[2];
  if (!tool || !serverNames().some((server) => folded(server) === folded(name))) return undefined;
  return `for the server's tool, write \`await servers.${name}.${tool}(…)\`.`;
}

/** @returns {string[]} */
function serverNames() {
  const { value, unparsed } = native.ask("list-servers", "{}");
  const listed = /** @type {any[]} */ (value ?? parse(unparsed ?? "[]"));
  return listed.map((it) => it.name ?? it);
}

/** A server also answers to its name in snake_case and camelCase. */
const folded = (/** @type {string} */ name) => name.replace(/[-_]/g, "").toLowerCase();

/**
 * Whether the error comes of `mcp.SERVER.TOOL`.
 * @param {string} headline
 * @param {string} code
 */
function readsBelowMcp(headline, code) {
  const key = /^TypeError: Cannot read properties of undefined \(reading '(.*)'\)$/.exec(headline)?.[1];
  const reads = [...code.matchAll(/\bmcp(?:\.(?!input\b)[\w$]+|\[[^\]]*\])(?:\.|\[["'])([\w$-]+)/g)];
  return reads.some((read) => read[1] === key);
}
