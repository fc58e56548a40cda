import * as memory from "./servers/memory";

interface Entity { name: string; entityType: string; observations: string[] }
interface Relation { from: string; to: string; relationType: string }

class Graph {
  entities: Map<string, Entity>;
  relations: Relation[];
  constructor(g: { entities: Entity[]; relations: Relation[] }) {
    this.entities = new Map(g.entities.map((e) => [e.name, e]));
    this.relations = g.relations;
  }
  field(name: string, key: string): string | undefined {
    return this.entities.get(name)?.observations.find((o) => o.startsWith(`${key}:`))?.slice(key.length + 1).trim();
  }
  isActive(name: string): boolean {
    return this.field(name, "status") === "active";
  }
  sources(type: string, to: string): string[] {
    return this.relations.filter((r) => r.relationType === type && r.to === to).map((r) => r.from);
  }
  leading(from: string): string[] {
    return this.relations.filter((r) => r.relationType === "leads" && r.from === from && this.isActive(r.to)).map((r) => r.to);
  }
}

const dana = (await memory.search_nodes({ query: "Dana" })).entities.find((e: Entity) => e.name === "Dana Reyes")!.name;
const before = new Graph(await memory.read_graph({}));
const handovers = before.leading(dana).map((project) => {
  const team = before.sources("works_on", project).filter((p) => p !== dana && before.isActive(p));
  const lead = team.reduce((best, p) => {
    const diff = before.leading(p).length - before.leading(best).length;
    return diff < 0 || (diff === 0 && before.field(p, "joined")! < before.field(best, "joined")!) ? p : best;
  });
  return { project, team, lead };
});

for (const h of handovers) await memory.create_relations({ relations: [{ from: h.lead, to: h.project, relationType: "leads" }] });
await memory.delete_relations({ relations: handovers.map((h) => ({ from: dana, to: h.project, relationType: "leads" })) });
await memory.add_observations({
  observations: handovers.map((h) => ({
    entityName: h.project,
    contents: [`Leadership of ${h.project} passed from ${dana} to ${h.lead}, chosen among ${h.team.length} candidates.`],
  })),
});
await memory.add_observations({ observations: [{ entityName: dana, contents: ["status: left"] }] });
await memory.delete_observations({ deletions: [{ entityName: dana, observations: ["status: active"] }] });

const after = new Graph(await memory.read_graph({}));
if (after.leading(dana).length || after.field(dana, "status") !== "left") throw new Error("the handover did not take");
return {
  new_leads: Object.fromEntries(handovers.map((h) => [h.project, after.sources("leads", h.project)[0]])),
  people_to_notify: new Set(handovers.flatMap((h) => h.team)).size,
};
