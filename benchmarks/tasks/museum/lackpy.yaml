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
  taught: [collection, "saved_*"]
glossary:
  in storage: an artwork whose room is null
  masterpiece: an artwork with a value over 8000
  modern: made in 1990 or later
  seascape: an artwork with the theme sea
  premium: 2 percent of the value
  at risk: an artwork that had an inspection with the condition poor
  PV: the sum of the value of the paintings
tools:
  - name: saved_hung_paintings
    provider: program
    description: how many paintings are on display?
    provider_config:
      kit: [collection]
      code: |
        # SELECT count(*) FROM artworks WHERE medium = 'painting' AND room IS NOT NULL
        len([a for a in list_artworks("painting") if a["room"]])
  - name: saved_room_value
    provider: program
    description: total value of the artworks in the {room} room
    args: [{name: room}]
    provider_config:
      kit: [collection]
      intent: total value of the artworks in the {room} room
      code: |
        # SELECT sum(value) FROM artworks WHERE room = :room
        sum(a["value"] for a in list_artworks() if a["room"] == room)
  - name: saved_older_than
    provider: program
    description: titles of the artworks made before {year}
    args: [{name: year, type: int}]
    provider_config:
      kit: [collection]
      intent: titles of the artworks made before {year}
      code: |
        # SELECT title FROM artworks WHERE year < :year
        [a["title"] for a in list_artworks() if a["year"] < year]
  - name: saved_busiest_inspector
    provider: program
    description: which inspector has spent the most time inspecting?
    provider_config:
      kit: [collection]
      code: |
        # SELECT inspector FROM inspections GROUP BY inspector ORDER BY sum(minutes) DESC LIMIT 1
        done = [i for a in list_artworks() for i in list_inspections(a["id"])]
        max({i["inspector"] for i in done}, key=lambda n: sum(i["minutes"] for i in done if i["inspector"] == n))
  - name: saved_cheap_sea_photos
    provider: program
    description: ids of the cheap photos of the sea
    provider_config:
      kit: [collection]
      code: |
        # SELECT id FROM artworks WHERE medium = 'photo' AND has(themes, 'sea') AND value < 1000
        [a["id"] for a in list_artworks("photo", "sea") if a["value"] < 1000]
