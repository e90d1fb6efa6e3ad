# These tasks are model-written and model-labelled.
# For each kit: an intent, and a program that answers it (null where the kit cannot).
samples:
  get me the record for S-26: get_sample("S-26")
  all water samples please: list_samples("water")
  assay results for S-21: list_results("S-21")
  dump everything we know about freezer F3: get_freezer("F3")
  which site did S-27 come from?: get_sample("S-27")["site"]
  how many soil samples are we holding: len(list_samples("soil"))
  codes of the samples still waiting for an analyst: '[s["code"] for s in list_samples() if s["analyst"] is None]'
  what do the samples from the Quarry site weigh in total, in grams?: sum(s["mass_g"] for s in list_samples() if s["site"] == "Quarry")
  which freezer is the coldest? just its id: 'min(list_freezers(), key=lambda f: f["temperature_c"])["id"]'
  mean mass_g of the water samples: sum(s["mass_g"] for s in list_samples("water")) / len(list_samples("water"))
  tally the samples by site, as a site -> count map: '{n: len([s for s in list_samples() if s["site"] == n]) for n in {s["site"] for s in list_samples()}}'
  what room is S-25 stored in?: get_freezer(get_sample("S-25")["freezer"])["room"]
  list the codes of samples that failed at least one assay: '[s["code"] for s in list_samples() if any(not r["passed"] for r in list_results(s["code"]))]'
  how many samples are sitting in a freezer whose alarm is on?: len([s for s in list_samples() if get_freezer(s["freezer"])["alarm"]])
  highest zinc ppm measured in any soil sample, just the number: max(r["ppm"] for s in list_samples("soil") for r in list_results(s["code"]) if r["assay"] == "zinc")
  turn freezer F3 down to -20: null
bench:
  put S-27 in freezer F1: move_sample("S-27", "F1")
  flag S-22 with "cracked lid", and discard S-29: flag_sample("S-22", "cracked lid"), discard_sample("S-29")
  F3 is dying, move everything that's in it over to F4: '[move_sample(s["code"], "F4") for s in list_samples() if s["freezer"] == "F3"]'
  samples under 10 g should be flagged "low mass", do that: '[flag_sample(s["code"], "low mass") for s in list_samples() if s["mass_g"] < 10]'
  print a barcode label for S-24: null
reagents:
  search reagents for acid: search_reagents("acid")
  pull up supplier 2: get_supplier(2)
  names of the flammable reagents: '[r["name"] for r in list_reagents() if "flammable" in r["hazards"]]'
  what is the whole shelf worth (bottles times bottle price)?: sum(r["bottles"] * r["bottle_price"] for r in list_reagents())
  name of the supplier we get hexane from: get_supplier(search_reagents("hexane")[0]["supplier_id"])["name"]
  which reagents have a supplier lead time over 7 days? names only: '[r["name"] for r in list_reagents() if get_supplier(r["supplier_id"])["lead_days"] > 7]'
  order 4 bottles of each reagent that's down to 2 bottles or fewer: '[order_reagent(r["name"], 4) for r in list_reagents() if r["bottles"] <= 2]'
  when does the methanol expire?: null
read_file,find_files:
  print the contents of protocols/filtering.md: read_file("protocols/filtering.md")
  find the csv files, wherever they are in this tree: find_files("**/*.csv")
  max_rpm from instruments/centrifuge.json?: |-
    import json
    json.loads(read_file("instruments/centrifuge.json"))["max_rpm"]
  largest value in readings/ph.txt (one number per line): max(float(s) for s in read_file("readings/ph.txt").split())
  'pull out the lines starting with "##" from protocols/digestion.md': '[s for s in read_file("protocols/digestion.md").splitlines() if s.startswith("##")]'
  how many data rows does readings/plate1.csv have, not counting the header?: len(read_file("readings/plate1.csv").splitlines()) - 1
  word count for protocols/extraction.md: len(read_file("protocols/extraction.md").split())
  grep the .md files under protocols for "fume hood" and give me the matching paths: '[p for p in find_files("protocols/**/*.md") if "fume hood" in read_file(p)]'
  go through instruments/*.json and list the model of each: |-
    import json
    [json.loads(read_file(p))["model"] for p in find_files("instruments/*.json")]
  upload readings/plate2.csv to the team drive: null
read_file,find_files,write_file,edit_file:
  save a duplicate of readings/ph.txt as readings/ph_raw.txt: write_file("readings/ph_raw.txt", read_file("readings/ph.txt"))
