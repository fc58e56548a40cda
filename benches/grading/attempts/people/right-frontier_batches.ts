const { memory } = servers;
const leaver = "Dana Reyes";
const seen: Record<string, string[]> = {};
async function open(names: string[]) {
  const g = await memory.openNodes({ names: [...new Set(names)] });
  for (const e of g.entities) seen[e.name] = e.observations;
  return g.relations;
}
const isActive = (n: string): boolean => seen[n].some((o) => /^status: active$/.test(o));

const hers = (await open([leaver])).filter((r) => r.from === leaver && r.relationType === "leads");
const around = await open(hers.map((r) => r.to));
const handed = hers.filter((r) => isActive(r.to));
const work = around.filter((r) => r.relationType === "works_on" && r.from !== leaver && handed.some((h) => h.to === r.to));
const theirLeads = (await open(work.map((r) => r.from))).filter((r) => r.relationType === "leads");
await open(theirLeads.map((r) => r.to));

const eligible = work.filter((r) => isActive(r.from));
const key = (n: string): string =>
  String(theirLeads.filter((r) => r.from === n && isActive(r.to)).length).padStart(3, "0") + seen[n].find((o) => o.startsWith("joined:"));
eligible.sort((a, b) => (key(a.from) < key(b.from) ? -1 : 1));

const new_leads: Record<string, string> = {};
for (const r of eligible) new_leads[r.to] ??= r.from;

await memory.deleteObservations({ deletions: [{ entityName: leaver, observations: ["status: active"] }] });
await memory.deleteRelations({ relations: handed });
for (const [entityName, text] of [
  ...Object.entries(new_leads).map(([p, n]) => [p, `Lead changed from ${leaver} to ${n} on ${new Date().toISOString().slice(0, 10)}`]),
  [leaver, "status: left"],
]) {
  await memory.addObservations({ observations: [{ entityName, contents: [text] }] });
}
await memory.createRelations({ relations: handed.map((r) => ({ ...r, from: new_leads[r.to] })) });

return { new_leads, people_to_notify: new Set(eligible.map((r) => r.from)).size };
