const issues = Array.from({ length: 50000 }, (_, i) => ({ id: i, votes: (i * 7919) % 1009, title: "issue " + ((i * 31337) % 65521) }));
const byVotes = [...issues].sort((a, b) => b.votes - a.votes || (a.title < b.title ? -1 : 1));
const titles = issues.map((issue) => issue.title).sort();
const numbers = issues.map((issue) => (issue.id * 48271) % 65537).sort((a, b) => a - b);
console.log(`${byVotes[0].id} ${titles[titles.length >> 1]} ${numbers[numbers.length >> 1]}`);
