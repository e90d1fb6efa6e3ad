# A waiting worker of the daemon makes a dry run of this tool (see preloaded.py). Nothing is sent.
version: 1
tools:
  - name: example
    provider: rest
    description: Stands for the tool that the next command will call
    args: [{name: text}]
    provider_config: {url: "http://example.invalid/search"}
