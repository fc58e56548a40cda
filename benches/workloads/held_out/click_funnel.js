// Split a click stream into sessions and build a funnel.
let seed = 37;
const rand = (n) => (seed = (seed * 48271) % 2147483647) % n;
const pages = ["/", "/search", "/item", "/item", "/cart", "/pay"], sources = ["mail", "ads", "direct", "social"];
const events = [];
let clock = 0;
for (let i = 0; i < 15000; i++) {
  clock += rand(4);
  events.push({ user: "u" + rand(600), at: clock, url: `${pages[rand(6)]}?src=${sources[rand(4)]}&q=${encodeURIComponent("item " + rand(90))}` });
}
const open = new Map(), sessions = [];
for (const { user, at, url } of events) {
  const [path, query] = url.split("?");
  const params = Object.fromEntries(query.split("&").map((pair) => pair.split("=").map(decodeURIComponent)));
  let session = open.get(user);
  if (!session || at - session.end > 1800) {
    session = { source: params.src, start: at, end: at, paths: [], terms: new Set() };
    open.set(user, session);
    sessions.push(session);
  }
  session.end = at;
  session.paths.push(path);
  if (path === "/search") session.terms.add(params.q);
}
const steps = ["/search", "/item", "/cart", "/pay"];
const depth = ({ paths }) => paths.reduce((n, path) => (path === steps[n] ? n + 1 : n), 0);
const funnel = sources.map((source) => {
  const mine = sessions.filter((s) => s.source === source);
  return ((100 * mine.filter((s) => depth(s) === steps.length).length) / mine.length).toFixed(1);
});
const lengths = sessions.map((s) => s.end - s.start).sort((a, b) => a - b);
console.log(sessions.length, funnel.join("/"), lengths[Math.floor(lengths.length * 0.95)], sessions.reduce((n, s) => n + s.terms.size, 0));
