openapi: 3.0.3
info: {title: Library, version: "1"}
servers: [{url: "https://library.example.com/v1"}]
paths:
  /books:
    get:
      operationId: listBooks
      summary: List the books
      parameters:
        - {name: shelf, in: query, schema: {type: string, enum: [new, old]}}
      responses:
        "200":
          description: The books
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Book"}}
    post:
      operationId: addBook
      summary: Add a book
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [title]
              properties: {title: {type: string}, pages: {type: integer, minimum: 1}}
      responses:
        "201":
          description: The book
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Book"}
  /books/{id}:
    get:
      operationId: getBook
      summary: Get one book
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The book
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Book"}
components:
  schemas:
    Book:
      type: object
      required: [id, title]
      properties: {id: {type: integer}, title: {type: string}, pages: {type: integer}}
