// Builds elements. Every string becomes a text node: nothing on this page is ever parsed as HTML.

import { duration } from "./format.js";

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {[state: unknown, build: () => Element]} Part An element, and all that its looks depend on.
 */

const TYPING_PAUSE_MS = 150;

/** @type {WeakMap<Element, string>} */
const drawnStates = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] A string is the class.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.flat().filter((child) => typeof child === "string" || child instanceof Node),
  );
}

/**
 * Like `fill`, but leaves alone each child whose state is unchanged, with its focus, selection and scrolling.
 * @param {Element} parent
 * @param {(Part | false | null | undefined)[]} parts
 */
export function patch(parent, parts) {
  const drawn = new Map([...parent.children].map((child) => [drawnStates.get(child), child]));
  const wanted = new Set(
    parts
      .filter((part) => !!part)
      .map(([state, build]) => {
        const key = JSON.stringify(state);
        const child = drawn.get(key) ?? build();
        drawn.delete(key);
        drawnStates.set(child, key);
        return child;
      }),
  );
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * A button that acts once for a double click, is disabled until it has finished, and reports a failure.
 * @param {string} label
 * @param {() => unknown} act
 * @param {string} [className]
 */
export function action(label, act, className = "") {
  const button = h("button", className, label);
  button.onclick = async (event) => {
    // The first click's work may be over before the second arrives.
    if (event.detail > 1) return;
    button.disabled = true;
    try {
      await act();
    } catch (error) {
      announce(error);
    }
    button.disabled = false;
  };
  return button;
}

/**
 * Says what came of an action, until the person dismisses it or moves on.
 * @param {unknown} news A string is good news, and anything else an error.
 */
export function announce(news) {
  const notice = typeof news === "string" ? h("p", "notice good", news) : problem(news);
  notice.append(h("button", { className: "small", onclick: () => notice.remove() }, "Dismiss"));
  fill(find("#toast"), notice);
}

/** @param {string} selector Of an element that the page always has. */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A segment of a track. The track's own length is 1, unless `--scale` is set around it.
 * @param {string} className
 * @param {number} length
 * @param {number} [start]
 */
export function bar(className, length, start = 0) {
  const element = h("span", `bar ${className}`);
  element.style.setProperty("--length", String(length || 0));
  element.style.setProperty("--start", String(start));
  return element;
}

/**
 * A labelled bar in a chart.
 * @param {Child} label
 * @param {Child} segment
 * @param {string} figure
 */
export function chartRow(label, segment, figure) {
  return h("div", "row", h("span", {}, label), h("span", "track", segment), h("span", "figure", figure));
}

/**
 * @param {string} label
 * @param {string} value
 */
export function stat(label, value) {
  return h("div", "stat", h("span", "muted", label), h("strong", {}, value));
}

/**
 * @param {string} title
 * @param {...Child} explanation
 */
export function empty(title, ...explanation) {
  return h("div", "empty", h("h3", {}, title), h("p", "muted", ...explanation));
}

/** @param {unknown} error */
export function problem(error) {
  return h(
    "p",
    { className: "notice bad", role: "alert" },
    error instanceof Error ? error.message : String(error),
  );
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 */
export function select(label, options) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  return h("select", { ariaLabel: label }, choices);
}

/**
 * @param {string} label
 * @param {string} [placeholder]
 */
export function searchBox(label, placeholder = label) {
  return h("input", { type: "search", ariaLabel: label, placeholder });
}

/** @param {string} label */
export function checkbox(label) {
  const box = h("input", { type: "checkbox" });
  return { box, element: h("label", "check", box, label) };
}

/**
 * Gives a function that acts once it has not been called for a moment, as when typing pauses.
 * @param {() => unknown} act
 */
export function afterPause(act) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, TYPING_PAUSE_MS);
  };
}

/**
 * Runs an action on Ctrl-Enter or Cmd-Enter.
 * @param {HTMLTextAreaElement} box
 * @param {HTMLButtonElement} button
 */
export function submitByKey(box, button) {
  button.title = "Ctrl-Enter";
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) button.click();
  });
}

/**
 * Counts the seconds of work that is under way.
 * @param {string} label
 * @param {AbortController} [work] What its Stop button aborts.
 */
export function stopwatch(label, work) {
  const [startedAt, elapsed] = [performance.now(), h("span", { role: "timer" }, "0 s")];
  const line = h("p", {}, h("span", "working", `${label} · `), elapsed);
  const element = h("div", "heading stopwatch", line, work && action("Stop", () => work.abort(), "danger"));
  const ticking = setInterval(() => {
    if (!element.parentNode) clearInterval(ticking);
    elapsed.textContent = duration(Math.round((performance.now() - startedAt) / 1000) * 1000);
  }, 1000);
  return element;
}
