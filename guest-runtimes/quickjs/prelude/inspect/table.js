// `console.table`.

import { inspect } from "./inspect.js";
import { displayWidth } from "./text.js";

/**
 * @param {object} data
 * @param {string[] | undefined} wanted The columns to show, if not all.
 */
export function formatTable(data, wanted) {
  if (data instanceof Map) {
    const rows = [...data].map(([key, value], index) => [`${index}`, cell(key), cell(value)]);
    return draw(["(iteration index)", "Key", "Values"], rows);
  }
  if (data instanceof Set) {
    const rows = [...data].map((value, index) => [`${index}`, cell(value)]);
    return draw(["(iteration index)", "Values"], rows);
  }
  const entries = Object.entries(data);
  const isRecord = (/** @type {unknown} */ row) => Object(row) === row;
  const names = wanted ?? entries.flatMap(([, row]) => (isRecord(row) ? Object.keys(row) : []));
  // As keys of an object, so that numbered columns come first.
  const columns = Object.keys(Object.fromEntries(names.map((name) => [name, true])));
  const hasValues = !wanted && !entries.every(([, row]) => isRecord(row));
  const rows = entries.map(([index, row]) => [
    index,
    ...columns.map((name) => (isRecord(row) && Object.hasOwn(row, name) ? cell(row[name]) : "")),
    ...(hasValues ? [isRecord(row) ? "" : cell(row)] : []),
  ]);
  return draw(["(index)", ...columns, ...(hasValues ? ["Values"] : [])], rows);
}

/** @param {any} value */
function cell(value) {
  const isLarge = typeof value === "object" && !Array.isArray(value) && Object.keys(value ?? {}).length > 2;
  return inspect(value, { depth: isLarge ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/**
 * @param {string[]} headings
 * @param {string[][]} rows
 */
function draw(headings, rows) {
  const widths = headings.map((heading, column) =>
    rows.reduce((width, row) => Math.max(width, displayWidth(row[column])), displayWidth(heading)),
  );
  const rule = (/** @type {string} */ [left, middle, right]) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const line = (/** @type {string[]} */ row) =>
    `│ ${row.map((text, column) => text + " ".repeat(widths[column] - displayWidth(text))).join(" │ ")} │`;
  return [rule("┌┬┐"), line(headings), rule("├┼┤"), ...rows.map(line), rule("└┴┘")].join("\n");
}
