version: 1
sources:
  - name: museum
    provider: python
    provider_config: {module: tools}
    overrides:
      "*": {grade_w: 1, effects_ceiling: 0}
      move_artwork: {grade_w: 3, effects_ceiling: 3}
      add_remark: {grade_w: 3, effects_ceiling: 3}
      request_cleaning: {grade_w: 3, effects_ceiling: 3}
kits:
  collection: [list_artworks, search_artworks, get_artwork, list_inspections, get_artist]
  registrar: [collection, move_artwork, add_remark, request_cleaning]
