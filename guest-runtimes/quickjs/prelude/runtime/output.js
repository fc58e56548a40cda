// The script's two output streams.

import { native } from "../native.js";
import { assertRunning } from "./loop.js";

/**
 * @param {1 | 2} descriptor
 * @param {string} text
 */
export function write(descriptor, text) {
  assertRunning();
  native.write(descriptor, text.toWellFormed());
}
