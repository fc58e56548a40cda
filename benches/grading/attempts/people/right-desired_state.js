const tool = async (name, args = {}) => (await mcp.callRaw("memory", name, args)).structuredContent;
const DANA = "Dana Reyes";
const graph = await tool("read_graph");
const info = Object.fromEntries(graph.entities.map((e) => [e.name, Object.fromEntries(e.observations.map((o) => o.split(": ")))]));
const leads = graph.relations.filter((r) => r.relationType == "leads" && info[r.to].status == "active");

const new_leads = {}, notify = [];
const desired = leads.map((rel) => {
  if (rel.from != DANA) return rel;
  let team = graph.relations.filter((r) => r.relationType == "works_on" && r.to == rel.to).map((r) => r.from);
  team = team.filter((p) => p != DANA && info[p].status == "active");
  notify.push(...team.filter((p) => !notify.includes(p)));
  const loads = team.map((p) => leads.filter((l) => l.from == p).length);
  const lightest = team.filter((_, i) => loads[i] == Math.min(...loads));
  const first = lightest.map((p) => info[p].joined).sort()[0];
  new_leads[rel.to] = lightest.find((p) => info[p].joined == first);
  return { ...rel, from: new_leads[rel.to] };
});

// The server skips relations that it already has, so send every lead that should exist.
const made = await tool("create_relations", { relations: desired });
await tool("delete_relations", { relations: leads.filter((r) => !desired.includes(r)) });
await tool("delete_observations", { deletions: [{ entityName: DANA, observations: ["status: active", "status: left"] }] });
await tool("add_observations", {
  observations: made.relations
    .map((r) => ({ entityName: r.to, contents: [`former lead: ${DANA}; current lead: ${r.from}`] }))
    .concat({ entityName: DANA, contents: ["status: left"] }),
});
return { new_leads, people_to_notify: notify.length };
