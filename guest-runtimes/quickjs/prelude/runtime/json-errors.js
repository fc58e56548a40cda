// Says what is wrong with JSON text, in V8's words.

const SPACE = /[ \t\n\r]*/y;
const DIGITS = /\d+/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids these in a string
const PLAIN_TEXT = /[^"\\\0-\x1f]*/y;
const CONTEXT_LENGTH = 10;

class Fault {
  /** @param {string} message */
  constructor(message) {
    this.message = message;
  }
}

/**
 * @param {string} text
 * @returns {string | undefined}
 */
export function explainInvalidJson(text) {
  if (["undefined", "NaN", "Infinity", "[object Object]"].includes(text))
    return `"${text}" is not valid JSON`;
  try {
    new Checker(text).document();
  } catch (fault) {
    if (fault instanceof Fault) return fault.message;
  }
  return undefined;
}

class Checker {
  at = 0;

  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  document() {
    this.value();
    if (this.peek() !== undefined) this.fail("Unexpected non-whitespace character after");
  }

  value() {
    const first = this.peek() ?? "";
    const keyword = ["true", "false", "null"].find((word) => word[0] === first);
    if (first === "{") this.object();
    else if (first === "[") this.array();
    else if (first === '"') this.string();
    else if (/[-\d]/.test(first)) this.number();
    else if (!keyword) this.unexpected();
    else for (const letter of keyword) if (!this.take(letter)) this.unexpected();
  }

  object() {
    this.at++;
    if (this.next("}")) return;
    let expectation = "Expected property name or '}' in";
    do {
      if (this.peek() !== '"') this.fail(expectation);
      this.string();
      if (!this.next(":")) this.fail("Expected ':' after property name in");
      this.value();
      expectation = "Expected double-quoted property name in";
    } while (this.next(","));
    if (!this.next("}")) this.fail("Expected ',' or '}' after property value in");
  }

  array() {
    this.at++;
    if (this.next("]")) return;
    do this.value();
    while (this.next(","));
    if (!this.next("]")) this.fail("Expected ',' or ']' after array element in");
  }

  string() {
    this.at++;
    while (this.match(PLAIN_TEXT) && !this.take('"')) {
      if (this.at === this.text.length) this.fail("Unterminated string in");
      if (!this.take("\\")) this.fail("Bad control character in string literal in");
      if (this.at === this.text.length) this.unexpected();
      if (this.take("u")) {
        for (let digit = 0; digit < 4; digit++)
          if (!this.match(/[\da-f]/iy)) this.fail("Bad Unicode escape in");
      } else if (!this.match(/["\\/bfnrt]/y)) this.fail("Bad escaped character in");
    }
  }

  number() {
    this.take("-");
    if (!this.take("0")) {
      if (!this.match(DIGITS)) this.fail("No number after minus sign in");
    } else if (/\d/.test(this.text.charAt(this.at))) this.unexpected();
    if (this.take(".") && !this.match(DIGITS)) this.fail("Unterminated fractional number in");
    if (this.match(/e[-+]?/iy) && !this.match(DIGITS)) this.fail("Exponent part is missing a number in");
  }

  /** @param {RegExp} pattern */
  match(pattern) {
    pattern.lastIndex = this.at;
    if (!pattern.test(this.text)) return false;
    this.at = pattern.lastIndex;
    return true;
  }

  /** @returns {string | undefined} */
  peek() {
    this.match(SPACE);
    return this.text[this.at];
  }

  /** @param {string} character */
  take(character) {
    if (this.text[this.at] !== character) return false;
    this.at++;
    return true;
  }

  /** @param {string} character */
  next(character) {
    return this.peek() === character && this.take(character);
  }

  /** @param {string} problem */
  fail(problem) {
    const lines = this.text.slice(0, this.at).split("\n");
    const column = lines[lines.length - 1].length + 1;
    throw new Fault(`${problem} JSON at position ${this.at} (line ${lines.length} column ${column})`);
  }

  unexpected() {
    const { text, at } = this;
    if (at === text.length) throw new Fault("Unexpected end of JSON input");
    if (text[at] === '"') this.fail("Unexpected string in");
    if (/[-\d]/.test(text[at])) this.fail("Unexpected number in");
    let context = `"${text}"`;
    if (text.length > 2 * CONTEXT_LENGTH) {
      const [cutsStart, cutsEnd] = [at >= CONTEXT_LENGTH, at < text.length - CONTEXT_LENGTH];
      const excerpt = text.slice(Math.max(0, at - CONTEXT_LENGTH), at + CONTEXT_LENGTH);
      context = `${cutsStart ? "..." : ""}"${excerpt}"${cutsEnd ? "..." : ""}`;
    }
    throw new Fault(`Unexpected token '${text[at]}', ${context} is not valid JSON`);
  }
}
