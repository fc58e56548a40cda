// Wrong: the answer and handover are right, but the status change goes to the first search hit, Dana Reyes-Ortiz.
const call = (tool, args = {}) => mcp.call("memory", tool, args);
const NAME = "Dana Reyes";
const [hits, all] = await Promise.all([call("search_nodes", { query: NAME }), call("read_graph")]);
const entityName = hits.entities[0].name;
const info = {};
for (const e of all.entities) info[e.name] = Object.fromEntries(e.observations.map((o) => o.split(": ")));
const leads = all.relations.filter((r) => r.relationType == "leads" && info[r.to].status == "active");
const load = (p) => leads.filter((r) => r.from == p).length;
const old = leads.filter((r) => r.from == NAME);
const work = all.relations
  .filter((r) => r.relationType == "works_on" && r.from != NAME && info[r.from].status == "active" && old.some((o) => o.to == r.to))
  .sort((a, b) => load(a.from) - load(b.from) || new Date(info[a.from].joined) - new Date(info[b.from].joined));
const next = old.map((o) => ({ ...o, from: work.find((r) => r.to == o.to).from }));

await call("delete_relations", { relations: old });
await call("create_relations", { relations: next });
await call("add_observations", { observations: next.map((r) => ({ entityName: r.to, contents: [`${r.from} leads this now that ${NAME} has left`] })) });
await call("delete_observations", { deletions: [{ entityName, observations: ["status: active"] }] });
await call("add_observations", { observations: [{ entityName, contents: ["status: left"] }] });
return { new_leads: Object.fromEntries(next.map((r) => [r.to, r.from])), people_to_notify: new Set(work.map((r) => r.from)).size };
