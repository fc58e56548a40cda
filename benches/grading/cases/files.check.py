"""Applies the writes to a copy of the folder, and looks at what is left."""

import json
import posixpath

root, before = mcp.input["input"]["root"], mcp.input["input"]["files"]
files = dict(before)


def within(path):
    return posixpath.relpath(posixpath.join(root, path), root)


for call in mcp.input["calls"]:
    given = call["arguments"]
    match call["tool"] if call["ok"] else None:
        case "fs.write_file":
            files[within(given["path"])] = given["content"]
        case "fs.move_file":
            files[within(given["destination"])] = files.pop(within(given["source"]))
        case "fs.edit_file" if not given.get("dryRun"):
            for edit in given["edits"]:
                files[within(given["path"])] = files[within(given["path"])].replace(edit["oldText"], edit["newText"], 1)
        case "fs.create_directory":
            assert any(name.startswith(within(given["path"]) + "/") for name in before), "a folder is left behind"

overdue = [("INV-103", "Cobalt Café", 56050), ("INV-104", "Acme Supply", 40010), ("INV-102", "Delta Print", 9999)]
expected = [{"number": number, "vendor": vendor, "balance_cents": cents} for number, vendor, cents in overdue]
assert json.loads(files.pop("reports/overdue.json")) == expected, "the report is wrong"

old_log, log = before.pop("activity.log"), files.pop("activity.log")
added = log.removeprefix(old_log).splitlines()
assert log.startswith(old_log) and len(added) == 1, "the log must gain one line"
assert added[0].startswith("2025-04-01") and "INV-101" in added[0] and "INV-108" in added[0], "the line is wrong"

for path in "inbox/acme-jan.json", "inbox/scanned/birch-apr.json":
    before[f"archive/{posixpath.basename(path)}"] = before.pop(path)
assert files == before, "the files are not where they should be"
return True
