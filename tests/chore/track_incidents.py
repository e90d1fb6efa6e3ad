# ruff: noqa: F821
for incident in untracked_incidents():
    issue = create_issue(owner="platform", repo=repo, title=incident["title"])
    link_incident(id=incident["id"], issue=issue["number"])
