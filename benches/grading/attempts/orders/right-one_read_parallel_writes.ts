import { read_query, write_query } from "./servers/db";

interface Line { id: number; sku: string; quantity: number; unit_price_cents: number }

const raw = await read_query({
  query: `SELECT o.id, i.sku, i.quantity, i.unit_price_cents
          FROM orders o
          JOIN customers c ON c.id = o.customer_id
          JOIN order_items i ON i.order_id = o.id
          LEFT JOIN payments p ON p.order_id = o.id AND p.state = 'captured'
          WHERE o.status = 'pending' AND o.placed_at < '2025-03-01 00:00:00'
            AND IFNULL(c.tier, '') <> 'wholesale' AND p.id IS NULL;`,
});
const lines: Line[] = JSON.parse(String(raw).replace(/'/g, '"'));

const cancelled = [...new Set(lines.map((l) => l.id))].sort((a, b) => a - b);
const restocked: Record<string, number> = {};
for (const l of lines) restocked[l.sku] = (restocked[l.sku] ?? 0) + l.quantity;
const cases = Object.entries(restocked).map(([sku, n]) => `WHEN '${sku}' THEN ${n}`).join(" ");

await Promise.all(
  [
    `UPDATE products SET stock = stock + CASE sku ${cases} END WHERE sku IN ('${Object.keys(restocked).join("','")}');`,
    `UPDATE orders SET status = 'cancelled' WHERE id IN (${cancelled}) AND status = 'pending';`,
    ...cancelled.map((id) => `INSERT INTO order_events VALUES (NULL, ${id}, 'cancelled', 'Order #${id} wasn''t paid in time');`),
  ].map((query) => write_query({ query })),
);

return { cancelled, value_cents: lines.reduce((s, l) => s + l.quantity * l.unit_price_cents, 0), restocked };
