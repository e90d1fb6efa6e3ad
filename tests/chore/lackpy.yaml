sources:
  - name: forge
    provider: openapi
    trust_hints: true
    include: [issueCreateIssue]
    rename: {issueCreateIssue: create_issue}
    provider_config:
      document: ${GITEA_URL}/swagger.v1.json
      auth: {type: bearer, token: "${GITEA_TOKEN}"}
tools:
  - name: untracked_incidents
    provider: sql
    provider_config:
      url: ${DATABASE_URL}
      query: SELECT id, title FROM incidents WHERE issue IS NULL ORDER BY id
    description: The incidents that have no issue yet
    grade_w: 1
  - name: link_incident
    provider: sql
    provider_config:
      url: ${DATABASE_URL}
      query: UPDATE incidents SET issue = :issue WHERE id = :id
    description: Note an incident's issue
    args: [{name: id, type: int}, {name: issue, type: int}]
    grade_w: 3
  - name: track_incidents
    provider: program
    provider_config:
      file: track_incidents.py
      kit: [untracked_incidents, create_issue, link_incident]
    description: Open an issue for each incident that has none
    args: [{name: repo}]
    tests:
      - args: {repo: api}
        stubs:
          untracked_incidents: [{id: 7, title: Disk is full}]
          create_issue: {number: 42}
        changes:
          - {tool: create_issue, args: {owner: platform, repo: api, title: Disk is full}}
          - {tool: link_incident, args: {id: 7, issue: 42}}
