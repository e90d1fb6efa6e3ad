version: 1
tools:
  - name: width_of
    provider: program
    description: width of {count} books
    args:
      - name: count
        type: int
    provider_config:
      kit:
        - shelf_width
      intent: width of {count} books
      code: |
        shelf_width(books=count)
