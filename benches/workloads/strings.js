const words = "the quick brown fox jumps over a lazy dog".split(" ");
const parts = [];
for (let i = 0; i < 50000; i++) {
  let title = "";
  for (let j = 0; j < 4; j++) title += words[(i + j * j) % 9] + " ";
  const slug = title.trim().replaceAll(" ", "-");
  parts.push(`| ${String(i).padStart(6)} | ${title.toUpperCase().padEnd(24)} | [${slug.slice(0, 12)}](/issues/${slug}) |`);
}
const table = parts.join("\n");
console.log(`${table.length} ${table.split("fox").length - 1} ${parts.at(-1)}`);
