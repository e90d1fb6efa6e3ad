# Credentials for all these tools go in one place, for example:
# defaults:
#   rest:
#     auth: {type: bearer, token: "${API_TOKEN}"}
version: 1
tools:
  - name: listBooks
    provider: rest
    description: List the books
    args:
      - name: shelf
        required: false
        enum:
          - new
          - old
    returns: list[Book]
    grade_w: 1
    effects_ceiling: 0
    provider_config:
      url: https://library.example.com/v1/books
      method: GET
      headers:
        Accept: application/json
  - name: addBook
    provider: rest
    description: Add a book
    args:
      - name: title
      - name: pages
        type: int
        required: false
        schema:
          minimum: 1
    returns: Book
    grade_w: 3
    effects_ceiling: 3
    provider_config:
      url: https://library.example.com/v1/books
      method: POST
      body: {}
      headers:
        Accept: application/json
  - name: getBook
    provider: rest
    description: Get one book
    args:
      - name: id
        type: int
    returns: Book
    grade_w: 1
    effects_ceiling: 0
    provider_config:
      url: https://library.example.com/v1/books/{id}
      method: GET
      headers:
        Accept: application/json
types:
  Book:
    id: int
    title: str
    pages: int
