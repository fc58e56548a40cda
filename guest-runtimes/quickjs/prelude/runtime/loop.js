// The event loop. As in Node, a run lasts until no request, timer or job is left.

import { native } from "../native.js";
import { leaveContext } from "./async-context.js";
import { forgetReads, readClock } from "./timer-clock.js";
import { TimerQueue } from "./timer-queue.js";

/** @import { Answer } from "../../native.js" */
/** @typedef {{ error: unknown, line?: number } | { exitCode: number }} Ending */
/** @typedef {{ promise: Promise<unknown>, label: string, settle(answer: Answer): void }} Request */

/** The clock stands still while immediates follow one another, so it is let on after this many. */
const IMMEDIATE_ROUNDS_PER_MS = 100;

/** @type {Map<number, Request>} */
export const requests = new Map();
export const timers = new TimerQueue();
/** @type {Set<() => void>} */
export const immediates = new Set();
/** @type {(() => void)[]} */
export const ticks = [];

/** Where `process` hears of events. Returns whether anything listened. */
export const listener = {
  /** @type {(event: string, ...details: unknown[]) => boolean} */
  emit: () => false,
};

/** @type {Map<unknown, unknown>} */
const unhandledRejections = new Map();
/** @type {Ending | undefined} */
let ending;
let running = false;

/**
 * Calls `start`, all that it sets going, and `finish`. Returns what cut the run short, if anything did.
 * @param {() => void} start
 * @param {() => void} finish
 * @returns {Ending | undefined}
 */
export function run(start, finish) {
  ending = undefined;
  running = true;
  const error = native.catchUnwind(() => {
    perform(() => {
      start();
      native.runJobs();
    });
    turnUntilIdle();
    perform(() => listener.emit("exit"));
    perform(finish);
  });
  if (error) ending ??= { error };
  running = false;
  for (const id of requests.keys()) native.cancel(id);
  requests.clear();
  timers.clear();
  forgetReads();
  immediates.clear();
  ticks.length = 0;
  unhandledRejections.clear();
  return ending;
}

/**
 * Calls `action` outside any run. Returns whether it ended well and left the loop nothing to do.
 * @param {() => void} action
 */
export function rehearse(action) {
  running = true;
  const error = native.catchUnwind(action);
  running = false;
  return !error && requests.size + immediates.size + ticks.length === 0 && !timers.next();
}

/**
 * Ends the run at once, past every `catch` and `finally`.
 * @param {Ending} reason
 * @returns {never}
 */
export function stop(reason) {
  ending ??= reason;
  return native.unwind();
}

/** Guards every effect, so that what is left of an ended script has none. */
export function assertRunning() {
  if (!running) native.unwind();
}

/** QuickJS cannot drop jobs, so those of an ended script run up to their first effect. */
export function discardJobs() {
  for (let drained = false; !drained; ) {
    try {
      native.catchUnwind(() => {
        native.runJobs();
        drained = true;
      });
    } catch {
      // The script has already failed for another reason.
    }
  }
  unhandledRejections.clear();
}

/**
 * @param {unknown} promise
 * @param {unknown} reason
 * @param {boolean} handled
 */
export function noteRejection(promise, reason, handled) {
  if (handled) unhandledRejections.delete(promise);
  else unhandledRejections.set(promise, reason);
}

function turnUntilIdle() {
  let immediateRounds = 0;
  fireOverdueTimers();
  while (immediates.size > 0 || requests.size > 0 || timers.holdsRun()) {
    let deadline = timers.next()?.deadline;
    if (immediates.size > 0) {
      for (const immediate of [...immediates]) if (immediates.delete(immediate)) perform(immediate);
      fireOverdueTimers();
      if (++immediateRounds % IMMEDIATE_ROUNDS_PER_MS !== 0 || (requests.size === 0 && !timers.next()))
        continue;
      deadline = Math.min(timers.next()?.deadline ?? Infinity, native.now() + 1);
    }
    // Otherwise the time that the last task took would be waited again.
    if (timers.next()) readClock();
    const completion = native.wait(deadline);
    forgetReads();
    if (completion) {
      const request = requests.get(completion.id);
      perform(() => request?.settle(completion));
    }
    if (deadline === undefined) continue;
    const present = native.now();
    for (const timer of timers.takeDue(completion ? present : deadline, present)) perform(timer.fire);
  }
}

/** Timers that fell due during a computation go ahead of the immediates that it set. */
function fireOverdueTimers() {
  if (immediates.size === 0 || !timers.next()) return;
  const { steady } = readClock();
  for (const timer of timers.takeDue(steady, steady)) perform(timer.fire);
}

/**
 * Runs one task, and then the ticks and promise jobs that follow from it.
 * @param {() => void} task
 */
function perform(task) {
  leaveContext();
  attempt(task);
  do {
    while (ticks.length > 0) for (const tick of ticks.splice(0)) attempt(tick);
    while (!attempt(native.runJobs));
    if (ticks.length === 0 && unhandledRejections.size > 0) reportRejection();
  } while (ticks.length > 0 || unhandledRejections.size > 0);
}

function reportRejection() {
  const [[promise, error]] = unhandledRejections;
  unhandledRejections.delete(promise);
  ticks.push(() => {
    if (!listener.emit("unhandledRejection", error, promise)) throw error;
  });
}

/**
 * Returns false if the task threw and the script's own listener dealt with it.
 * @param {() => void} task
 */
function attempt(task) {
  try {
    task();
    return true;
  } catch (error) {
    try {
      if (listener.emit("uncaughtException", error)) return false;
    } catch (second) {
      stop({ error: second });
    }
    return stop({ error });
  }
}
