// Time zones. The run's own is asked for on first use, because the snapshot must not hold one.

import { native } from "../native.js";

/**
 * @typedef {object} Zone
 * @property {() => string | undefined} name Nothing for a POSIX rule, as in Node.
 * @property {(time: number) => number} offset In seconds east of Greenwich.
 * @property {(offset: number) => string} nameAt The zone whose names ICU4X is to use.
 */

/** ICU4X would call their winter time "GMT+0". */
const GREENWICH_IN_WINTER = /^Europe\/(?:London|Dublin|Guernsey|Jersey|Isle_of_Man)$/;

/** @param {string} name */
const canonical = (name) => (/^(?:etc\/)?(?:utc|gmt)$/i.test(name) ? "UTC" : native.zoneName(name));

/** @type {(name: Zone["name"], offset: Zone["offset"]) => Zone} */
const zone = (name, offset) => ({
  name,
  offset,
  nameAt: (offset) =>
    offset === 0 && GREENWICH_IN_WINTER.test(`${name()}`) ? "Africa/Abidjan" : (name() ?? ""),
});

/** @type {string | undefined} */
let localName;

export const localZone = zone(() => {
  localName ??= canonical(native.localZone());
  return localName;
}, native.localOffset);

/** @param {string} text A name, or an offset. */
export function namedZone(text) {
  const [, sign, hours, minutes = "00"] = /^([-+])([01]\d|2[0-3]):?([0-5]\d)?$/.exec(text) ?? [];
  const name = sign ? `${sign}${hours}:${minutes}` : canonical(text);
  if (name === undefined) throw new RangeError(`Invalid time zone specified: ${text}`);
  const fixedOffset = Number(`${sign}60`) * (Number(hours) * 60 + Number(minutes));
  return zone(() => name, sign ? () => fixedOffset : native.zoneOffsets(name));
}

/** @type {import("../../native.js").DateFormatter | undefined} */
let longNames;

/**
 * What `Date.prototype.toString` puts in brackets.
 * @param {number} time
 */
export function localZoneText(time) {
  if (localZone.name() === "UTC") return "Coordinated Universal Time";
  const offset = localZone.offset(time);
  longNames ??= native.dateFormatter("en-US", "zzzz", undefined, undefined);
  return longNames.text(time, localZone.nameAt(offset), offset);
}
