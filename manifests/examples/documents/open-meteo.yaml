openapi: 3.1.0
info: {title: A corner of the Open-Meteo API, version: "1"}
servers: [{url: "https://api.open-meteo.com/v1"}]
paths:
  /forecast:
    get:
      operationId: getForecast
      summary: Get the weather at a place
      parameters:
        - {name: latitude, in: query, required: true, schema: {type: number}}
        - {name: longitude, in: query, required: true, schema: {type: number}}
        - name: current
          in: query
          explode: false
          schema: {type: array, items: {enum: [temperature_2m, wind_speed_10m, precipitation]}}
      responses:
        "200":
          description: The forecast
          content:
            application/json:
              schema: {properties: {elevation: {type: number}, current: {type: object}}}
