// A Standard Schema as JSON Schema, and its check of a value. Plain JSON Schema is checked by the binary.

/** @import { Schema, StandardSchema } from "../types/schema.js" */

/**
 * @param {Schema | undefined} schema
 * @returns {schema is StandardSchema}
 */
export function isStandard(schema) {
  // Zod hides a `~standard` in the JSON Schema that it writes, which may have been edited since.
  return "~standard" in Object(schema) && !Object.hasOwn(Object(schema), "$schema");
}

/**
 * @param {Schema} schema
 * @param {"input" | "output"} side
 */
export function toJsonSchema(schema, side) {
  if (!isStandard(schema)) {
    if (Object.values(schema).some(isStandard)) throw new TypeError("wrap the fields, as in `z.object({…})`");
    return schema;
  }
  const { vendor, jsonSchema } = schema["~standard"];
  if (!jsonSchema) {
    throw new TypeError(
      `this ${vendor} schema cannot give its JSON Schema. Use Zod 4.2 or later, a wrapper for Standard JSON ` +
        "Schema such as Valibot's `toStandardJsonSchema`, or plain JSON Schema.",
    );
  }
  const target = "draft-2020-12";
  if (vendor !== "zod") return jsonSchema[side]({ target });
  const converted = jsonSchema[side]({ target, libraryOptions: zodOptions(side) });
  if (side === "output" || !("properties" in converted)) return converted;
  // Zod would drop an argument with a wrong name, and the function would get the right one's default.
  return { additionalProperties: false, ...converted };
}

/**
 * By itself Zod refuses to describe BigInts and dates, which do have a form in JSON here.
 * @param {"input" | "output"} side
 */
function zodOptions(side) {
  /** @param {{zodSchema: any, jsonSchema: object}} node */
  function override({ zodSchema, jsonSchema }) {
    const { type, coerce } = zodSchema._zod.def;
    if (side === "input" && ["date", "map", "set"].includes(type) && !coerce) {
      const fix = type === "date" ? "`z.coerce.date()`" : "an array or a record, with a transform";
      throw new TypeError(`arguments are JSON, so none can fit \`z.${type}()\`. Use ${fix}.`);
    }
    if (type === "bigint") Object.assign(jsonSchema, { type: "integer" });
    if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
  }
  return { unrepresentable: "any", override };
}

/**
 * The value with its defaults and transforms.
 * @param {StandardSchema} schema
 * @param {unknown} value
 * @param {string} complaint
 */
export async function validate(schema, value, complaint) {
  const { value: checked, issues } = await schema["~standard"].validate(value);
  if (!issues) return checked;
  const problems = issues.map(({ path = [], message }) => ({
    path: Array.from(path, (step) => (typeof step === "object" ? step.key : step)),
    message,
  }));
  const widened = problems.filter(
    ({ path }, index) => Object(issues[index]).expected === "bigint" && widen(value, path),
  );
  if (widened.length > 0) return validate(schema, value, complaint);
  const list = problems.map(({ path, message }) => (path.length ? `\`${path.join(".")}\`: ` : "") + message);
  throw new Error(`${complaint}: ${list.join("; ")}`);
}

/**
 * JSON cannot mark a small integer as a BigInt, so the schema's complaint is the only sign of one.
 * @param {any} value
 * @param {PropertyKey[]} path
 */
function widen(value, path) {
  const parent = path.slice(0, -1).reduce((outer, key) => outer?.[key], value);
  const key = path[path.length - 1];
  return Number.isSafeInteger(parent?.[key]) && Reflect.set(parent, key, BigInt(parent[key]));
}
