# lackpy --manifest manifests/examples/program.yaml delegate "biggest of manifests/*.yaml"
version: 1
tools:
  - name: biggest_file
    provider: program
    description: The path of the longest file that matches a pattern
    args:
      - {name: pattern}
    returns: str | None
    provider_config:
      intent: biggest of {pattern}
      kit: [find_files, read_file]
      code: |
        sizes = {path: len(read_file(path)) for path in find_files(pattern)}
        max(sizes, key=sizes.get, default=None)
    tests:
      - {args: {pattern: "*.none"}, equals: null}
