// Zod's JSON Schema, corrected where it would refuse what JSON can hold here, or let a mistake pass.

/**
 * @param {(options: Record<string, unknown>) => object} convert
 * @param {"input" | "output"} side
 * @param {boolean} closesObjects Zod drops a key with a wrong name, and the right one then gets its default.
 * @returns {object}
 */
export function fromZod(convert, side, closesObjects = side === "input") {
  let hasIntersection = false;

  /** @param {{zodSchema: any, jsonSchema: Record<string, unknown>}} node */
  function override({ zodSchema, jsonSchema }) {
    const { type, coerce } = zodSchema._zod.def;
    if (side === "input" && ["date", "map", "set"].includes(type) && !coerce) {
      const fix = type === "date" ? "`z.coerce.date()`" : "an array or a record, with a transform";
      throw new TypeError(`arguments are JSON, so none can fit \`z.${type}()\`. Use ${fix}.`);
    }
    if (type === "bigint") jsonSchema.type = "integer";
    if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
    if (type === "object" && closesObjects) jsonSchema.additionalProperties ??= false;
    if (type === "intersection") hasIntersection = true;
  }

  const converted = convert({ unrepresentable: "any", override });
  // Nothing would fit two closed objects at once.
  return closesObjects && hasIntersection ? fromZod(convert, side, false) : converted;
}
