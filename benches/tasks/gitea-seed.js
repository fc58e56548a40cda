await servers.gitea.createCurrentUserRepo({ body: { name: "shop" } });
for (let n = 1; n <= mcp.input; n++) {
  const title = n % 3 ? `Improve page ${n}` : `Duplicate of page ${n - 1}`;
  await servers.gitea.issueCreateIssue({ owner: "owner", repo: "shop", body: { title } });
}
