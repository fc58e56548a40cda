# Wrong: counts finished projects in a candidate's load, so Atlas goes to the wrong person.
from collections import Counter

m, dana = servers.memory, "Dana Reyes"
g = await m.read_graph()
obs = {e["name"]: e["observations"] for e in g["entities"]}
active = {n for n, o in obs.items() if "status: active" in o}
load = Counter(r["from"] for r in g["relations"] if r["relationType"] == "leads")
old = [r for r in g["relations"] if r["from"] == dana and r["relationType"] == "leads" and r["to"] in active]
leads, notify = {}, set()
for rel in old:
    team = {r["from"] for r in g["relations"] if r["to"] == rel["to"] and r["relationType"] == "works_on"} & active - {dana}
    notify |= team
    leads[rel["to"]] = min(team, key=lambda n: (load[n], next(o for o in obs[n] if o.startswith("joined"))))
await m.delete_relations(relations=old)
await m.create_relations(relations=[{**r, "from": leads[r["to"]]} for r in old])
await m.delete_observations(deletions=[{"entityName": dana, "observations": ["status: active"]}])
await m.add_observations(
    observations=[{"entityName": p, "contents": [f"{n} succeeds {dana} as lead"]} for p, n in leads.items()]
    + [{"entityName": dana, "contents": ["status: left"]}]
)
return {"new_leads": leads, "people_to_notify": len(notify)}
