# Requests with no kit, among all of Gitea's operations, on the data that tests/gitea.py seeds.
"*":
  how many open issues does platform/api have?: "63"
  title of issue 12 in platform/api: issueGetIssue("platform", "api", 12)["title"]
  names of the branches of platform/api: '["main", "fix-login", "add-export"]'
  which repos does the platform org have? just the names: '["api", "web", "docs"]'
  what version is the server running?: getVersion()
  titles of the open PRs in platform/api: '["Fix the login timeout", "Add an export to CSV"]'
  numbers of the open urgent issues in platform/api: "[7, 14, 21, 28, 35, 42, 49, 56, 63]"
  how many comments are on ticket 3 of platform/api?: "2"
  who opened issue 5 in platform/web?: '"chloe"'
  tag of the latest release of platform/api: '"v0.9.0"'
  logins of the members of the platform organization: '["maintainer", "ana", "ben", "chloe"]'
  how many open issues in platform/api have nobody assigned?: "16"
  count the closed issues in platform/web: "2"
  names of the labels in platform/web: '["bug", "feature", "docs", "urgent", "stale"]'
  close issue 4 in platform/web: issueEditIssue("platform", "web", 4, state="closed")
  comment "Fixed in v1.1" on issue 9 of platform/api: issueCreateComment("platform", "api", 9, body="Fixed in v1.1")
  close all the open stale issues in platform/api: '[issueEditIssue("platform", "api", n, state="closed") for n in (11, 22, 33, 44, 55)]'
  delete the fix-login branch from platform/api: repoDeleteBranch("platform", "api", "fix-login")
  what is the weather in Lisbon?: null
  order a pizza for the platform team: null
