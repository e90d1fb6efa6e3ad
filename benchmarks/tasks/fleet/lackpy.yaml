version: 1
sources:
  - name: fleet
    provider: python
    provider_config: {module: tools}
    overrides:
      "list_*": {grade_w: 1, effects_ceiling: 0}
      "get_*": {grade_w: 1, effects_ceiling: 0}
kits:
  fleet: ["list_*", "get_*", restart_host, acknowledge_alert]
