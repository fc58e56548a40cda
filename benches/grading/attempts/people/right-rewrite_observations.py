async def call(tool, **args):
    return await mcp.call("memory", tool, args)


D = "Dana Reyes"
g = await call("read_graph")
obs = {e["name"]: e["observations"] for e in g["entities"]}
triples = [(r["from"], r["relationType"], r["to"]) for r in g["relations"]]
ok = lambda n: "status: active" in obs[n]


def rank(n):
    return sum(a == n and t == "leads" and ok(b) for a, t, b in triples), [o for o in obs[n] if o.startswith("joined")]


teams = {p: [a for a, t, b in triples if (t, b) == ("works_on", p) and a != D and ok(a)] for x, k, p in triples if (x, k) == (D, "leads") and ok(p)}
new = {p: sorted(team, key=rank)[0] for p, team in teams.items()}

await call("delete_relations", relations=[{"from": D, "to": p, "relationType": "leads"} for p in new])
await call("create_relations", relations=[{"from": n, "to": p, "relationType": "leads"} for p, n in new.items()])

# There is no update tool, so write Dana's list again, with the status where it was.
await call("delete_observations", deletions=[{"entityName": D, "observations": obs[D]}])
await call(
    "add_observations",
    observations=[{"entityName": D, "contents": ["status: left" if o == "status: active" else o for o in obs[D]]}]
    + [{"entityName": p, "contents": [f"{D} → {n} (lead handover)"]} for p, n in new.items()],
)
return {"new_leads": new, "people_to_notify": len({n for team in teams.values() for n in team})}
