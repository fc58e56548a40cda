// V8's wording for the commonest errors, which scripts print and models recognise.

import { adviceFor } from "./absent.js";

/** @typedef {() => [before: string, after: string]} Code */
/** @typedef {[RegExp, string | ((match: string[], code: Code) => string)]} Rule */

const PATH = String.raw`[\w$]+(?:\??\.#?[\w$]+|\[[\w$.]+\])*`;
const CALLEE_AHEAD = new RegExp(`^(?:new )?(${PATH})(?:\\?\\.)?\\(`);
const PATH_BEHIND = new RegExp(`(?:${PATH}\\??\\.)?[\\w$]*$`);

/** @type {Record<string, Rule[] | undefined>} */
const RULES = {
  TypeError: [
    [/^cannot read property '(.*)' of (undefined|null)$/s, "Cannot read properties of $2 (reading '$1')"],
    [/^cannot read property of (undefined|null)$/, "Cannot read properties of $1"],
    [/^cannot set property '(.*)' of (undefined|null)$/s, "Cannot set properties of $2 (setting '$1')"],
    [/^not a function$/, (_, code) => `${callee(code)} is not a function`],
    [/^not a constructor$/, (_, code) => `${callee(code)} is not a constructor`],
    [/^'(.*)' is read-only$/s, readOnly],
    [/^circular reference$/, "Converting circular structure to JSON"],
    [/^empty array$/, "Reduce of empty array with no initial value"],
    [/^[cC]annot convert (?:undefined or null )?to object$/, "Cannot convert undefined or null to object"],
    [/^cannot convert [bB]ig[iI]nt to number$/, "Cannot mix BigInt and other types, use explicit conversions"],
    [/^cannot convert symbol to string$/, "Cannot convert a Symbol value to a string"],
  ],
  ReferenceError: [
    [/^(.*) is not initialized$/, "Cannot access '$1' before initialization"],
    [/^([\w$]+) is not defined$/, ([text, name]) => (adviceFor(name) ? `${text}: ${adviceFor(name)}` : text)],
  ],
  RangeError: [
    [/^Date value is NaN$/, "Invalid time value"],
    [/^invalid array length$/, "Invalid array length"],
    [/^BigInt division by zero$/, "Division by zero"],
  ],
  URIError: [[/^(?:malformed UTF-8|expecting (?:hex digit|%|surrogate pair)|invalid character)$/, "URI malformed"]],
};

/**
 * @param {Error} error
 * @param {Code} code The code around the place where the error arose.
 */
export function reword(error, code) {
  for (const [pattern, wording] of (Object.hasOwn(RULES, error.name) && RULES[error.name]) || []) {
    const match = pattern.exec(error.message);
    if (!match) continue;
    error.message = typeof wording === "string" ? match[0].replace(pattern, wording) : wording(match, code);
    return;
  }
}

/** @param {Code} code */
function callee(code) {
  const [before, after] = code();
  const name = CALLEE_AHEAD.exec(after)?.[1];
  if (!name) return "The value";
  const owner = PATH_BEHIND.exec(before.slice(-200))?.[0] ?? "";
  return `${before.endsWith(`.${owner}`) ? "(intermediate value)." : ""}${owner}${name}`;
}

/**
 * QuickJS says the same of a constant and of a frozen property.
 * @param {string[]} match
 * @param {Code} code
 */
function readOnly([, name], code) {
  const line = code().join("");
  const isVariable = /^[a-z_$][\w$]*$/i.test(name) && line.split(/[^\w$.]+/).includes(name);
  return isVariable && !line.includes(`.${name}`)
    ? "Assignment to constant variable."
    : `Cannot assign to read only property '${name}' of object '#<Object>'`;
}
