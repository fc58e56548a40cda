// Report drift between wanted and live service configurations.
let seed = 23;
const rand = (n) => (seed = (seed * 48271) % 2147483647) % n;
const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
function merge(base, over) {
  const out = { ...base };
  for (const [key, value] of Object.entries(over)) out[key] = isObject(value) && isObject(out[key]) ? merge(out[key], value) : value;
  return out;
}
function flatten(value, path = "", out = {}) {
  if (Array.isArray(value)) value.forEach((item, i) => flatten(item, `${path}[${i}]`, out));
  else if (isObject(value)) for (const key of Object.keys(value)) flatten(value[key], path ? `${path}.${key}` : key, out);
  else out[path] = value;
  return out;
}
const defaults = {
  replicas: 2, image: { registry: "internal", tag: "1.0" },
  resources: { limits: { cpu: 500, memory: 512 }, requests: { cpu: 100, memory: 128 } },
  ports: [{ name: "http", port: 80 }], env: { LOG: "info", REGION: "eu" },
};
const override = () => ({
  replicas: 2 + rand(2), image: { tag: `1.${rand(3)}` },
  resources: rand(3) ? {} : { limits: { memory: 256 * (1 + rand(4)) } },
  env: { [`FLAG_${rand(5)}`]: true },
  ...(rand(4) ? {} : { ports: [{ name: "http", port: 8080 }, { name: "metrics", port: 9090 }] }),
});
const changes = [];
for (let i = 0; i < 2500; i++) {
  const want = flatten(merge(defaults, override())), live = flatten(merge(defaults, override()));
  for (const path of new Set([...Object.keys(want), ...Object.keys(live)])) {
    if (want[path] !== live[path]) changes.push({ service: `svc-${i}`, path, kind: !(path in live) ? "missing" : !(path in want) ? "extra" : "changed" });
  }
}
const lines = changes.map(({ service, path, kind }) => `| ${service.padEnd(9)} | ${kind} | ${path} |`);
console.log(changes.length, changes.filter((c) => c.kind === "changed").length, new Set(changes.map((c) => c.service)).size, lines.join("\n").length);
