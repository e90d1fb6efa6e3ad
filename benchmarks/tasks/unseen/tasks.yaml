# The tasks are model-written and model-labelled, and the data is invented.
hiring:
  # Look-ups and single filters
  what stage is candidate 913 at: get_candidate(913)["stage"]
  job titles of the reqs that are on hold: |-
    [o["title"] for o in list_openings(state="paused")]
  how many offers got turned down?: |-
    len([o for o in list_offers() if o["outcome"] == "declined"])
  # Two conditions, dates, nested fields, sums, top-N
  emails of applicants who know python and have 5+ yoe: |-
    [c["email"] for c in search_candidates()["results"]
     if "python" in c["skills"] and (c["years_experience"] or 0) >= 5]
  open remote roles where the top of the band is over 100k, req ids: |-
    [o["id"] for o in list_openings(state="open")
     if o["remote"] and o["salary_band"]["max"] > 100000]
  mean interview rating for 906: |-
    ratings = [i["scorecard"]["rating"] for i in list_interviews(906) if i["scorecard"]]
    sum(ratings) / len(ratings)
  surnames of the 3 most recent linkedin applicants: |-
    found = [c for c in search_candidates()["results"] if c["source"] == "linkedin"]
    [c["name"]["last"] for c in sorted(found, key=lambda c: c["applied_on"])[-3:]]
  # Groupings
  funnel across all reqs, as a dict of stage to number of candidates: |-
    stages = [c["stage"] for c in search_candidates()["results"]]
    {s: stages.count(s) for s in stages}
  which dept has the most open reqs, name only: |-
    departments = [o["department"] for o in list_openings(state="open")]
    max(departments, key=lambda d: departments.count(d))
  # Joins
  title of the job that candiate 911 applied for: |-
    opening = get_candidate(911)["opening_id"]
    [o["title"] for o in list_openings() if o["id"] == opening][0]
  first names of folks whose offer is still pending: |-
    [get_candidate(o["candidate_id"])["name"]["first"] for o in list_offers()
     if o["outcome"] == "pending"]
  # Changes
  we lost the budget for REQ-40, close it out: close_opening("REQ-40")
  advance lucia ferraro to onsite: |-
    found = [c for c in search_candidates()["results"] if c["name"]["last"] == "Ferraro"]
    move_candidate(found[0]["id"], "onsite")
  reject everyone on REQ-36 who's still in the applied stage: |-
    for c in search_candidates(stage="applied", opening_id="REQ-36")["results"]:
        reject_candidate(c["id"])
  # The kit cannot do these
  rotate the signing key for the android build: null
  whats the notice period of candidate 907: null
dns:
  # Look-ups and single filters
  who's the registrar for z106: get_zone("z106")["registration"]["registrar"]
  list the parked domains, names only: |-
    [z["name"] for z in list_zones(status="parked")["result"]]
  "# of expired certs": len(list_certificates(status="expired")["certificates"])
  # Two conditions, dates, nested fields, sums, top-N
  names of domains expiring in 2026 that have autorenew off: |-
    [z["name"] for z in list_zones()["result"]
     if z["registration"]["expires_on"].startswith("2026") and not z["registration"]["auto_renew"]]
  what do the parked domains cost us per year all together, in dollars: |-
    sum(z["registration"]["yearly_fee_cents"] for z in list_zones(status="parked")["result"]) / 100
  record ids in z101 with a ttl longer than an hour: |-
    [r["id"] for r in list_records("z101")["result"] if r["ttl"] > 3600]
  names of our two busiest zones by query volume: |-
    zones = sorted(list_zones()["result"], key=lambda z: -z["monthly_queries"])
    [z["name"] for z in zones[:2]]
  # Groupings
  tally valid certs by CA, as a dict: |-
    issuers = [c["issuer"] for c in list_certificates(status="valid")["certificates"]]
    {i: issuers.count(i) for i in issuers}
  dict of registar -> the earliest domain expiry date we have with them: |-
    earliest = {}
    for z in list_zones()["result"]:
        registrar, day = z["registration"]["registrar"], z["registration"]["expires_on"]
        earliest[registrar] = min(day, earliest.get(registrar, day))
    earliest
  # Joins
  where do the mx records of larkmail.example point? just the targets: |-
    zone = [z for z in list_zones()["result"] if z["name"] == "larkmail.example"][0]
    [r["content"] for r in list_records(zone["id"], type="MX")["result"]]
  domain names with no ssl cert at all, not even an expired one: |-
    covered = [c["zone_id"] for c in list_certificates()["certificates"]]
    [z["name"] for z in list_zones()["result"] if z["id"] not in covered]
  # Changes
  nuke rec_2009: delete_record("rec_2009")
  stop trylark.example from auto renewing: |-
    zone = [z for z in list_zones()["result"] if z["name"] == "trylark.example"][0]
    set_auto_renew(zone["id"], False)
  reissue every valid cert that runs out before march 2026: |-
    for c in list_certificates(status="valid")["certificates"]:
        if c["not_after"] < "2026-03-01":
            renew_certificate(c["id"])
  # The kit cannot do these
  translate the release notes into french: null
  drop the ttl on rec_2003 to 60s: null
spend:
  # Look-ups and single filters
  how much was exp_608, in dollars: get_expense("exp_608")["amount_cents"] / 100
  last four digits of the frozen cards: |-
    [c["last_four"] for c in list_cards(state="frozen")["cards"]]
  filenames of the reciepts on exp_607: |-
    [r["file"]["name"] for r in list_receipts("exp_607")]
  # Two conditions, dates, nested fields, sums, top-N
  travel category spend for june 2025, total in usd: |-
    sum(e["amount_cents"] for e in list_expenses(category="travel")["data"]
        if e["spent_on"].startswith("2025-06")) / 100
  pending expenses above 200 bucks with no memo - ids: |-
    [e["id"] for e in list_expenses(review="pending")["data"]
     if e["amount_cents"] > 20000 and e["memo"] is None]
  how many expenses labelled offsite were at merchants outside the US: |-
    len([e for e in list_expenses()["data"]
         if "offsite" in e["labels"] and e["merchant"]["country"] != "US"])
  id of the virtual card with the biggest limit: |-
    virtual = [c for c in list_cards()["cards"] if c["form"] == "virtual"]
    max(virtual, key=lambda c: c["limit"]["amount_cents"])["id"]
  # Groupings
  break approved spend down by category, dict with dollar totals: |-
    cents = {}
    for e in list_expenses(review="approved")["data"]:
        cents[e["category"]] = cents.get(e["category"], 0) + e["amount_cents"]
    {category: total / 100 for category, total in cents.items()}
  name of the vendor we've spent the most with overall: |-
    cents = {}
    for e in list_expenses()["data"]:
        cents[e["merchant"]["name"]] = cents.get(e["merchant"]["name"], 0) + e["amount_cents"]
    max(cents, key=lambda name: cents[name])
  # Joins
  full names of people with a flagged expense: |-
    flagged = [e["employee_id"] for e in list_expenses(review="flagged")["data"]]
    [p["full_name"] for p in list_employees() if p["id"] in flagged]
  ids of cards still active even tho the holder has left the company: |-
    gone = [p["id"] for p in list_employees() if p["left_on"]]
    [c["id"] for c in list_cards(state="active")["cards"] if c["holder_id"] in gone]
  # Changes
  raise the cap on card_305 to $2500: set_card_limit("card_305", 250000)
  paulo lost his wallet, lock his card asap: |-
    paulo = [p for p in list_employees() if p["full_name"].startswith("Paulo")][0]
    for c in list_cards(holder_id=paulo["id"])["cards"]:
        freeze_card(c["id"])
  ok all the pending meal expenses under $75: |-
    for e in list_expenses(review="pending", category="meals")["data"]:
        if e["amount_cents"] < 7500:
            approve_expense(e["id"])
  # The kit cannot do these
  is the office wifi down again: null
  unfreeze card_308: null
