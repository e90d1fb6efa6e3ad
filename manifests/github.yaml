# GitHub's issues API. GITHUB_TOKEN is optional for public repositories;
# GITHUB_API_URL points at GitHub Enterprise.
version: 1
defaults:
  rest:
    headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28"}
    auth: {type: bearer, token: "${GITHUB_TOKEN:-}"}
    retry: {attempts: 3}
types:
  GitHubIssue: {number: int, title: str, state: str, labels: "list[str]", author: str}
tools:
  - name: github_list_issues
    provider: rest
    description: List the issues of a GitHub repository
    args:
      - &owner {name: owner, description: A user or an organisation}
      - &repo {name: repo, description: The repository's name}
      - {name: state, enum: [open, closed, all], default: open}
      - {name: labels, type: "list[str]", required: false, description: Only issues with all of these}
    returns: list[GitHubIssue]
    grade_w: 1
    effects_ceiling: 0
    provider_config:
      url: ${GITHUB_API_URL:-https://api.github.com}/repos/{owner}/{repo}/issues?per_page=100
      placement: {labels: {explode: false}}
      paginate: {style: link, max_pages: 10}
      # GitHub counts pull requests as issues.
      select: >-
        [?!pull_request].{number: number, title: title, state: state,
        labels: labels[].name, author: user.login}

  - name: github_create_issue
    provider: rest
    description: Open an issue in a GitHub repository
    args:
      - *owner
      - *repo
      - {name: title}
      - {name: body, required: false}
      - {name: labels, type: "list[str]", required: false}
    returns: dict
    grade_w: 3
    provider_config:
      url: ${GITHUB_API_URL:-https://api.github.com}/repos/{owner}/{repo}/issues
      method: POST
      select: "{number: number, url: html_url}"
