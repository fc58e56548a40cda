// The address bar holds all that a link needs: `#/VIEW/ITEM?OPTIONS`.

/** @typedef {{view: string, item: string, options: Record<string, string>}} Place */

/** @returns {Place} */
export function here() {
  const [, view = "", item = "", query] = /^#\/?([^/?]*)\/?([^?]*)(.*)/.exec(location.hash) ?? [];
  const options = Object.fromEntries(new URLSearchParams(query));
  try {
    return { view, item: decodeURIComponent(item), options };
  } catch {
    return { view, item, options };
  }
}

/**
 * @param {string} view
 * @param {string} [item]
 * @param {Record<string, string>} [options]
 */
export function link(view, item = "", options = {}) {
  return `#/${view}${item && `/${encodeURIComponent(item)}`}${queryOf(options)}`;
}

/** @param {Record<string, string>} options Empty ones are left out. */
export function queryOf(options) {
  const query = String(new URLSearchParams(Object.entries(options).filter(([, value]) => value)));
  return query && `?${query}`;
}

/**
 * Changes the address with no step for the Back button, and draws nothing.
 * @param {string} address
 */
export function rewrite(address) {
  history.replaceState(null, "", address);
}

/** Brings the view up to date at once. */
export function refreshNow() {
  dispatchEvent(new Event("refresh"));
}
