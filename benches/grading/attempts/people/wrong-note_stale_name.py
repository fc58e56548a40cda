# Wrong: the answer and relations are right, but a leftover loop variable puts the last new lead's name in both projects' notes.
mem = servers.memory
leaver = "Dana Reyes"
graph = await mem.read_graph()
status, joined = {}, {}
for e in graph["entities"]:
    for o in e["observations"]:
        key, _, value = o.partition(": ")
        if key == "status":
            status[e["name"]] = value
        elif key == "joined":
            joined[e["name"]] = value
leads = [r for r in graph["relations"] if r["relationType"] == "leads" and status[r["to"]] == "active"]
old = [r for r in leads if r["from"] == leaver]

chosen, notify = {}, []
for rel in old:
    team = [
        r["from"] for r in graph["relations"]
        if r["relationType"] == "works_on" and r["to"] == rel["to"] and r["from"] != leaver and status[r["from"]] == "active"
    ]
    lead = min(team, key=lambda p: (sum(r["from"] == p for r in leads), joined[p]))
    chosen[rel["to"]] = lead
    notify += team

await mem.delete_relations(relations=old)
await mem.create_relations(relations=[{"from": n, "to": p, "relationType": "leads"} for p, n in chosen.items()])
await mem.delete_observations(deletions=[{"entityName": leaver, "observations": ["status: active"]}])
notes = [{"entityName": p, "contents": [f"Handed over from {leaver} to {lead}"]} for p in chosen]
await mem.add_observations(observations=notes + [{"entityName": leaver, "contents": ["status: left"]}])
return {"new_leads": chosen, "people_to_notify": len(set(notify))}
