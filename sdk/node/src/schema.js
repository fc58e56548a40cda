// A Standard Schema as JSON Schema, and its check of a value. The binary checks arguments against plain JSON Schema.

/** @import { Schema, StandardSchema } from "../types/schema.js" */

import { fromZod } from "./zod.js";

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
  const convert = (/** @type {Record<string, unknown> | undefined} */ libraryOptions) =>
    jsonSchema[side]({ target: "draft-2020-12", libraryOptions });
  return vendor === "zod" ? fromZod(convert, side) : convert(undefined);
}

/**
 * The value with its defaults and transforms.
 * @param {StandardSchema} schema
 * @param {unknown} value
 * @param {new (message: string) => Error} Complaint
 */
export async function validate(schema, value, Complaint) {
  const { value: checked, issues } = await schema["~standard"].validate(value);
  if (!issues) return checked;
  const problems = issues.map(({ path = [], message }) => ({
    path: Array.from(path, (step) => (typeof step === "object" ? step.key : step)),
    message,
  }));
  const widened = problems.filter(
    ({ path }, index) => Object(issues[index]).expected === "bigint" && widen(value, path),
  );
  if (widened.length > 0) return validate(schema, value, Complaint);
  const list = problems.map(({ path, message }) => (path.length ? `\`${path.join(".")}\`: ` : "") + message);
  throw new Complaint(list.join("; "));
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
