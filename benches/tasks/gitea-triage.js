const shop = { owner: "owner", repo: "shop" };
const issues = [];
for (let page = 1, more = true; more; page++) {
  const reply = await mcp.callRaw("gitea", "issueListIssues", { ...shop, page, limit: 5 });
  issues.push(...reply.structuredContent.result);
  more = reply.headers.link?.includes('rel="next"');
}
const closed = [];
for (const issue of issues.filter((issue) => issue.title.startsWith("Duplicate"))) {
  const { number } = issue;
  await servers.gitea.issueCreateComment({ ...shop, index: number, body: { body: "Closing a duplicate." } });
  await servers.gitea.issueEditIssue({ ...shop, index: number, body: { state: "closed" } });
  closed.push(number);
}
console.log(`closed ${closed.length} of ${issues.length}`);
