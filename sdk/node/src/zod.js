// Zod's JSON Schema, corrected where it would refuse what JSON can hold here, or let a mistake pass.

/**
 * @param {(options: Record<string, unknown>) => object} convert
 * @param {"input" | "output"} side
 * @returns {object}
 */
export function fromZod(convert, side) {
  /** The sides of intersections, since nothing would fit two closed objects at once. */
  const keptOpen = new Set();

  /** @param {any} schema */
  function keepOpen(schema) {
    if (!schema || keptOpen.has(schema)) return;
    keptOpen.add(schema);
    const { def, innerType, parent } = schema._zod;
    const sameValue = [def.left, def.right, def.innerType, def.in, def.out, innerType, parent];
    for (const part of [...sameValue, ...(def.options ?? [])]) keepOpen(part);
  }

  /** @param {{zodSchema: any, jsonSchema: Record<string, unknown>}} node */
  function override({ zodSchema, jsonSchema }) {
    const { type, coerce } = zodSchema._zod.def;
    if (side === "input" && ["date", "map", "set"].includes(type) && !coerce) {
      const fix = type === "date" ? "`z.coerce.date()`" : "an array or a record, with a transform";
      throw new TypeError(`arguments are JSON, so none can fit \`z.${type}()\`. Use ${fix}.`);
    }
    if (type === "bigint") jsonSchema.type = "integer";
    if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
    if (side === "output") return;
    // Zod drops a key with a wrong name, and the right one then gets its default.
    if (type === "object" && !keptOpen.has(zodSchema)) jsonSchema.additionalProperties ??= false;
    if (type === "intersection") keepOpen(zodSchema);
  }

  const converted = convert({ unrepresentable: "any", override });
  return keptOpen.size > 0 ? convert({ unrepresentable: "any", override }) : converted;
}
