from collections import Counter, defaultdict
from datetime import date

from servers.memory import add_observations, create_relations, delete_observations, delete_relations, read_graph

LEAVER = "Dana Reyes"

# Mark her as gone first: she then drops out of the candidates by herself.
await delete_observations(deletions=[{"entityName": LEAVER, "observations": ["status: active"]}])
await add_observations(observations=[{"entityName": LEAVER, "contents": ["status: left"]}])

graph = await read_graph()
active = {e["name"] for e in graph["entities"] if "status: active" in e["observations"]}
joined = {e["name"]: date.fromisoformat(o[8:]) for e in graph["entities"] for o in e["observations"] if o.startswith("joined: ")}

load, crew, vacant = Counter(), defaultdict(set), []
for r in graph["relations"]:
    match r:
        case {"relationType": "leads", "from": person, "to": project} if project in active:
            load[person] += 1
            if person == LEAVER:
                vacant.append(project)
        case {"relationType": "works_on", "from": person, "to": project} if person in active:
            crew[project].add(person)

leads = {p: min(crew[p], key=lambda n: (load[n], joined[n])) for p in sorted(vacant, reverse=True)}

await add_observations(observations=[{"entityName": p, "contents": [f"New lead: {n} (previously {LEAVER})"]} for p, n in leads.items()])
await delete_relations(relations=[{"relationType": "leads", "from": LEAVER, "to": p} for p in leads])
await create_relations(relations=[{"relationType": "leads", "from": n, "to": p} for p, n in leads.items()])

return {"new_leads": leads, "people_to_notify": len(set().union(*(crew[p] for p in leads)))}
