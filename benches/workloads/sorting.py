issues = [{"id": i, "votes": i * 7919 % 1009, "title": "issue " + str(i * 31337 % 65521)} for i in range(50000)]
by_votes = sorted(issues, key=lambda issue: (-issue["votes"], issue["title"]))
titles = sorted(issue["title"] for issue in issues)
numbers = sorted(issue["id"] * 48271 % 65537 for issue in issues)
print(by_votes[0]["id"], titles[len(titles) // 2], numbers[len(numbers) // 2])
