// Find likely duplicate support tickets by word overlap.
let seed = 41;
const rand = (n) => (seed = (seed * 48271) % 2147483647) % n;
const words = "login password reset invoice refund export upload timeout crash mobile email report slow missing error billing account sync calendar search".split(" ");
const stop = new Set(["the", "is", "on", "my", "re", "fwd", "please"]);
const tickets = Array.from({ length: 3000 }, (_, id) => {
  const body = Array.from({ length: 5 + rand(5) }, () => {
    const word = words[rand(words.length)];
    return [word, word.toUpperCase(), `<b>${word}</b>`, `the ${word},`, `my  ${word}!`][rand(5)];
  });
  return { id, product: `p${rand(60)}`, text: `${rand(3) ? "" : "Re: "}${body.join(" ")} &amp; please #${rand(9999)}` };
});
const tokens = (text) => text.replace(/<[^>]+>|&\w+;/g, " ").toLowerCase().split(/[^a-z]+/).filter((word) => word && !stop.has(word));
const groups = {};
for (const ticket of tickets) (groups[ticket.product] ??= []).push({ id: ticket.id, words: new Set(tokens(ticket.text)) });
const pairs = [];
for (const group of Object.values(groups)) {
  group.forEach((a, i) => {
    for (const b of group.slice(i + 1)) {
      const shared = [...a.words].filter((word) => b.words.has(word)).length;
      const score = shared / (a.words.size + b.words.size - shared);
      if (score >= 0.6) pairs.push({ a: a.id, b: b.id, score });
    }
  });
}
pairs.sort((x, y) => y.score - x.score || x.a - y.a || x.b - y.b);
console.log(pairs.length, new Set(pairs.flatMap(({ a, b }) => [a, b])).size, pairs[0].a, pairs.reduce((sum, p) => sum + p.score, 0).toFixed(3));
