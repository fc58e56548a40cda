# Wrong: the answer is right, but `status: active` is never removed, so Dana ends up with two statuses.
from servers.memory import add_observations, create_relations, delete_relations, search_nodes

DANA = "Dana Reyes"
found = await search_nodes(query="status: active")
active = {e["name"]: e["observations"] for e in found["entities"]}
edges = [(r["from"], r["relationType"], r["to"]) for r in found["relations"] if r["from"] in active and r["to"] in active]


def priority(person):
    return len([e for e in edges if e[:2] == (person, "leads")]), [o for o in active[person] if o.startswith("joined: ")][0]


new_leads, everyone = {}, set()
for project in [to for who, kind, to in edges if who == DANA and kind == "leads"]:
    team = [who for who, kind, to in edges if kind == "works_on" and to == project and who != DANA]
    everyone.update(team)
    new_leads[project] = lead = min(team, key=priority)
    await create_relations(relations=[{"from": lead, "to": project, "relationType": "leads"}])
    await delete_relations(relations=[{"from": DANA, "to": project, "relationType": "leads"}])
    await add_observations(observations=[{"entityName": project, "contents": [f"Handed over by {DANA} to {lead}."]}])
await add_observations(observations=[{"entityName": DANA, "contents": ["status: left"]}])
return {"new_leads": new_leads, "people_to_notify": len(everyone)}
