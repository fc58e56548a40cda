// Where `inspect` breaks its lines. The thresholds are those that give Node's output.

import { displayWidth } from "./text.js";

/**
 * An object, with its entries already formatted.
 * @typedef {object} Shape
 * @property {string} open Includes the class name.
 * @property {string} close
 * @property {string[]} entries
 * @property {string} [base] What comes before the brackets, such as a function's name.
 * @property {ArrayLike<unknown>} [list] The array, if the entries may be set in columns.
 */

/** @typedef {{ breakLength: number, compact: number | boolean, maxArrayLength: number }} Limits */

const SEPARATOR_WIDTH = 2;
const MAX_COLUMNS = 15;

/**
 * @param {Shape} shape
 * @param {Limits} limits
 * @param {number} indentation
 * @param {number} levelsBelow How much deeper the object that was opened last lies.
 */
export function layOut({ open, close, entries, base = "", list }, limits, indentation, levelsBelow) {
  const start = base ? `${base} ${open}` : open;
  let rows = entries;
  if (limits.compact) {
    const compact = limits.compact === true ? Infinity : limits.compact;
    if (list && entries.length > 6 && limits.compact !== true)
      rows = inColumns(entries, list, limits, indentation);
    if (levelsBelow < compact && rows.length === entries.length) {
      const line = rows.join(", ");
      const width = line.length + SEPARATOR_WIDTH + indentation + open.length + base.length + 10;
      if (width <= limits.breakLength && !line.includes("\n") && !base.includes("\n")) {
        return `${start} ${line} ${close}`;
      }
    }
  }
  const newline = `\n${" ".repeat(indentation)}`;
  return `${start}${newline}  ${rows.join(`,${newline}  `)}${newline}${close}`;
}

/**
 * Sets many short entries in a roughly square block.
 * @param {string[]} entries
 * @param {ArrayLike<unknown>} list
 * @param {Limits} limits
 * @param {number} indentation
 */
function inColumns(entries, list, { breakLength, compact, maxArrayLength }, indentation) {
  const cells = entries.length > maxArrayLength ? entries.slice(0, -1) : entries;
  const widths = cells.map(displayWidth);
  const total = widths.reduce((sum, width) => sum + width + SEPARATOR_WIDTH, 0);
  const widest = widths.reduce((max, width) => Math.max(max, width), 0);
  const cellWidth = widest + SEPARATOR_WIDTH;
  const areAlike = total / cellWidth > 5 || widest <= 6;
  if (cellWidth * 3 + indentation >= breakLength || !areAlike) return entries;

  const slack = Math.sqrt(cellWidth - total / entries.length);
  const weight = Math.max(cellWidth - 3 - slack, 1);
  const columns = Math.min(
    Math.round(Math.sqrt(2.5 * weight * cells.length) / weight),
    Math.floor((breakLength - indentation) / cellWidth),
    Number(compact) * 4,
    MAX_COLUMNS,
  );
  if (columns <= 1) return entries;

  const columnWidths = Array(columns).fill(0);
  widths.forEach((width, index) => {
    columnWidths[index % columns] = Math.max(columnWidths[index % columns], width);
  });
  const areNumbers = entries.every((_, index) => ["number", "bigint"].includes(typeof list[index]));
  const rows = [];
  for (let first = 0; first < cells.length; first += columns) {
    const row = cells.slice(first, first + columns).map((cell, column, { length }) => {
      const padding = " ".repeat(columnWidths[column] - widths[first + column]);
      if (column === length - 1) return areNumbers ? padding + cell : cell;
      return areNumbers ? `${padding}${cell}, ` : `${cell}, ${padding}`;
    });
    rows.push(row.join(""));
  }
  return [...rows, ...entries.slice(cells.length)];
}
