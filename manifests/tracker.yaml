# A small issue tracker that works offline: Python functions over tracker/issues.json.
version: 1
defaults:
  python: {module: tracker.store}
types:
  Issue: {number: int, title: str, state: str, labels: "list[str]", team: "str | None", votes: int}
tools:
  - name: search_issues
    provider: python
    provider_config: {function: search_issues}
    description: Search the titles and labels of issues for a word
    args:
      - {name: query, description: Text to look for}
    returns: list[Issue]
    grade_w: 1
    effects_ceiling: 0
    tests:
      - {name: finds a word in a title, args: {query: CRASH}, contains: {number: 1}}
      - {name: finds nothing, args: {query: zeppelin}, equals: []}

  - name: list_issues
    provider: python
    provider_config: {function: list_issues}
    description: List issues, optionally by state and label
    args:
      - {name: state, enum: [open, closed, all], default: all, description: Issue state}
      - {name: label, required: false, description: Only issues with this label}
    returns: list[Issue]
    grade_w: 1
    effects_ceiling: 0
    tests:
      - {args: {state: closed, label: docs}, contains: {number: 6, state: closed}}
      - {name: refuses an unknown state, args: {state: stale}, error: cannot be}

  - name: get_issue
    provider: python
    provider_config: {function: get_issue}
    description: Get one issue
    args:
      - {name: number, type: int, description: Issue number}
    returns: Issue
    grade_w: 1
    effects_ceiling: 0
    tests:
      - {args: {number: 404}, error: there is no issue 404}

  - name: close_issue
    provider: python
    provider_config: {function: close_issue}
    description: Close an issue
    args:
      - {name: number, type: int, description: Issue number}
    returns: bool
    grade_w: 3

kits:
  tracker: [search_issues, list_issues, get_issue]
  triage: [tracker, close_issue]
