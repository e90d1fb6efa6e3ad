openapi: 3.1.0
info: {title: Zoo, version: "1"}
paths:
  /animals:
    post:
      operationId: add_animal
      summary: Add an animal
      parameters: [{name: floor, in: query, schema: {type: integer, minimum: -2}}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Animal"}
      responses: {"200": {description: The animal}}
components:
  schemas:
    Animal:
      type: object
      discriminator: {propertyName: kind}
      properties:
        kind: {type: string}
        weight: {type: number, exclusiveMinimum: 0, maximum: 900.0}
        meals: {type: array, items: {type: integer, minimum: 1, multipleOf: 5}}
        friend: {$ref: "#/components/schemas/Animal"}
    Cat:
      allOf: [{$ref: "#/components/schemas/Animal"}, {properties: {lives: {type: integer}}}]
