const m = servers.memory, who = "Dana Reyes";
const [people, projects] = await Promise.all(["person", "project"].map((query) => m.search_nodes({ query })));
const live = (g, type) => g.entities.filter((e) => e.entityType === type && e.observations.includes("status: active"));
const open = new Set(live(projects, "project").map((e) => e.name));
const edges = projects.relations.filter((r) => open.has(r.to));

// Rank everybody once; each project takes the best who works on it.
const ranking = live(people, "person")
  .filter((e) => e.name !== who)
  .map((e) => ({
    name: e.name,
    load: edges.filter((r) => r.from === e.name && r.relationType === "leads").length,
    since: Date.parse(e.observations.join("\n").match(/^joined: (.+)$/m)[1]),
    on: edges.filter((r) => r.from === e.name && r.relationType === "works_on").map((r) => r.to),
  }))
  .sort((a, b) => a.load - b.load || a.since - b.since);
const old = edges.filter((r) => r.from === who && r.relationType === "leads");
const fresh = old.map((r) => ({ ...r, from: ranking.find((p) => p.on.includes(r.to)).name }));

// Add before deleting, so that no project is ever without a lead.
await m.create_relations({ relations: fresh });
await m.add_observations({
  observations: [{ entityName: who, contents: ["status: left"] }, ...fresh.map((r) => ({ entityName: r.to, contents: [`handover: ${who} -> ${r.from}`] }))],
});
await m.delete_relations({ relations: old });
await m.delete_observations({ deletions: [{ entityName: who, observations: ["status: active"] }] });

return {
  people_to_notify: ranking.filter((p) => old.some((r) => p.on.includes(r.to))).length,
  new_leads: Object.fromEntries(fresh.map((r) => [r.to, r.from])),
};
