// Builds elements. Every string becomes a text node: nothing on this page is ever parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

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

/** @param {string} selector Of an element that the page always has. */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * A segment of a track, placed by fractions of the track's length.
 * @param {string} className
 * @param {number} width
 * @param {number} [start]
 */
export function bar(className, width, start = 0) {
  const element = h("span", `bar ${className}`);
  element.style.width = `${100 * (width || 0)}%`;
  element.style.left = `min(${100 * (start || 0)}%, 100% - 3px)`;
  return element;
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} [note]
 */
export function stat(label, value, note = "") {
  return h(
    "div",
    "stat",
    h("span", "label", label),
    h("strong", {}, value),
    note ? h("span", "muted", note) : null,
  );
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
 * Runs an action on Ctrl-Enter or Cmd-Enter.
 * @param {HTMLTextAreaElement} box
 * @param {HTMLButtonElement} button
 */
export function submitByKey(box, button) {
  button.title = "Ctrl-Enter";
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) button.click();
  });
}
