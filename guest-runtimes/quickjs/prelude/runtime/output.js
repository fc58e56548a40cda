// The script's two output streams.

import { native } from "../native.js";
import { assertRunning } from "./loop.js";

/** What the current script has shown or asked for so far. */
export const activity = { printed: false, called: false };

/**
 * @param {1 | 2} descriptor
 * @param {string} text
 */
export function write(descriptor, text) {
  assertRunning();
  activity.printed = true;
  native.write(descriptor, text.toWellFormed());
}
