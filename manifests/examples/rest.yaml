# lackpy --manifest manifests/examples/rest.yaml test  # Replays recordings/rest.json.
# To call it for real, serve this folder's parent: python -m http.server -d manifests 8000
version: 1
tools:
  - name: most_wanted
    provider: rest
    description: The titles of the three open issues with the most votes
    returns: list[str]
    grade_w: 1
    provider_config:
      url: ${SAMPLE_URL:-http://127.0.0.1:8000}/tracker/issues.json
      auth: {type: bearer, token: "${SAMPLE_TOKEN}"}
      select: reverse(sort_by([?state == 'open'], &votes))[:3].title
    tests:
      - contains: Import RAW files
