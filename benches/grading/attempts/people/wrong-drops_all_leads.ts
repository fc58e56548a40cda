// Wrong: the answer is right, but every `leads` relation of Dana's is deleted, that of the inactive project too.
import * as kg from "./servers/memory";

const dana = "Dana Reyes";
const graph = await kg.read_graph({});
const facts = new Map<string, string[]>(graph.entities.map((e) => [e.name, e.observations]));
const isActive = (n: string): boolean => facts.get(n)!.includes("status: active");
const ofType = (t: string) => graph.relations.filter((r) => r.relationType === t);
const score = (n: string): number =>
  ofType("leads").filter((r) => r.from === n && isActive(r.to)).length * 1e9 +
  Number(facts.get(n)!.find((o) => o.startsWith("joined"))!.replace(/\D/g, ""));

const hers = ofType("leads").filter((r) => r.from === dana);
const plan = hers.filter((r) => isActive(r.to)).map(({ to }) => {
  const team = ofType("works_on").filter((r) => r.to === to && r.from !== dana && isActive(r.from)).map((r) => r.from);
  return { to, team, from: team.sort((a, b) => score(a) - score(b))[0] };
});
await kg.delete_relations({ relations: hers });
await kg.create_relations({ relations: plan.map(({ from, to }) => ({ from, to, relationType: "leads" })) });
await kg.delete_observations({ deletions: [{ entityName: dana, observations: ["status: active"] }] });
await kg.add_observations({
  observations: [
    ...plan.map((p) => ({ entityName: p.to, contents: [`Handed over from ${dana} to ${p.from}`] })),
    { entityName: dana, contents: ["status: left"] },
  ],
});
return { new_leads: Object.fromEntries(plan.map((p) => [p.to, p.from])), people_to_notify: new Set(plan.flatMap((p) => p.team)).size };
