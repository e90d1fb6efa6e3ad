# yaml-language-server: $schema=lackpy.schema.json
version: 1
tools:
  - name: count_lines
    provider: program
    description: Count the lines of a text file
    args:
      - {name: path, description: File path, default: lackpy.yaml}
    returns: int
    provider_config:
      kit: [read_file]
      code: len(read_file(path).splitlines())
    tests:
      - {args: {path: no-such-file}, error: No such file}

  - name: github_repository
    provider: rest
    description: Get the description and stars of a public GitHub repository
    args:
      - {name: owner, description: A user or an organisation}
      - {name: repo, description: The repository's name}
    returns: dict
    grade_w: 1  # It only reads, so `delegate` may call it without asking.
    provider_config:
      url: https://api.github.com/repos/{owner}/{repo}
      headers: {Authorization: "Bearer ${GITHUB_TOKEN:-}"}
      select: "{description: description, stars: stargazers_count}"

kits:
  starter: [count_lines, find_files]
