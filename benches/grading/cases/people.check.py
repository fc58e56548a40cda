"""Applies the writes to the graph, as a set of facts, and looks at what has changed."""

DANA = "Dana Reyes"
LEADS = {"Atlas": "Bea Lindqvist", "Borealis": "Farah Osei"}


def of_entity(entity):
    notes = {("note", entity["name"], text) for text in entity["observations"]}
    return notes | {("entity", entity["name"], entity["entityType"])}


def of_relation(relation):
    return {("relation", relation["from"], relation["to"], relation["relationType"])}


before = set().union(*(of_entity(row) if "name" in row else of_relation(row) for row in mcp.input["input"]))
facts = set(before)
for call in mcp.input["calls"]:
    for item in next(iter(call["arguments"].values())) if call["write"] and call["ok"] else []:
        match call["tool"].removeprefix("memory."):
            case "create_entities" if not any(fact[:2] == ("entity", item["name"]) for fact in facts):
                facts |= of_entity(item)
            case "delete_entities":
                facts = {fact for fact in facts if item not in fact[1 : 3 if fact[0] == "relation" else 2]}
            case "create_relations":
                facts |= of_relation(item)
            case "delete_relations":
                facts -= of_relation(item)
            case "add_observations":
                facts |= {("note", item["entityName"], text) for text in item["contents"]}
            case "delete_observations":
                facts -= {("note", item["entityName"], text) for text in item["observations"]}

removed, added = before - facts, facts - before
assert removed == {("note", DANA, "status: active")} | {("relation", DANA, name, "leads") for name in LEADS}, removed
for project, lead in LEADS.items():
    (note,) = (fact for fact in added if fact[:2] == ("note", project))
    assert DANA in note[2] and lead in note[2], note
    added.remove(note)
assert added == {("note", DANA, "status: left")} | {("relation", LEADS[name], name, "leads") for name in LEADS}, added
return True
