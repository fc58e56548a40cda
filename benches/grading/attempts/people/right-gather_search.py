import asyncio


async def main():
    kg = servers["memory"]
    name = "Dana Reyes"
    hits, own = await asyncio.gather(kg.search_nodes({"query": "status: active"}), kg.open_nodes({"names": [name]}))
    active = {e["name"]: e for e in hits["entities"] if "status: active" in e["observations"]}
    projects = [r["to"] for r in own["relations"] if r["from"] == name and r["relationType"] == "leads" and r["to"] in active]

    async def candidates(project):
        around = await kg.open_nodes({"names": [project]})
        return [r["from"] for r in around["relations"] if r["relationType"] == "works_on" and r["from"] in active and r["from"] != name]

    teams = await asyncio.gather(*[candidates(p) for p in projects])
    leaders = [r["from"] for r in hits["relations"] if r["relationType"] == "leads" and r["to"] in active]

    new_leads = {}
    for project, team in zip(projects, teams):
        team.sort(key=lambda p: next(o for o in active[p]["observations"] if o.startswith("joined:")))
        team.sort(key=leaders.count)
        new_leads[project] = team[0]
        print(f"{project}: {team}")

    # One write at a time: the server rewrites its whole file for each.
    for project, lead in new_leads.items():
        note = "Handover complete. {} has left; {} now leads this project.".format(name, lead)
        await kg.add_observations({"observations": [{"entityName": project, "contents": [note]}]})
        await kg.create_relations({"relations": [{"from": lead, "to": project, "relationType": "leads"}]})
        await kg.delete_relations({"relations": [{"from": name, "to": project, "relationType": "leads"}]})
    await kg.add_observations({"observations": [{"entityName": name, "contents": ["status: left"]}]})
    await kg.delete_observations({"deletions": [{"entityName": name, "observations": ["status: active"]}]})
    return {"new_leads": new_leads, "people_to_notify": len(set(sum(teams, [])))}


result = await main()
return result
