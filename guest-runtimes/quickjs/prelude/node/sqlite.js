// `node:sqlite`.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { codedError, invalidArgument, requireFunction } from "../runtime/errors.js";
import { assertRunning } from "../runtime/loop.js";
import { toBytes } from "./encodings.js";
import { absolute, pathText } from "./fs-paths.js";

const SQLITE_BUSY = 5;
const OPTIONS = "open readOnly enableForeignKeyConstraints timeout allowExtension defensive".split(" ");
const STATEMENT_OPTIONS = {
  readBigInts: false,
  returnArrays: false,
  allowBareNamedParameters: true,
  allowUnknownNamedParameters: false,
};

/** The path of each open file, by handle. @type {Map<number, string>} */
const files = new Map();

class DatabaseSync {
  #path;
  #options;
  /** @type {number | undefined} */
  #handle;

  /**
   * @param {unknown} path
   * @param {Record<string, any>} options
   */
  constructor(path, options = {}) {
    const unknown = Object.keys(options).find((it) => !OPTIONS.includes(it) && !(it in STATEMENT_OPTIONS));
    if (unknown) unsupported(`The ${unknown} option of DatabaseSync`)();
    this.#path = pathText(path);
    this.#options = options;
    if (options.open ?? true) this.open();
  }

  get isOpen() {
    return this.#handle !== undefined;
  }

  get isTransaction() {
    return native.sqliteInTransaction(this.#use());
  }

  open() {
    if (this.isOpen) throw invalidState("database is already open");
    assertRunning();
    if (this.#path.startsWith("file:")) unsupported("A `file:` URI for SQLite", "give a path")();
    const file = this.#path === ":memory:" || this.#path === "" ? undefined : absolute(this.#path);
    this.#handle = native.sqliteOpen(file ?? ":memory:", Boolean(this.#options.readOnly));
    if (this.#options.enableForeignKeyConstraints ?? true) this.exec("PRAGMA foreign_keys = ON");
    if (file) files.set(this.#handle, file);
  }

  close() {
    if (this.#handle === undefined) throw invalidState("database is not open");
    native.sqliteClose(this.#handle);
    files.delete(this.#handle);
    this.#handle = undefined;
  }

  [Symbol.dispose]() {
    if (this.isOpen) this.close();
  }

  /** @param {unknown} sql */
  exec(sql) {
    native.sqliteExecute(this.#use(), sqlText(sql));
  }

  /** @type {(sql: unknown, options?: object) => StatementSync} */
  prepare(sql, options) {
    const settings = { ...STATEMENT_OPTIONS, ...this.#options, ...options };
    return new StatementSync(() => this.#use(), sqlText(sql), settings);
  }

  /** @type {(name: string, ...rest: any[]) => void} */
  function(name, ...rest) {
    const [compute, { deterministic, directOnly, useBigIntArguments, varargs } = {}] = rest.reverse();
    requireFunction("function", compute);
    const how = {
      arity: varargs ? -1 : compute.length,
      deterministic: Boolean(deterministic),
      directOnly: Boolean(directOnly),
      useBigIntArguments: Boolean(useBigIntArguments),
    };
    native.sqliteFunction(this.#use(), name, how, (...values) =>
      storable(compute(...values) ?? null, `the result of ${name}()`),
    );
  }

  /** WASI has no file locks, so a transaction shuts out the script's other connections here. */
  #use() {
    assertRunning();
    const handle = this.#handle;
    if (handle === undefined) throw invalidState("database is not open");
    for (const [other, file] of files) {
      if (other === handle || file !== files.get(handle) || !native.sqliteInTransaction(other)) continue;
      const error = codedError(Error, "ERR_SQLITE_ERROR", "database is locked");
      throw Object.assign(error, { errcode: SQLITE_BUSY });
    }
    return handle;
  }
}

class StatementSync {
  #use;
  #sql;
  #options;
  #names;

  /**
   * @param {() => number} use
   * @param {string} sql
   * @param {typeof STATEMENT_OPTIONS} options
   */
  constructor(use, sql, options) {
    this.#use = use;
    this.#sql = sql;
    this.#options = options;
    this.#names = native.sqliteParameters(use(), sql);
  }

  get sourceSQL() {
    return this.#sql;
  }

  /** @param {unknown[]} values */
  run(...values) {
    const [, , changes, lastInsertRowid] = this.#query(values, true);
    return { changes: this.#options.readBigInts ? BigInt(changes) : changes, lastInsertRowid };
  }

  /** @param {unknown[]} values */
  get(...values) {
    return this.#rows(values, true)[0];
  }

  /** @param {unknown[]} values */
  all(...values) {
    return this.#rows(values, false);
  }

  /** @param {unknown[]} values */
  iterate(...values) {
    return this.#rows(values, false).values();
  }

  /** @param {boolean} isOn */
  setReadBigInts(isOn) {
    this.#options.readBigInts = isOn;
  }

  /** @param {boolean} isOn */
  setReturnArrays(isOn) {
    this.#options.returnArrays = isOn;
  }

  /** @param {boolean} isOn */
  setAllowBareNamedParameters(isOn) {
    this.#options.allowBareNamedParameters = isOn;
  }

  /** @param {boolean} isOn */
  setAllowUnknownNamedParameters(isOn) {
    this.#options.allowUnknownNamedParameters = isOn;
  }

  /** @type {(values: unknown[], firstOnly: boolean) => unknown[]} */
  #rows(values, firstOnly) {
    const [columns, rows] = this.#query(values, firstOnly);
    if (this.#options.returnArrays) return rows;
    return rows.map((cells) => {
      const row = Object.create(null);
      for (let index = 0; index < columns.length; index++) row[columns[index]] = cells[index];
      return row;
    });
  }

  /** @type {(values: unknown[], firstOnly: boolean) => ReturnType<typeof native.sqliteQuery>} */
  #query(values, firstOnly) {
    const bound = this.#bind(values).map((value, index) => storable(value, `SQLite parameter ${index + 1}`));
    return native.sqliteQuery(this.#use(), this.#sql, bound, firstOnly, Boolean(this.#options.readBigInts));
  }

  /**
   * An object of named values may come first. The rest fill the places that have no name.
   * @param {unknown[]} values
   */
  #bind(values) {
    const names = this.#names;
    /** @type {unknown[]} */
    const bound = names.map(() => null);
    const hasNamed = Object(values[0]) === values[0] && !ArrayBuffer.isView(values[0]);
    for (const [key, value] of hasNamed ? Object.entries(Object(values.shift())) : []) {
      let index = names.indexOf(key);
      if (index < 0 && this.#options.allowBareNamedParameters)
        index = names.findIndex((name) => name?.slice(1) === key);
      if (index >= 0) bound[index] = value;
      else if (!this.#options.allowUnknownNamedParameters)
        throw invalidState(`Unknown named parameter '${key}'`);
    }
    let place = 0;
    for (const value of values) {
      while (/^[:@$]/.test(names[place] ?? "")) place++;
      if (place >= names.length) throw codedError(Error, "ERR_SQLITE_ERROR", "column index out of range");
      bound[place++] = value;
    }
    return bound;
  }
}

for (const name of "aggregate createSession applyChangeset createTagStore loadExtension setAuthorizer".split(
  " ",
))
  Object.defineProperty(DatabaseSync.prototype, name, { value: unsupported(`DatabaseSync's ${name}`) });
for (const name of ["columns", "expandedSQL"])
  Object.defineProperty(StatementSync.prototype, name, { get: unsupported(`A statement's \`${name}\``) });

/** @param {string} message */
const invalidState = (message) => codedError(Error, "ERR_INVALID_STATE", message);

/** @param {unknown} sql */
function sqlText(sql) {
  if (typeof sql !== "string") throw invalidArgument("sql", "a string", sql);
  return sql;
}

/** @type {(value: unknown, place: string) => unknown} */
function storable(value, place) {
  if (value === null || typeof value === "number" || typeof value === "string") return value;
  if (ArrayBuffer.isView(value)) return toBytes(value);
  if (typeof value !== "bigint")
    throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", `Provided value cannot be bound to ${place}.`);
  if (BigInt.asIntN(64, value) === value) return value;
  throw codedError(TypeError, "ERR_INVALID_ARG_VALUE", "BigInt value is too large to bind.");
}

export const sqlite = {
  DatabaseSync,
  StatementSync,
  backup: unsupported("sqlite.backup", "use `VACUUM INTO`"),
};
