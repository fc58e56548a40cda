// Only type-checked: what a user writes must be inferred, and a mistake must be refused.

import { tool as aiTool, generateText } from "ai";
import { Sandbox, SandboxDied, tool } from "wasm-exec";
import { codeMode } from "wasm-exec/ai";
import { z } from "zod";

type IsSame<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function typeOf<Actual>(value: Actual): { is<Expected>(proof: IsSame<Actual, Expected>): void };

const apart = tool({
  inputSchema: z.object({ at: z.coerce.date() }),
  run: ({ at }) => typeOf(at).is<Date>(true),
});

await using box = await Sandbox.start({
  tools: {
    shop: {
      apart,
      zod: {
        inputSchema: z.object({ sku: z.string().transform(Number), count: z.number().default(1) }),
        run: (args) => typeOf(args).is<{ sku: number; count: number }>(true),
      },
      json: {
        inputSchema: {
          type: "object",
          properties: {
            tags: { type: "array", items: { enum: ["a", "b"] } },
            note: { type: ["string", "null"] },
            id: { type: "integer", format: "int64" },
          },
          required: ["tags", "id"],
        },
        run({ tags, note, id }, { signal }) {
          typeOf(tags).is<("a" | "b")[]>(true);
          typeOf(note).is<string | null | undefined>(true);
          typeOf(id).is<number | bigint>(true);
          typeOf(signal).is<AbortSignal>(true);
        },
      },
    },
    other: {
      bare: { run: async () => 2.5 },
      annotated: { inputSchema: { type: "object" }, run: ({ sku }: { sku: string }) => sku },
      // @ts-expect-error: the schema has no such key
      wrong: { inputSchema: z.object({ sku: z.string() }), run: ({ skew }) => skew },
    },
  },
  approve: async ({ tool }) => tool === "shop.zod",
});

const report = await box.run<number>("1", { onOutput: ({ text }) => process.stdout.write(text) });
typeOf(report.value).is<number>(true);
(await report.files[0].read()).toString("utf8");
// @ts-expect-error: there is no such language
await box.run("1", { language: "ruby" }).catch((error) => error instanceof SandboxDied);
await Sandbox.start();

const pay = aiTool({
  inputSchema: z.object({ sum: z.number() }),
  contextSchema: z.object({ user: z.string() }),
  execute: ({ sum }) => sum,
});
await using mode = await codeMode({ pay }, { toolApproval: { pay: "user-approval" } });
const request = { model: "any", prompt: "Go.", tools: mode.tools };
await generateText(request);
await generateText({ ...request, toolsContext: { execute_code: { user: "ann" } } });
// @ts-expect-error: the framework never sees a call to `pay`, so this belongs in `codeMode`
await generateText({ ...request, toolApproval: { pay: "user-approval" } });
