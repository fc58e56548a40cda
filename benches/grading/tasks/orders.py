"""Create the starting data of the `orders` task in FOLDER/orders.db."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

SQL: str = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, tier TEXT);
CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL, stock INTEGER NOT NULL);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers,
  status TEXT NOT NULL, placed_at TEXT NOT NULL);
CREATE TABLE order_items (
  id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, sku TEXT NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL, unit_price_cents INTEGER NOT NULL);
CREATE TABLE payments (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, state TEXT NOT NULL);
CREATE TABLE order_events (
  id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders, kind TEXT NOT NULL, note TEXT);

INSERT INTO customers VALUES
  (1, 'Ada Brandt', 'standard'), (2, 'Corner Shop Ltd', 'wholesale'), (3, 'Ivo Petrov', NULL),
  (4, 'Mei Tanaka', 'gold');
INSERT INTO products VALUES
  ('CAP', 'Cap', 1500, 12), ('MUG', 'Mug', 1000, 20), ('PEN', 'Pen', 250, 100), ('TEE', 'T-shirt', 2200, 5);
INSERT INTO orders VALUES
  (101, 1, 'shipped', '2025-01-08 09:12:00'),
  (102, 1, 'pending', '2025-01-20 14:03:00'),
  (103, 4, 'pending', '2025-02-02 10:45:00'),
  (104, 2, 'pending', '2025-02-05 08:00:00'),
  (105, 3, 'pending', '2025-02-11 19:30:00'),
  (106, 4, 'cancelled', '2025-02-12 11:11:00'),
  (107, 1, 'pending', '2025-02-20 16:20:00'),
  (108, 4, 'pending', '2025-02-28 23:50:00'),
  (109, 3, 'pending', '2025-03-01 00:00:00'),
  (110, 1, 'pending', '2025-03-09 12:00:00');
INSERT INTO order_items (order_id, sku, quantity, unit_price_cents) VALUES
  (101, 'CAP', 1, 1500), (102, 'MUG', 2, 900), (102, 'TEE', 1, 2200), (102, 'MUG', 1, 1000), (103, 'PEN', 10, 250),
  (104, 'MUG', 40, 700), (105, 'TEE', 2, 1980), (106, 'CAP', 3, 1500), (107, 'TEE', 1, 2200), (108, 'MUG', 4, 1000),
  (109, 'PEN', 2, 250), (110, 'CAP', 1, 1500);
INSERT INTO payments (order_id, state) VALUES
  (101, 'captured'), (103, 'captured'), (105, 'failed'), (105, 'failed'), (107, 'failed'), (107, 'captured');
INSERT INTO order_events (order_id, kind, note) VALUES
  (101, 'shipped', 'Left the warehouse'), (102, 'reminder', 'Payment reminder sent'),
  (106, 'cancelled', 'Customer asked');
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "orders.db"
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SQL)
        db.commit()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
