# Clean a contact list and merge records that share an email or a phone.
state = [79]
def rand(n):
    state[0] = state[0] * 48271 % 2147483647
    return state[0] % n
firsts = ["ana", "bo", "carla", "dev", "eli", "fatima", "gus", "hana"]
lasts = ["smith", "okafor", "lindqvist", "tanaka", "rossi", "novak", "diaz"]
records = []
for i in range(7000):
    n = rand(5000)
    first, last = firsts[n % 8], lasts[n % 7]
    digits = str(2025550000 + n * 13)
    records.append({
        "name": [f"  {first}  {last}", f"{last.upper()}, {first}", f"Dr. {first} {last} "][rand(3)],
        "email": [f"{first}.{last}{n}@example.com", f" {first.upper()}.{last}{n}+news@Example.com", None][rand(3)],
        "phone": [f"({digits[:3]}) {digits[3:6]}-{digits[6:]}", "+1 " + digits, "n/a"][rand(3)],
    })
def clean(record):
    name = record["name"].strip()
    if "," in name:
        last, first = name.split(",", 1)
        name = first + " " + last
    name = " ".join(word.capitalize() for word in name.split() if not word.endswith("."))
    email = (record["email"] or "").strip().lower()
    if email:
        local, _, domain = email.partition("@")
        email = local.split("+")[0] + "@" + domain
    phone = "".join(ch for ch in record["phone"] if ch.isdigit())[-10:]
    return {"name": name, "email": email, "phone": phone}
contacts = [clean(record) for record in records]
parent = list(range(len(contacts)))
def root(i):
    while parent[i] != i:
        i = parent[i]
    return i
seen = {}
for i, contact in enumerate(contacts):
    for field in ("email", "phone"):
        if contact[field]:
            other = seen.setdefault((field, contact[field]), i)
            parent[root(i)] = root(other)
people = {}
for i, contact in enumerate(contacts):
    people.setdefault(root(i), {}).update({key: value for key, value in contact.items() if value})
complete = [p for p in people.values() if all(key in p for key in ("name", "email", "phone"))]
print(len(people), len(complete), len({p["name"] for p in complete}), sum(int(p["phone"]) for p in complete) % 1000003)
