"""Create the starting data of the `people` task in FOLDER/memory.jsonl."""

import json
import sys
from pathlib import Path

ENTITIES: list[tuple[str, str, list[str]]] = [
    ("Dana Reyes-Ortiz", "person", ["status: active", "joined: 2018-09-03", "role: designer"]),
    ("Dana Reyes", "person", ["role: engineering manager", "status: active", "joined: 2015-04-13"]),
    ("Amir Haddad", "person", ["status: active", "joined: 2017-01-09"]),
    ("Bea Lindqvist", "person", ["joined: 2019-06-17", "status: active", "Covered for Dana Reyes in 2023"]),
    ("Chen Wei", "person", ["status: on leave", "joined: 2016-02-01"]),
    ("Eli Novak", "person", ["status: active", "joined: 2022-03-07"]),
    ("Farah Osei", "person", ["role: engineer", "joined: 2021-11-22", "status: active"]),
    ("Gus Moreau", "person", ["status: inactive", "joined: 2015-08-24"]),
    ("Hana Sato", "person", ["status: active", "joined: 2014-05-05"]),
    ("Atlas", "project", ["status: active", "Billing platform"]),
    ("Borealis", "project", ["Mobile app", "status: active"]),
    ("Comet", "project", ["status: inactive", "Old intranet"]),
    ("Dune", "project", ["status: active", "Data warehouse"]),
    ("Echo", "project", ["status: active", "Design system"]),
    ("Fjord", "project", ["status: finished", "Office move"]),
    ("Platform Guild", "team", ["status: active", "Meets on Thursdays"]),
]

RELATIONS: dict[str, dict[str, list[str]]] = {
    "leads": {
        "Dana Reyes": ["Atlas", "Borealis", "Comet"],
        "Amir Haddad": ["Dune"],
        "Dana Reyes-Ortiz": ["Echo"],
        "Bea Lindqvist": ["Fjord"],
    },
    "works_on": {
        "Dana Reyes": ["Atlas", "Dune"],
        "Dana Reyes-Ortiz": ["Borealis", "Echo"],
        "Amir Haddad": ["Atlas", "Dune"],
        "Chen Wei": ["Atlas"],
        "Eli Novak": ["Atlas", "Borealis", "Comet"],
        "Bea Lindqvist": ["Atlas"],
        "Farah Osei": ["Borealis", "Echo"],
        "Gus Moreau": ["Borealis"],
        "Hana Sato": ["Dune"],
    },
    "reviews": {"Hana Sato": ["Borealis"]},
    "member_of": {"Dana Reyes": ["Platform Guild"], "Amir Haddad": ["Platform Guild"]},
}


def main(folder: Path) -> None:
    records: list[dict[str, object]] = [
        {"type": "entity", "name": name, "entityType": kind, "observations": notes} for name, kind, notes in ENTITIES
    ]
    for kind, sources in RELATIONS.items():
        for source, targets in sources.items():
            records += [{"type": "relation", "from": source, "to": target, "relationType": kind} for target in targets]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "memory.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
