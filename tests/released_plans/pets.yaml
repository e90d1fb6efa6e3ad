openapi: 3.0.0
info: {title: Pets, version: "1"}
paths:
  /pets/{id}:
    put:
      operationId: rename_pet
      summary: Rename a pet
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [name], properties: {name: {type: string}}}
      responses: {"200": {description: The pet}}
