# Wrong: the answer is right, but Dana's status is changed by deleting and recreating her, which silently drops all her other relations.
kg = servers["memory"]
D = "Dana Reyes"
g = await kg.read_graph({})
by_name = {e["name"]: e for e in g["entities"]}
live = lambda n: "status: active" in by_name[n]["observations"]
pairs = lambda kind: [(r["from"], r["to"]) for r in g["relations"] if r["relationType"] == kind and live(r["from"]) and live(r["to"])]
bosses = [who for who, _ in pairs("leads")]
since = lambda n: [o for o in by_name[n]["observations"] if o.startswith("joined: ")]

teams = {p: [w for w, q in pairs("works_on") if q == p and w != D] for who, p in pairs("leads") if who == D}
winners = {p: min(t, key=lambda n: (bosses.count(n), since(n))) for p, t in teams.items()}

await kg.delete_relations({"relations": [{"from": D, "to": p, "relationType": "leads"} for p in winners]})
await kg.create_relations({"relations": [{"from": n, "to": p, "relationType": "leads"} for p, n in winners.items()]})
await kg.add_observations({"observations": [{"entityName": p, "contents": [f"lead handover: {D} to {n}"]} for p, n in winners.items()]})
updated = dict(by_name[D], observations=[o.replace("status: active", "status: left") for o in by_name[D]["observations"]])
await kg.delete_entities({"entityNames": [D]})
await kg.create_entities({"entities": [updated]})
return {"new_leads": winners, "people_to_notify": len({n for t in teams.values() for n in t})}
