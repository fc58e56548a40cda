// The format of `.env` files, as Node reads it.

const ASSIGNMENT =
  /^[ \t]*(?:export +)?([^#=\s][^=\n]*?)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|([^#\n]*)).*$/gm;

/** @param {string} text */
export function parseEnv(text) {
  const entries = [...text.replaceAll("\r", "").matchAll(ASSIGNMENT)].map(
    ([, name, double, single, backtick, bare]) => [
      name,
      double?.replaceAll("\\n", "\n") ?? single ?? backtick ?? bare.trim(),
    ],
  );
  return Object.fromEntries(entries.sort(([a], [b]) => Number(a > b) - Number(a < b)));
}
