// Source code, coloured.

import { h } from "./dom.js";

const KEYWORDS =
  "as|async|await|break|catch|class|const|continue|def|elif|else|except|export|finally|for|from|function|if|" +
  "import|in|interface|lambda|let|new|of|raise|return|throw|try|type|var|while|with|yield";
const MAX_COLOURED_LINES = 2000;
const MAX_COLOURED_LINE = 500;

/**
 * Colours one line at a time, which is wrong only inside a string or comment of several lines.
 * @param {string} line
 * @param {string} language
 */
function colour(line, language) {
  if (line.length > MAX_COLOURED_LINE) return [line];
  const comment = language === "python" ? "#.*" : String.raw`\/\/.*|\/\*.*?\*\/`;
  const string = ['"', "'", "`"].map((quote) => String.raw`${quote}(?:\\.|[^\\${quote}])*${quote}`).join("|");
  const tokens = new RegExp(
    String.raw`(${comment})|(${string})|(?<!\.)\b(${KEYWORDS})\b(?!\??:)|\b(\d[\d_.]*)\b`,
  );
  // Splitting gives plain text, then one place for each group.
  const classes = ["", "comment", "string", "keyword", "number"];
  return line
    .split(tokens)
    .map((part, index) => (part && index % 5 ? h("span", classes[index % 5], part) : part));
}

/**
 * @param {string} code
 * @param {string} language
 * @param {{numbered?: boolean, failedLine?: number | null}} [options]
 */
export function source(code, language, { numbered = false, failedLine } = {}) {
  const lines = code.trimEnd().split(/\r?\n/);
  const shownCount = Math.max(MAX_COLOURED_LINES, failedLine ?? 0);
  const shown = lines
    .slice(0, shownCount)
    .map((line, index) =>
      h(
        "span",
        index + 1 === failedLine ? "line failed" : "line",
        index < MAX_COLOURED_LINES ? colour(line, language) : line,
        "\n",
      ),
    );
  const rest = lines.slice(shownCount).join("\n");
  const element = h("pre", { className: numbered ? "code numbered" : "code", tabIndex: 0 }, shown, rest);
  const failed = element.querySelector(".failed");
  if (failed instanceof HTMLElement) {
    requestAnimationFrame(() => element.scrollTo({ top: failed.offsetTop - element.clientHeight / 2 }));
  }
  return element;
}
