sources:
  - name: forge
    provider: openapi
    trust_hints: true
    provider_config:
      document: ${GITEA_URL}/swagger.v1.json
      auth: {type: bearer, token: "${GITEA_TOKEN}"}
      paginate: {style: link}
