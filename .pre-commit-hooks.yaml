- id: lackpy-validate
  name: validate lackpy manifests
  entry: lackpy validate
  language: python
  files: (^|/)(lackpy|manifests/.*)\.ya?ml$
  # Manifests refer to each other, so they are always checked together.
  pass_filenames: false
