// The engine's functions, which scripts do not see.

/** @type {import("../native.js").Native} */
export const native = Reflect.get(globalThis, "native");
Reflect.deleteProperty(globalThis, "native");
