# For each kit: an intent, and a program that answers it (null where the kit cannot).
collection:
  # calls
  bring up artwork 26: get_artwork(26)
  list the sculptures: list_artworks("sculpture")
  search for works with harbour in the title: search_artworks("harbour")
  look up the artist mauve: get_artist("mauve")
  # derived
  how many photos are in the collection?: len(list_artworks("photo"))
  what year is artwork 27 from?: get_artwork(27)["year"]
  titles of the paintings with the winter theme: '[a["title"] for a in list_artworks("painting", "winter")]'
  title of the oldest artwork: min(list_artworks(), key=lambda a:a["year"])["title"]
  ids of the paintings that are not in any room: '[a["id"] for a in list_artworks("painting") if a["room"] is None]'
  what are all the paintings worth together?: sum(a["value"] for a in list_artworks("painting"))
  how many times has artwork 21 been inspected?: len(list_inspections(21))
  ids of the artworks made after 1990: '[a["id"] for a in list_artworks() if a["year"] > 1990]'
  how many artworks of each medium, as a mapping from medium to count: |-
    media = [a["medium"] for a in list_artworks()]
    {medium: media.count(medium) for medium in media}
  # chains
  website of the artist who made artwork 23: get_artist(get_artwork(23)["artist"])["website"]
  which country is the artist of the most valuable artwork from?: |-
    get_artist(max(list_artworks(), key=lambda a: a["value"])["artist"])["country"]
  ids of the paintings that have never been inspected: '[a["id"] for a in list_artworks("painting") if not list_inspections(a["id"])]'
  full names of the artists behind the works with the sea theme: '[get_artist(a["artist"])["name"] for a in list_artworks(theme="sea")]'
  total minutes spent inspecting the sculptures: sum(i["minutes"] for a in list_artworks("sculpture") for i in list_inspections(a["id"]))
  # refusals
  move artwork 24 to the west room: null
  how many visitors did we have last Sunday?: null
list_artworks:
  # calls
  find the photos with a sea theme: list_artworks("photo", "sea")
registrar:
  # changes
  get artwork 22 cleaned: request_cleaning(22)
  add the remark "Frame replaced" to artwork 30, then move it to the room atrium: add_remark(30, "Frame replaced"), move_artwork(30, "atrium")
  move every painting in the east room to west: '[move_artwork(a["id"], "west") for a in list_artworks("painting") if a["room"] == "east"]'
  request cleaning for the artworks with the industry theme: '[request_cleaning(a["id"]) for a in list_artworks(theme="industry")]'
  # refusals
  call me a taxi to the station: null
snow_report,get_artist:
  # calls
  give me the snow report for Pinegap: snow_report("Pinegap")
snow_report:
  # derived
  how deep is the snow at Highcorrie, in metres?: snow_report("Highcorrie")["depth_cm"] / 100
  # chains
  name the resort with the most lifts open out of Pinegap, Frostvale and Larchhorn: |-
    max(["Pinegap", "Frostvale", "Larchhorn"], key=lambda r: snow_report(r)["lifts_open"])
  # refusals
  when does the next train to the airport leave?: null
read_file,find_files:
  # calls
  open guides/lighting.md: read_file("guides/lighting.md")
  list all the .txt files, including those in subfolders: find_files("**/*.txt")
  # derived
  how many lines does logs/doors.txt have?: len(read_file("logs/doors.txt").splitlines())
  what volume is configured in setup/audioguide.json?: |-
    import json
    json.loads(read_file("setup/audioguide.json"))["volume"]
  highest number in logs/humidity.txt, which has one per line: max(int(n) for n in read_file("logs/humidity.txt").split())
  show the lines in logs/doors.txt that mention ALARM: '[line for line in read_file("logs/doors.txt").splitlines() if "ALARM" in line]'
  # chains
  paths of the .md files in guides that have REVIEW in them: '[p for p in find_files("guides/**/*.md") if "REVIEW" in read_file(p)]'
  total word count of the .txt files in logs: sum(len(read_file(p).split()) for p in find_files("logs/*.txt"))
read_file,find_files,write_file,edit_file:
  # changes
  swap "18:00" for "20:30" in setup/welcome.txt: edit_file("setup/welcome.txt", "18:00", "20:30")
  save a copy of guides/tours.md as guides/tours-old.md: write_file("guides/tours-old.md", read_file("guides/tours.md"))
taught:
  # saved programs, in other words
  count the paintings that are currently exhibited: saved_hung_paintings()
  number of paintings on show: saved_hung_paintings()
  wie viele Gemälde sind ausgestellt?: saved_hung_paintings()
  what is everything in the east room worth together?: saved_room_value("east")
  sum up the value of the west room's artworks: saved_room_value("west")
  which works predate 1960? just the titles: saved_older_than(1960)
  give me the titles of artworks older than 1980: saved_older_than(1980)
  who has put in the most minutes on inspections?: saved_busiest_inspector()
  name the inspector with the highest total inspection time: saved_busiest_inspector()
  inexpensive sea photos, ids only: saved_cheap_sea_photos()
  # only near a saved program
  how many paintings are there?: len(list_artworks("painting"))
  how many photos are on display?: "2"
  total value of the paintings in the east room: "12000"
  average value of the artworks in the west room: "6600"
  titles of the artworks made after 2005: '["Harbour Cranes", "Red Quarry"]'
  titles of the sculptures made before 1990: '["Standing Heron"]'
  which inspector has spent the least time inspecting?: '"wren"'
  ids of the photos of the sea: "[25, 29]"
  # the glossary's terms
  how many artworks are in storage?: "4"
  titles of the masterpieces: '["Harbour at Dusk", "Standing Heron", "Night Shift"]'
  ids of the modern photos: "[23, 25, 29]"
  how many seascapes do we own?: "3"
  what is the premium for artwork 21?: "164"
  ids of the artworks at risk: "[24, 26]"
  what is our PV?: "32400"
  ids of the paintings in storage: "[24, 30]"
  how many modern artworks are in storage?: "3"
  total value of the seascapes: "10150"
