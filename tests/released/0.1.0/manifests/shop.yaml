version: 1
defaults:
  rest:
    auth: {type: bearer, token: "${SHOP_TOKEN}"}
types:
  Order: {id: int, item: str, total: float, note: "str | None"}
tools:
  - name: list_orders
    provider: rest
    description: List every order
    args: [{name: state, enum: [open, paid], default: open}]
    returns: list[Order]
    grade_w: 1
    provider_config:
      url: ${SHOP_URL}/orders
      paginate: {style: link}
    tests:
      - {name: reads both pages, contains: [{id: 1}, {id: 3}]}
  - name: get_order
    provider: rest
    description: Get one order
    args: [{name: id, type: int, schema: {minimum: 1}}]
    returns: Order
    grade_w: 1
    provider_config: {url: "${SHOP_URL}/orders/{id}"}
    tests:
      - {args: {id: 2}, equals: {id: 2, item: thé vert, total: 4.5, note: null}}
      - {args: {id: 9}, error: "404"}
      - {args: {id: 0}, error: must be at least 1}
  - name: add_order
    provider: rest
    description: Place an order
    args: [{name: item}, {name: count, type: int, default: 1}]
    returns: Order
    grade_w: 3
    provider_config: {url: "${SHOP_URL}/orders", method: POST}
    tests:
      - {args: {item: rye bread}, contains: {id: 4}}
  - name: order_total
    provider: program
    description: Add up the open orders
    returns: float
    provider_config:
      kit: [list_orders]
      code: sum(order["total"] for order in list_orders())
    tests:
      - {equals: 17.5}
  - name: greet
    provider: command
    description: Greet someone
    args: [{name: name}]
    grade_w: 0
    provider_config: {argv: [printf, "Hello, %s", "{name}"]}
    tests:
      - {args: {name: you}, equals: "Hello, you"}
  - name: empty_the_till
    provider: command
    description: Start a new day
    grade_w: 3
    provider_config: {argv: ["true"]}
    tests:
      - {name: is not run unasked}
sources:
  - name: library
    provider: openapi
    provider_config: {document: ../library.yaml}
    prefix: library
    trust_hints: true
    rename: {listBooks: books}
    overrides:
      addBook: {grade_w: 2, description: Put a book on a shelf}
  - name: shelves
    provider: python
    provider_config: {module: shelves}
    overrides:
      "*": {grade_w: 0}
kits:
  reading: [list_orders, order=get_order, "library_*"]
