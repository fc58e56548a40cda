/** JSON Schema, or a Standard Schema such as Zod's. */
export type Schema = StandardSchema | object;

/** What is used here of https://standardschema.dev. */
export interface StandardSchema<Input = unknown, Output = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Checked | Promise<Checked>;
    readonly jsonSchema?: Record<
      "input" | "output",
      (options: { target: string; libraryOptions?: Record<string, unknown> | undefined }) => object
    >;
  };
}

interface Checked {
  readonly value?: unknown;
  readonly issues?: readonly Issue[] | undefined;
}

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** A value that no schema describes. As with `JSON.parse`, its reader knows best. */
// biome-ignore lint/suspicious/noExplicitAny: see above
export type Untyped = any;

/** The type of a value that has passed `S`. */
export type Infer<S> = S extends { readonly "~standard": { readonly types?: infer Types } }
  ? NonNullable<Types> extends { readonly output: infer Output }
    ? Output
    : Untyped
  : FromJsonSchema<S>;

type FromJsonSchema<S> = S extends { enum: readonly (infer Value)[] }
  ? Value
  : S extends { type: infer Name }
    ? OfType<Name extends readonly (infer Each)[] ? Each : Name, S>
    : Untyped;

type OfType<Name, S> = Name extends keyof Scalars
  ? Scalars[Name] | (S extends { format: "int64" } ? (Name extends "integer" ? bigint : never) : never)
  : Name extends "array"
    ? (S extends { items: infer Item } ? FromJsonSchema<Item> : Untyped)[]
    : [Name, S] extends ["object", { properties: infer Properties }]
      ? OfProperties<Properties, S extends { required: readonly (infer Key)[] } ? Key : never>
      : Untyped;

type OfProperties<Properties, Needed> = {
  [Key in keyof Properties & Needed]: FromJsonSchema<Properties[Key]>;
} & { [Key in Exclude<keyof Properties, Needed>]?: FromJsonSchema<Properties[Key]> };

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}
