// Offers two functions to a script, and asks before one of them runs.
// In a project that has wasm-exec installed: node shop.mjs

import { Sandbox } from "wasm-exec";

const orders = [
  { id: 1, total: 120, status: "damaged" },
  { id: 2, total: 80, status: "delivered" },
  { id: 3, total: 950, status: "damaged" },
];

const box = await Sandbox.start({
  tools: {
    shop: {
      orders: { description: "Lists all orders.", readOnly: true, run: () => orders },
      refund: {
        description: "Pays an order back.",
        inputSchema: {
          type: "object",
          properties: { id: { type: "integer" }, amount: { type: "number" } },
          required: ["id", "amount"],
        },
        needsApproval: true,
        run: async ({ id, amount }) => `refunded ${amount} for order ${id}`,
      },
    },
  },
  approve: (request) => request.arguments.amount < 500,
});

// A model would write this.
const script = `
for order in await servers.shop.orders():
    if order["status"] == "damaged":
        try:
            print(await servers.shop.refund(id=order["id"], amount=order["total"]))
        except ToolError as error:
            print(f"order {order['id']}: {error.kind}")
`;

const report = await box.run(script, {
  language: "python",
  onOutput: ({ text }) => process.stdout.write(text),
});
await box.close();
if (!report.ok) throw new Error(report.error.message);
