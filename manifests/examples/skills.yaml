# lackpy --manifest manifests/examples/skills.yaml call commit_message
version: 1
sources:
  - name: skills
    provider: skills
    provider_config: {folder: skills}
