// Wrong: tests the status with endsWith("active"), so an inactive project is handed over and an inactive person is chosen.
const m = servers.memory, D = "Dana Reyes";
const g = await m.read_graph({});
const get = (n, k) => g.entities.find((e) => e.name === n).observations.find((o) => o.startsWith(k));
const on = (n) => get(n, "status").endsWith("active");
const leading = (n) => g.relations.filter((r) => r.from === n && r.relationType === "leads" && on(r.to));
const new_leads = {}, told = new Set();
for (const rel of leading(D)) {
  const team = g.relations.filter((r) => r.to === rel.to && r.relationType === "works_on" && r.from !== D && on(r.from)).map((r) => r.from);
  team.forEach((p) => told.add(p));
  const [from] = team.sort((a, b) => leading(a).length - leading(b).length || get(a, "joined").localeCompare(get(b, "joined")));
  new_leads[rel.to] = from;
  await m.delete_relations({ relations: [rel] });
  await m.create_relations({ relations: [{ ...rel, from }] });
  await m.add_observations({ observations: [{ entityName: rel.to, contents: [`Lead: ${D} -> ${from}`] }] });
}
await m.delete_observations({ deletions: [{ entityName: D, observations: ["status: active"] }] });
await m.add_observations({ observations: [{ entityName: D, contents: ["status: left"] }] });
return { new_leads, people_to_notify: told.size };
