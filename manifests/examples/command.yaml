# lackpy --manifest manifests/examples/command.yaml call grep --pattern tracker --paths README.md
version: 1
tools:
  - name: grep
    provider: command
    description: Find the lines of some files that hold a text
    args:
      - {name: pattern}
      - {name: paths, type: "list[str]"}
      - {name: ignore_case, type: bool, default: false}
    returns: list[str]
    grade_w: 1
    provider_config:
      argv: [grep, -F, [-i, "{ignore_case}"], --, "{pattern}", "{paths}"]
      ok_codes: [0, 1]  # 1 means that nothing matched.
      parse: lines
    tests:
      - {args: {pattern: --help, paths: [/dev/null]}, equals: []}
