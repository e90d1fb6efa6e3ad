version: 1
sources:
  - name: school
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      "*_book": {grade_w: 3, effects_ceiling: 3}
kits:
  library: [browse_books, search_titles, book_info, reviews_of, pupil_record]
  counter: [library, "*_book"]
