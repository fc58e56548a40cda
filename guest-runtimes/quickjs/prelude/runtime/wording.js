// V8's wording for the commonest errors. Scripts print it, models recognise it, and it names the culprit.

import { adviceFor } from "./absent.js";

/**
 * The line where an error arose, split at its column, and whether a built-in called there threw it.
 * @typedef {{ before: string, after: string, inBuiltIn: boolean }} Code
 */
/** @typedef {[RegExp, string | ((code: Code, match: string[]) => string | undefined)]} Rule */

const PATH = String.raw`[\w$]+(?:\??\.#?[\w$]+|\[[\w$.]+\])*`;
const CALLEE_AHEAD = new RegExp(String.raw`^(?:new )?${PATH}\(`);
const PATH_BEHIND = new RegExp(`${PATH}$`);
const KEYWORD = /^(?:if|for|while|switch|catch|function|\$link\..*)$/;
const STANDARD_NAME =
  /^(console|JSON|Math|Object|Array|Promise|String|Number|Date|Map|Set|Error)(?:\.(\w+))?$/;
const DESTRUCTURING = new RegExp(
  String.raw`^(?:0;)?(?:const|let|var)\s*\{\s*([\w$]+)[^=]*=\s*(${PATH}(?=\s*(?:;|$)))?`,
);
const ITERATED = new RegExp(String.raw`(?:\bof\s+|\.\.\.|\]\s*=\s*)(${PATH})\s*(?:[;,)\]]|$)`, "g");

/** @type {Record<string, Rule[] | undefined>} */
const RULES = {
  TypeError: [
    [/^value is not iterable$|^cannot read property 'Symbol.iterator' of (\w+)$/, notIterable],
    [/^cannot read property '(.*)' of (undefined|null)$/s, "Cannot read properties of $2 (reading '$1')"],
    [/^cannot read property of (undefined|null)$/, "Cannot read properties of $1"],
    [/^cannot set property '(.*)' of (undefined|null)$/s, "Cannot set properties of $2 (setting '$1')"],
    [/^not a (?:function|constructor)$/, (code, [text]) => `${callee(code)} is ${text}`],
    [/^Cannot convert undefined or null to object$/, notDestructurable],
    [/^'(.*)' is read-only$/s, readOnly],
    [/^object is not extensible$/, notExtensible],
    [/^circular reference$/, "Converting circular structure to JSON"],
    [/^empty array$/, "Reduce of empty array with no initial value"],
    [/^toPrimitive$/, "Cannot convert object to primitive value"],
    [
      /^cannot convert [bB]ig[iI]nt to number$/,
      "Cannot mix BigInt and other types, use explicit conversions",
    ],
    [/^cannot convert symbol to string$/, "Cannot convert a Symbol value to a string"],
    [
      /^regexp must have the 'g' flag$/,
      (code) => `String.prototype.${method(code)} called with a non-global RegExp argument`,
    ],
  ],
  ReferenceError: [
    [/^(.*) is not initialized$/, "Cannot access '$1' before initialization"],
    [/^([\w$]+) is not defined$/, (_, [text, name]) => adviceFor(name) && `${text}: ${adviceFor(name)}`],
  ],
  RangeError: [
    [/^Date value is NaN$/, "Invalid time value"],
    [/^invalid (array|string) length$/, "Invalid $1 length"],
    [/^invalid repeat count$/, (code) => `Invalid count value${literal(code) ? `: ${literal(code)}` : ""}`],
    [/^invalid number of digits$/, (code) => (method(code) === "toFixed" ? FIXED_DIGITS : undefined)],
    [/^BigInt division by zero$/, "Division by zero"],
  ],
  SyntaxError: [
    [/^invalid BigInt literal$/, (code) => `Cannot convert ${literal(code) ?? "the text"} to a BigInt`],
    [
      /^unexpected token in expression: '@'$/,
      "Decorators are not supported: call the function on the class instead",
    ],
    [/^invalid redefinition of (?:lexical|global) identifier$/, redeclared],
  ],
  URIError: [
    [/^(?:malformed UTF-8|expecting (?:hex digit|%|surrogate pair)|invalid character)$/, "URI malformed"],
  ],
};

const FIXED_DIGITS = "toFixed() digits argument must be between 0 and 100";

/**
 * @param {Error} error
 * @param {boolean} inBuiltIn
 * @param {() => Omit<Code, "inBuiltIn">} findCode
 */
export function reword(error, inBuiltIn, findCode) {
  for (const [pattern, wording] of (Object.hasOwn(RULES, error.name) && RULES[error.name]) || []) {
    const match = pattern.exec(error.message);
    if (!match) continue;
    const message =
      typeof wording === "string"
        ? match[0].replace(pattern, wording)
        : wording({ ...findCode(), inBuiltIn }, match);
    error.message = message ?? error.message;
    return;
  }
}

/** @param {Code} code */
const method = ({ after }) => /^[\w$]*/.exec(after)?.[0];

/**
 * The only argument of the call ahead, if it is written out.
 * @param {Code} code
 */
const literal = ({ after }) =>
  /^\w+\((?:(-?[\d.]+)|"([^"\\]*)"|'([^'\\]*)')\)/.exec(after)?.slice(1).join("");

/**
 * QuickJS points at the callee, or into its last argument. So every call around the column is a suspect.
 * @param {Code} code
 */
function callee({ before, after, inBuiltIn }) {
  const line = before + after;
  const ahead = CALLEE_AHEAD.exec(after);
  const openings = ahead ? [before.length + ahead[0].length - 1] : [];
  for (let at = before.length - 1, depth = 0; at >= 0; at--) {
    if (depth === 0 && (line[at] === ";" || line.startsWith("=>", at))) break;
    if (line[at] === ")") depth++;
    else if (line[at] === "(" && depth > 0) depth--;
    else if (line[at] === "(") openings.push(at);
  }
  const names = openings
    .map((at) => nameEnding(line.slice(0, at)))
    .filter((name) => name && !KEYWORD.test(name));
  const suspects = inBuiltIn
    ? names.map((name) => `the argument of ${name}()`)
    : names.filter((name) => !isBuiltIn(name));
  return suspects.join(" or ") || "The value";
}

/** @param {string} code */
function nameEnding(code) {
  const name = PATH_BEHIND.exec(code)?.[0] ?? "";
  if (code.endsWith(`}).${name}`)) return `{(intermediate value)}.${name}`;
  return name && code.endsWith(`.${name}`) && !code.endsWith(`...${name}`)
    ? `(intermediate value).${name}`
    : name;
}

/** @param {string} name */
function isBuiltIn(name) {
  const [, owner, member] = STANDARD_NAME.exec(name) ?? [];
  const value = owner && Reflect.get(globalThis, owner);
  return typeof (member ? value[member] : value) === "function";
}

/** @type {(code: Code, match: string[]) => string} */
function notIterable({ before, after }, [, actual]) {
  const candidates = [...(before + after).matchAll(ITERATED)];
  return `${candidates.length === 1 ? candidates[0][1] : (actual ?? "The value")} is not iterable`;
}

/** @param {Code} code */
function notDestructurable({ after }) {
  const [, key, source = "(intermediate value)"] = DESTRUCTURING.exec(after) ?? [];
  return key && `Cannot destructure property '${key}' of '${source}' as it is undefined or null.`;
}

/**
 * QuickJS says the same of a constant and of a frozen property.
 * @type {(code: Code, match: string[]) => string}
 */
function readOnly({ before, after }, [, name]) {
  const line = before + after;
  const isVariable = /^[a-z_$][\w$]*$/i.test(name) && line.split(/[^\w$.]+/).includes(name);
  return isVariable && !line.includes(`.${name}`)
    ? "Assignment to constant variable."
    : `Cannot assign to read only property '${name}' of object '#<Object>'`;
}

/** @param {Code} code */
function notExtensible({ after }) {
  const key = /^[\w$.]*?([\w$]+)\s*=[^=]/.exec(after)?.[1];
  return `Cannot add ${key ? `property ${key}` : "a property"}, object is not extensible`;
}

/** @param {Code} code */
function redeclared({ before }) {
  const name = /([\w$]+)\s*$/.exec(before)?.[1];
  return name && `Identifier '${name}' has already been declared`;
}
