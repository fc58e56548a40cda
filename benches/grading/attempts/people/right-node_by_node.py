mem = servers.memory
dana = "Dana Reyes"


async def node(name):
    g = await mem.open_nodes(names=[name])
    facts = dict(o.split(": ", 1) for o in g["entities"][0]["observations"] if ": " in o)
    return facts, g["relations"]


async def active_leads(name):
    _, rels = await node(name)
    out = []
    for r in rels:
        if r["from"] == name and r["relationType"] == "leads" and (await node(r["to"]))[0]["status"] == "active":
            out.append(r["to"])
    return out


plan, people = {}, set()
for project in await active_leads(dana):
    ranked = []
    for r in (await node(project))[1]:
        if r["relationType"] != "works_on" or r["from"] == dana:
            continue
        facts, _ = await node(r["from"])
        if facts["status"] == "active":
            people.add(r["from"])
            ranked.append((len(await active_leads(r["from"])), facts["joined"], r["from"]))
    plan[project] = min(ranked)[2]

for project, lead in plan.items():
    await mem.delete_relations(relations=[{"from": dana, "to": project, "relationType": "leads"}])
    await mem.create_relations(relations=[{"from": lead, "to": project, "relationType": "leads"}])
    await mem.add_observations(observations=[{"entityName": project, "contents": [f"{lead} took over as lead after {dana} left the company."]}])

await mem.delete_observations(deletions=[{"entityName": dana, "observations": ["status: active"]}])
await mem.add_observations(observations=[{"entityName": dana, "contents": ["status: left"]}])
return {"new_leads": plan, "people_to_notify": len(people)}
