// Text and MCP content blocks, as a script or a tool gave them.

import { action, h } from "./dom.js";
import { count } from "./format.js";

/** @typedef {{type: string, mimeType?: string, data?: string, text?: string, resource?: {text?: string}}} Block */

/** Laying out many megabytes would freeze the tab, so the rest waits to be asked for. */
const FIRST_CHARACTERS = 100_000;

/**
 * @param {string} text
 * @param {string} [kind] A class.
 */
export function textBlock(text, kind = "") {
  const element = h("pre", { className: `text ${kind}`, tabIndex: 0 }, text.slice(0, FIRST_CHARACTERS));
  if (text.length <= FIRST_CHARACTERS) return element;
  const showAll = () => {
    element.textContent = text;
    button.remove();
  };
  const button = action(`Show all ${count(text.length, "character")}`, showAll, "small");
  return h("div", "stack", element, button);
}

/** @param {Block} block An upstream's may have any shape. */
export function contentBlock(block) {
  if (block?.type === "image" && /^image\/(png|jpeg|gif|webp|svg\+xml)$/.test(String(block.mimeType))) {
    return h("img", { src: `data:${block.mimeType};base64,${block.data}`, alt: "An image" });
  }
  const text = block?.text ?? block?.resource?.text;
  return textBlock(typeof text === "string" ? text : JSON.stringify(block, null, 2));
}
