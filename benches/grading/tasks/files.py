"""Create the starting data of the `files` task in FOLDER/files."""

import json
import sys
from pathlib import Path

INVOICES: list[tuple[str, str, str, str, int]] = [
    ("archive/acme-dec.json", "INV-095", "Acme Supply", "2025-01-15", 64000),
    ("inbox/acme-jan.json", "INV-101", "Acme Supply", "2025-02-15", 120000),
    ("inbox/acme-feb.json", "INV-104", "Acme Supply", "2025-03-15", 80000),
    ("inbox/acme-feb.json.bak", "INV-104", "Acme Supply", "2025-03-15", 85000),
    ("inbox/birch-mar.json", "INV-107", "Birch & Sons", "2025-04-01", 45000),
    ("inbox/cobalt-feb.json", "INV-103", "Cobalt Café", "2025-03-01", 56050),
    ("inbox/elm-mar.json", "INV-106", "Elm Freight", "2025-04-10", 72500),
    ("inbox/scanned/birch-apr.json", "INV-108", "Birch & Sons", "2025-04-20", 30000),
    ("inbox/scanned/delta-jan.json", "INV-102", "Delta Print", "2025-02-28", 9999),
]

TEXTS: dict[str, str] = {
    "inbox/README.txt": "Put new invoices here. The scanner files its own under scanned/.\n",
    "payments.csv": (
        "date,invoice,amount,status\n"
        "2025-01-10,INV-095,640.00,cleared\n"
        "2025-02-03,INV-101,700.00,cleared\n"
        "2025-02-14,INV-101,500.00,cleared\n"
        "2025-02-27,INV-103,560.50,bounced\n"
        "2025-03-05,INV-104,299.90,cleared\n"
        "2025-03-12,INV-104,100.00,cleared\n"
        "2025-03-20,INV-106,200.00,cleared\n"
        "2025-03-28,INV-108,300.00,cleared\n"
    ),
    "reports/vendors.txt": "Acme Supply\nBirch & Sons\nCobalt Café\nDelta Print\nElm Freight\n",
    "activity.log": "2025-02-01 archived INV-095\n2025-03-01 nothing to archive\n",
}


def main(folder: Path) -> None:
    texts = dict(TEXTS)
    for name, number, vendor, due, cents in INVOICES:
        invoice = {"number": number, "vendor": vendor, "due": due, "amount_cents": cents}
        texts[name] = json.dumps(invoice, indent=2, ensure_ascii=False) + "\n"
    for name, text in texts.items():
        path = folder / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
