// What a script's `import`, `export` and last expression are rewritten to call, and `require`.

import { mcp } from "../mcp.js";
import { resolveUrl } from "../packages/es-modules.js";
import { URL } from "../web/url.js";
import { beginDeclaration, endDeclaration, isConstant } from "./constants.js";
import { importModule, loadSkillSource, skillName } from "./modules.js";
import { activity, write } from "./output.js";
import { captureSites, compile, currentScript, scriptLine, toFrames, withSites } from "./sources.js";

/** @typedef {Record<string, any>} Namespace */
/** @typedef {{ source: string, link: Link, ready: Promise<unknown> }} Skill */

/** @type {Map<string, Skill>} */
const skills = new Map();

/** The language's own globals that the prelude cannot do without. */
const STANDARD_GLOBALS = new Set(
  `Array ArrayBuffer BigInt Boolean DataView Date Error Function Map Math Number Object Promise Proxy
  RangeError Reflect RegExp Set String Symbol SyntaxError TypeError Uint8Array`.split(/\s+/),
);

export class Link {
  /** The line of the latest top-level `await` or import. @type {number | undefined} */
  line;
  returned = true;
  /** @type {Namespace} */
  exports = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });
  /** The links of the skills that this one is waiting for. @type {Set<Link>} */
  #awaited = new Set();
  #isSkill = false;
  /** @type {object | undefined} */
  #meta;
  /** Reads a `main` that the script defines and never mentions again. @type {(() => unknown) | undefined} */
  uncalledMain;
  /** Reads what the script has under the name `mcp` or `servers`. @type {Map<string, () => unknown>} */
  #shadows = new Map();

  get meta() {
    const { path } = currentScript();
    const resolve = (/** @type {string} */ specifier) =>
      specifier.startsWith(".")
        ? `${new URL(specifier, `file://${path}`)}`
        : resolveUrl(specifier, undefined);
    this.#meta ??= { url: `file://${path}`, filename: path, dirname: "/tmp", main: !this.#isSkill, resolve };
    return this.#meta;
  }

  /**
   * @param {unknown} specifier
   * @param {unknown} [names] What a static import takes from the module.
   * @returns {Promise<Namespace>}
   */
  async import(specifier, names) {
    const isSibling = this.#isSkill && /^\.\/(?!client\b|servers\b)[^/]+$/.test(`${specifier}`);
    const skill = skillName(isSibling ? `${specifier}`.replace("./", "./skills/") : `${specifier}`);
    const wanted = Array.isArray(names) ? names : [];
    const sites = captureSites();
    // An error inside a skill has no frame in the script that imports it.
    this.line = scriptLine(toFrames(sites)) ?? this.line;
    const { namespace, pending } =
      skill === undefined ? importModule(`${specifier}`) : { namespace: await this.#load(skill) };
    if (pending) await pending;
    const name = wanted.find((name) => !(name in namespace));
    if (name === undefined) return namespace;
    const message = `The requested module '${specifier}' does not provide an export named '${name}'`;
    const advice =
      name === "default" ? `. Import its names, or write \`import * as name from "${specifier}"\`` : "";
    throw withSites(new SyntaxError(message + advice), sites);
  }

  /**
   * Keeps for the session an import that TypeScript dropped, unless it can only be a type.
   * @param {string} specifier
   * @param {string} imported `*` for the whole module.
   * @param {string} local
   * @param {boolean} isUsedAsType
   */
  async restore(specifier, imported, local, isUsedAsType) {
    // A server's module has an export of every name, so a type such as `File` would replace the global.
    if (STANDARD_GLOBALS.has(local) || (isUsedAsType && local in globalThis)) return;
    let namespace;
    try {
      namespace = await this.import(specifier);
    } catch (error) {
      if (isUsedAsType || Reflect.get(Object(error), "code") === "ERR_MODULE_NOT_FOUND") return;
      throw error;
    }
    if (imported !== "*" && !(imported in namespace)) return;
    this.keep(local);
    beginDeclaration(local);
    Reflect.set(globalThis, local, imported === "*" ? namespace : namespace[imported]);
    endDeclaration(local, true);
  }

  /** @param {string} name */
  async #load(name) {
    const source = loadSkillSource(name);
    let skill = skills.get(name);
    if (skill?.source !== source) {
      const link = new Link();
      link.#isSkill = true;
      const body = compile(source, `skills/${name}`, "module");
      skill = { source, link, ready: Promise.resolve(link).then(body) };
      skills.set(name, skill);
    }
    const { link, ready } = skill;
    if (link.#waitsFor(this)) throw new Error(`Skill '${name}' imports itself, directly or through others`);
    this.#awaited.add(link);
    try {
      await ready;
    } catch (error) {
      skills.delete(name);
      throw error;
    } finally {
      this.#awaited.delete(link);
    }
    return link.exports;
  }

  /**
   * @param {Link} other
   * @returns {boolean}
   */
  #waitsFor(other) {
    return this === other || this.#awaited.values().some((link) => link.#waitsFor(other));
  }

  /**
   * @param {string} name
   * @param {() => unknown} get
   */
  export(name, get) {
    Object.defineProperty(this.exports, name, { get, enumerable: true, configurable: true });
  }

  /**
   * @param {Namespace} namespace
   * @param {string} name
   * @param {string} exportedAs
   */
  forward(namespace, name, exportedAs) {
    this.export(exportedAs, () => namespace[name]);
  }

  /** @param {Namespace} namespace */
  forwardAll(namespace) {
    for (const name of Object.keys(namespace)) {
      if (name !== "default" && !(name in this.exports)) this.forward(namespace, name, name);
    }
  }

  /**
   * Declares a top-level name as a global, leaving it the value that it had.
   * @param {string} name
   */
  keep(name) {
    if (STANDARD_GLOBALS.has(name) && currentScript().mode === "session") {
      throw new TypeError(`A session cannot replace the built-in \`${name}\`: choose another name`);
    }
    if (isConstant(name)) return;
    const value = Reflect.get(globalThis, name);
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }

  /**
   * In a session a declaration is an assignment, between this call and `declared`.
   * @param {string[]} names
   */
  unlock(names) {
    for (const name of names) beginDeclaration(name);
  }

  /** @type {(names: string[], areConstant: boolean) => void} */
  declared(names, areConstant) {
    for (const name of names) endDeclaration(name, areConstant);
  }

  /**
   * Gives the first value of a name that a session's script declares for itself alone.
   * @param {string} name
   * @param {() => unknown} read
   */
  shadow(name, read) {
    this.#shadows.set(name, read);
    return Reflect.get(globalThis, name);
  }

  /** @param {unknown} value The script's value. */
  warnOfSurprises(value) {
    const isIdle = !activity.printed && !activity.called && (value === undefined || !this.returned);
    if (isIdle && this.#hasUncalledMain()) {
      write(2, "warning: `main` was defined but never called. End the script with `return await main()`.\n");
    }
    for (const [name, read] of this.#shadows) {
      if (read() === Reflect.get(globalThis, name)) continue;
      write(2, `warning: later scripts see the built-in \`${name}\`, not yours. To keep yours, rename it.\n`);
    }
  }

  #hasUncalledMain() {
    try {
      return typeof this.uncalledMain?.() === "function";
    } catch {
      // The script returned before it reached the definition.
      return false;
    }
  }

  /** @param {unknown} value */
  last(value) {
    this.returned = false;
    return value;
  }

  /** @param {unknown} entry A lone function, or the default export. */
  enter(entry) {
    if (typeof entry !== "function") return entry;
    return /^class\b/.test(Function.prototype.toString.call(entry)) ? undefined : entry(mcp.input);
  }
}
