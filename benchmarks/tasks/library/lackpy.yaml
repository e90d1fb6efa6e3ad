version: 1
sources:
  - name: library
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      renew_loan: {grade_w: 3, effects_ceiling: 3}
      return_loan: {grade_w: 3, effects_ceiling: 3}
      message_member: {grade_w: 3, effects_ceiling: 3}
kits:
  catalog: [list_books, search_books, get_book]
  lending: [list_loans, get_loan, get_book, get_member]
  counter: [list_loans, get_loan, renew_loan, return_loan, message_member]
  transit: [next_departures, trip_km]
