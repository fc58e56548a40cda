const memory = servers.memory;
const DANA = "Dana Reyes";
const { entities, relations } = await memory.read_graph({});

const notes = (name: string) => entities.find((e) => e.name === name).observations;
const active = (name: string) => notes(name).includes("status: active");
const joined = (name: string) => notes(name).find((o) => o.startsWith("joined: "));
const led = (name: string) => relations.filter((r) => r.from === name && r.relationType === "leads" && active(r.to)).map((r) => r.to);

const new_leads: Record<string, string> = {};
const notify = new Set<string>();
const projects = led(DANA);
for (const project of projects) {
  const candidates = relations
    .filter((r) => r.to === project && r.relationType === "works_on" && r.from !== DANA && active(r.from))
    .map((r) => r.from);
  for (const name of candidates) notify.add(name);
  candidates.sort((a, b) => led(a).length - led(b).length || joined(a).localeCompare(joined(b)));
  new_leads[project] = candidates[0];
}

await memory.delete_relations({ relations: projects.map((to) => ({ from: DANA, to, relationType: "leads" })) });
await memory.create_relations({ relations: projects.map((to) => ({ from: new_leads[to], to, relationType: "leads" })) });
await memory.delete_observations({ deletions: [{ entityName: DANA, observations: ["status: active"] }] });
await memory.add_observations({
  observations: [
    ...projects.map((p) => ({ entityName: p, contents: [`Handed over from ${DANA} to ${new_leads[p]}`] })),
    { entityName: DANA, contents: ["status: left"] },
  ],
});

return { new_leads, people_to_notify: notify.size };
