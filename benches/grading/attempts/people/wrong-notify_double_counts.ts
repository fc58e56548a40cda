// Wrong: the writes are right, but someone who works on both projects is counted twice in people_to_notify.
const memory = servers.memory;
const DANA = "Dana Reyes";
const { entities, relations } = await memory.read_graph({});
const notes = (name: string) => entities.find((e) => e.name === name).observations;
const active = (name: string) => notes(name).includes("status: active");
const joined = (name: string) => notes(name).find((o) => o.startsWith("joined: "));
const led = (name: string) => relations.filter((r) => r.from === name && r.relationType === "leads" && active(r.to)).map((r) => r.to);

const new_leads: Record<string, string> = {};
let people_to_notify = 0;
const projects = led(DANA);
for (const project of projects) {
  const team = relations.filter((r) => r.to === project && r.relationType === "works_on" && r.from !== DANA && active(r.from)).map((r) => r.from);
  people_to_notify += team.length;
  new_leads[project] = team.sort((a, b) => led(a).length - led(b).length || joined(a).localeCompare(joined(b)))[0];
}
await memory.delete_relations({ relations: projects.map((to) => ({ from: DANA, to, relationType: "leads" })) });
await memory.create_relations({ relations: projects.map((to) => ({ from: new_leads[to], to, relationType: "leads" })) });
await memory.delete_observations({ deletions: [{ entityName: DANA, observations: ["status: active"] }] });
await memory.add_observations({
  observations: [
    ...projects.map((p) => ({ entityName: p, contents: [`${new_leads[p]} replaces ${DANA} as lead`] })),
    { entityName: DANA, contents: ["status: left"] },
  ],
});
return { new_leads, people_to_notify };
