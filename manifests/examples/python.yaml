# lackpy --manifest manifests/examples/python.yaml call units_to_celsius --fahrenheit 212
version: 1
sources:
  - name: units
    provider: python
    provider_config: {module: units}
    prefix: units
    overrides: {"*": {grade_w: 0}}
