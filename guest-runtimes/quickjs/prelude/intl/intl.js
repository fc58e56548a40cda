// The `Intl` namespace.

import { native } from "../native.js";
import { unsupported } from "../runtime/absent.js";
import { DateTimeFormat } from "./date-time-format.js";
import { NumberFormat } from "./number-format.js";
import { canonicalLocales, supportedLocales } from "./options.js";
import {
  Collator,
  DisplayNames,
  DurationFormat,
  ListFormat,
  PluralRules,
  RelativeTimeFormat,
  Segmenter,
} from "./words.js";

class Locale {
  #tag;
  baseName;
  /** @type {string | undefined} */
  language;
  /** @type {string | undefined} */
  script;
  /** @type {string | undefined} */
  region;

  /**
   * @param {unknown} tag
   * @param {object} options
   */
  constructor(tag, options = {}) {
    for (const name of Object.keys(options))
      unsupported(`Intl.Locale's ${name} option`, "write it in the tag")();
    this.#tag = native.canonicalLocale(`${tag}`);
    [this.baseName] = this.#tag.split(/-\w-/);
    [, this.language, this.script, this.region] =
      /^(\w+)(?:-([A-Z][a-z]{3}))?(?:-([A-Z]{2}|\d{3}))?/.exec(this.#tag) ?? [];
  }

  maximize() {
    return new Locale(native.maximizeLocale(this.#tag));
  }

  getWeekInfo() {
    const [firstDay, weekend] = native.weekInfo(this.#tag);
    return { firstDay, weekend: weekend.sort() };
  }

  get weekInfo() {
    return this.getWeekInfo();
  }

  toString() {
    return this.#tag;
  }
}

/** @param {string} key */
function supportedValuesOf(key) {
  if (key !== "timeZone") unsupported(`Intl.supportedValuesOf("${key}")`)();
  return native
    .zoneNames()
    .filter((name) => /^(?!Etc|US|Brazil|Canada|Chile|Mexico)\w+\//.test(name))
    .sort();
}

const services = {
  Collator,
  DateTimeFormat,
  DisplayNames,
  DurationFormat,
  ListFormat,
  NumberFormat,
  PluralRules,
  RelativeTimeFormat,
  Segmenter,
};

/** @type {Record<string, unknown>} */
export const intl = { Locale, getCanonicalLocales: canonicalLocales, supportedValuesOf };

for (const [name, Service] of Object.entries(services)) {
  Object.defineProperty(Service, "supportedLocalesOf", { value: supportedLocales });
  Object.defineProperty(Service.prototype, Symbol.toStringTag, { value: `Intl.${name}` });
  // The oldest of these may be called without `new`.
  intl[name] = new Proxy(Service, { apply: (_, __, args) => Reflect.construct(Service, args) });
}
