// What the engine lends to the prelude. `engine/src` implements it.

export interface Failure {
  kind: string;
  server: string;
  tool: string;
  message: string;
}

/** Holds one of its three fields. `unparsed` is JSON that the fast parser gave up on. */
export interface Answer {
  value?: unknown;
  unparsed?: string;
  failure?: Failure;
}

export type Form = "value" | "raw" | "first-text";
export type Mode = "script" | "session" | "module";
export type Compression = "gzip" | "deflate" | "deflate-raw" | "brotli";
export type AesMode = "cbc-encrypt" | "cbc-decrypt" | "ctr32" | "ctr128";
export type Loading = "import" | "require";
/** Not an object: it can only be kept and handed back. */
export type EsModule = { readonly brand: unique symbol };
export type Parts = [type: string, value: string][];

/** Lines and columns count from 1. */
export type Locate = (line: number, column: number) => [line: number, column: number];
/** Has the host judge the script's planned calls, and gives its refusal. */
export type Check = () => [line: number, message: string] | undefined;
export type Translation =
  { code: string; locate: Locate; check?: Check } | { error: string; line: number; column: number };

export type FileFacts = [
  isDirectory: boolean,
  size: number,
  modifiedMs: number,
  accessedMs: number,
  changedMs: number,
];
export type OpenOptions = Partial<
  Record<"read" | "write" | "append" | "create" | "exclusive" | "truncate", boolean>
>;

export interface Native {
  // The host. Instants are in milliseconds.
  callTool(server: string, tool: string, json: string, form: Form): number;
  listResources(server: string): number;
  readResource(server: string, uri: string): number;
  wait(deadline: number | undefined): (Answer & { id: number }) | undefined;
  cancel(id: number): void;
  ask(question: string, json: string): Answer;
  now(): number;
  write(descriptor: 1 | 2, text: string): void;
  /** Returns what is wrong with the block, if anything. */
  emit(json: string): string | undefined;

  // Part of the trace format: call these only when the script asks for time or chance.
  random(): number;
  randomBytes(length: number): Uint8Array;
  tick(): number;

  // The interpreter.
  translate(source: string, mode: Mode): Translation;
  evaluate(code: string, fileName: string): unknown;
  runJobs(): void;
  /** Returns the number that was current. A job runs with the one under which it was promised. */
  swapAsyncContext(next: number): number;
  hasJobs(): boolean;
  unwind(): never;
  /** Returns the uncatchable error that ended `body`: that of `unwind`, or an `InternalError`. */
  catchUnwind(body: () => void): Error | undefined;
  withSpareStack<Hook>(hook: Hook): Hook;
  promiseState(promise: unknown): [state: 0 | 1 | 2, value: unknown];
  classId(value: unknown): number;

  // Packages. A path is under /packages, or under /bundled for those that come with the engine.
  /** Gives a path or `node:NAME`. An error has Node's `code`. */
  resolvePackage(folder: string, specifier: string, how: Loading): string;
  packageText(path: string): string;
  /** Gives a CommonJS file as its function. Nothing has run yet. */
  loadPackageFile(path: string): ((...args: unknown[]) => void) | EsModule;
  loadSource(path: string, text: string): ReturnType<Native["loadPackageFile"]>;
  packageAdvice(name: string): string;
  moduleRequests(module: EsModule): string[];
  bindRequest(module: EsModule, index: number, target: EsModule): void;
  /** Every request that the module leads to must have been bound. */
  evaluateModule(module: EsModule): Promise<unknown>;
  moduleMeta(module: EsModule): object;
  moduleNamespace(module: EsModule): Record<string, unknown>;
  defineModule(name: string, exports: object): EsModule;
  onDynamicImport(
    hook: (
      importer: string,
      specifier: string,
      settlers: Omit<PromiseWithResolvers<unknown>, "promise">,
    ) => void,
  ): void;

  // These give undefined for what they leave to QuickJS.
  parseJson(text: string, exactIntegers: boolean): unknown;
  stringifyJson(value: unknown, indent: number): string | undefined;
  /** Also leaves whatever JSON would change. */
  stringifyExact(value: unknown): string | undefined;

  // Bytes.
  encodeUtf8(text: string): Uint8Array<ArrayBuffer>;
  encodingName(label: string): string | undefined;
  decode(bytes: Uint8Array, encoding: string, fatal: boolean): string | undefined;
  digest(algorithm: string, bytes: Uint8Array): Uint8Array<ArrayBuffer>;
  crc32(bytes: Uint8Array): number;
  compress(format: Compression, bytes: Uint8Array, level: number): Uint8Array<ArrayBuffer>;
  decompress(format: Compression, bytes: Uint8Array): Uint8Array<ArrayBuffer>;
  /** CBC takes whole blocks. `offset` is the place of `bytes` in a counter mode's stream. */
  aes(
    mode: AesMode,
    key: Uint8Array,
    iv: Uint8Array,
    bytes: Uint8Array,
    offset: number,
  ): Uint8Array<ArrayBuffer>;
  ghash(key: Uint8Array, parts: Uint8Array[]): Uint8Array<ArrayBuffer>;
  scrypt(
    password: Uint8Array,
    salt: Uint8Array,
    length: number,
    costs: { logN: number; r: number; p: number },
  ): Uint8Array<ArrayBuffer>;

  // SQLite. A value is null, a number, a BigInt of 64 bits, a string or a Uint8Array.
  sqliteOpen(path: string, isReadOnly: boolean): number;
  sqliteClose(handle: number): void;
  sqliteInTransaction(handle: number): boolean;
  sqliteExecute(handle: number, sql: string): void;
  sqliteParameters(handle: number, sql: string): (string | undefined)[];
  sqliteQuery(
    handle: number,
    sql: string,
    values: unknown[],
    firstOnly: boolean,
    asBigInts: boolean,
  ): [columns: string[], rows: unknown[][], changes: number, lastRowId: number | bigint];
  sqliteFunction(
    handle: number,
    name: string,
    how: { arity: number; deterministic: boolean; directOnly: boolean; useBigIntArguments: boolean },
    compute: (...values: unknown[]) => unknown,
  ): void;

  // Files. A failure throws WASI's error number.
  readFile(path: string): Uint8Array<ArrayBuffer>;
  writeFile(path: string, bytes: Uint8Array): void;
  stat(path: string): FileFacts;
  readDirectory(path: string): [name: string, isDirectory: boolean][];
  makeDirectory(path: string): void;
  removeDirectory(path: string): void;
  removeFile(path: string): void;
  rename(from: string, to: string): void;
  fileMode(path: string): number;
  setFileMode(path: string, mode: number): void;
  setCreationMode(mode: number | undefined): void;
  open(path: string, how: OpenOptions): number;
  close(handle: number): void;
  readAt(handle: number, position: number, length: number): Uint8Array<ArrayBuffer>;
  writeAt(handle: number, bytes: Uint8Array, position: number | undefined): void;
  truncate(handle: number, length: number): void;
  statHandle(handle: number): FileFacts;
  sync(handle: number): void;
  syncData(handle: number): void;
  setTimes(handle: number, accessedSeconds: number, modifiedSeconds: number): void;

  domainToAscii(domain: string): string;
  domainToUnicode(domain: string): string;
  parseUrl(input: string, base: string | undefined): Record<string, string> | undefined;
  updateUrl(href: string, component: string, value: string): Record<string, string>;

  // Intl. Numbers cross as decimal text.
  canonicalLocale(tag: string): string;
  maximizeLocale(tag: string): string;
  collator(tag: string, sensitivity: string, ignorePunctuation: boolean): (a: unknown, b: unknown) => number;
  /** Puts a shortcut for ASCII text before `localeCompare`. */
  withAsciiOrder<Method>(localeCompare: Method): Method;
  formatList(tag: string, items: string[], type: string, style: string): Parts;
  segment(text: string, granularity: string): [boundary: number, endsWord: boolean][];
  displayName(tag: string, type: string, code: string, short: boolean): string | undefined;
  roundDecimal(number: string, scale: number, position: number, mode: string): string;
  formatDecimal(tag: string, number: string, grouping: string): Parts;
  /** For numbers that are written with no exponent. It leaves out the sign. */
  digitWriter(tag: string, grouping: string, scale: number, digits: object): (number: number) => string;
  formatCurrency(tag: string, number: string, code: string, display: string, accounting: boolean): string;
  formatPercent(tag: string, number: string): string;
  compactExponent(tag: string, long: boolean, magnitude: number): number;
  formatCompact(tag: string, long: boolean, significand: string, exponent: number): string;
  formatRelativeTime(tag: string, number: string, unit: string, style: string, auto: boolean): string;
  pluralCategory(tag: string, ordinal: boolean, number: string): string;
  pluralCategories(tag: string, ordinal: boolean): string[];
  zoneName(name: string): string | undefined;
  weekInfo(tag: string): [firstDay: number, weekend: number[]];
  zoneNames(): string[];
  zoneOffsets(name: string): (epochMs: number) => number;
  /** The run's zone, which does not exist before the snapshot. Offsets are in seconds east. */
  localZone(): string;
  localOffset(epochMs: number): number;
  /** The last two replace ICU4X's words. */
  dateFormatter(
    tag: string,
    pattern: string,
    amAndPm: [string, string] | undefined,
    zoneName: string | undefined,
  ): DateFormatter;
}

export interface DateFormatter {
  parts(epochMs: number, zone: string, offsetSeconds: number): Parts;
  text(epochMs: number, zone: string, offsetSeconds: number): string;
}

// What QuickJS has and TypeScript's library does not declare.
declare global {
  interface CallSite {
    getFileName(): string | null;
    getFunctionName(): string | null;
    isNative(): boolean;
    getLineNumber(): number;
    getColumnNumber(): number;
  }
  interface ErrorConstructor {
    prepareStackTrace?: (error: unknown, sites: CallSite[]) => unknown;
    stackTraceLimit: number;
  }
  interface RegExpConstructor {
    escape(text: string): string;
  }
  interface JSON {
    rawJSON(text: string): object;
    isRawJSON(value: unknown): boolean;
  }
  const DOMException: new (message?: string, name?: string) => Error;
  function queueMicrotask(callback: () => void): void;
}
