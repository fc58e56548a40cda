import asyncio
import json
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

from servers.fs import edit_file, move_file, read_text_file, search_files, write_file

TODAY = date(2025, 4, 1)


@dataclass
class Invoice:
    path: PurePosixPath
    number: str
    vendor: str
    due: date
    balance: int


async def load(path: str) -> Invoice:
    raw = json.loads(await read_text_file(path=path))
    return Invoice(PurePosixPath(path), raw["number"], raw["vendor"], date.fromisoformat(raw["due"]), raw["amount_cents"])


async def main() -> dict:
    listing, ledger, log = await asyncio.gather(
        search_files(path="./inbox", pattern="**/*.json"),
        read_text_file(path="./payments.csv"),
        read_text_file(path="./activity.log"),
    )
    invoices = sorted(await asyncio.gather(*map(load, listing.splitlines())), key=lambda i: i.number)
    rows = [line.split(",") for line in ledger.splitlines()[1:]]
    for i in invoices:
        i.balance -= sum(int(r[2].replace(".", "")) for r in rows if r[1] == i.number and r[3] == "cleared")

    settled = [i for i in invoices if i.balance <= 0]
    overdue = sorted((i for i in invoices if i.balance > 0 and i.due < TODAY), key=lambda i: -i.balance)
    total = sum(i.balance for i in overdue)

    await asyncio.gather(*(move_file(source=str(i.path), destination=f"./archive/{i.path.name}") for i in settled))
    body = ",\n".join("  " + json.dumps({"vendor": i.vendor, "number": i.number, "balance_cents": i.balance}) for i in overdue)
    await write_file(path="./reports/overdue.json", content=f"[\n{body}\n]\n")

    names = ", ".join(f"{i.number} ({i.vendor})" for i in settled)
    edits = [{"oldText": log, "newText": f"{log}{TODAY} – archived {names}; {total / 100:.2f} USD overdue\n"}]
    print(await edit_file(path="./activity.log", edits=edits, dryRun=True))
    await edit_file(path="./activity.log", edits=edits)
    return {"overdue_count": len(overdue), "overdue_cents": total, "archived": [i.number for i in settled]}


return await main()
