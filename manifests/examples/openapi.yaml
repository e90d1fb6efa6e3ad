# lackpy --manifest manifests/examples/openapi.yaml call weather_forecast --latitude 60 --longitude 10 --dry-run
version: 1
sources:
  - name: weather
    provider: openapi
    provider_config: {document: documents/open-meteo.yaml}
    rename: {getForecast: forecast}
    prefix: weather
    trust_hints: true
