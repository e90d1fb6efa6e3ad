# These tasks are model-written and model-labelled; no person has checked them. All data is invented.
# For each kit: a request, and a program that answers it (null where the kit cannot).
clinic:
  # Look-ups
  date of birth for patient P-207: |-
    get_patient("P-207")["date_of_birth"]
  how long is appt 5218, in minutes?: |-
    get_appointment(5218)["slot"]["duration_minutes"]
  who do we have in dermatology? names only: |-
    [p["name"] for p in list_practitioners("dermatology")]
  # Filters
  count the video appointments that start in June 2026, whatever their status: |-
    len([a for a in list_appointments()["appointments"] if a["mode"] == "video" and a["slot"]["starts_at"].startswith("2026-06")])
  what do the fees on no-shows add up to, in dollars: |-
    sum(a["fee_cents"] for a in list_appointments("no_show")["appointments"]) / 100
  give me the ids of the two earliest confirmed appointments: |-
    [a["id"] for a in sorted(list_appointments("confirmed")["appointments"], key=lambda a: a["slot"]["starts_at"])[:2]]
  names of practitioners who speak Spanish and are still taking new patients: |-
    [p["name"] for p in list_practitioners() if "Spanish" in p["languages"] and p["accepting_new_patients"]]
  # Groupings
  break down completed appointments by mode, I want {mode -> total minutes}: |-
    totals = {}
    for a in list_appointments("completed")["appointments"]:
        totals[a["mode"]] = totals.get(a["mode"], 0) + a["slot"]["duration_minutes"]
    totals
  which practitioner id has the most appointments overall?: |-
    ids = [a["practitioner_id"] for a in list_appointments()["appointments"]]
    max(ids, key=lambda i: ids.count(i))
  # Joins
  how many appointments has Noor Whitlock completed: |-
    who = [p for p in list_practitioners() if p["name"] == "Noor Whitlock"][0]
    list_appointments("completed", who["id"])["count"]
  ids of confirmed appts where the patient has no insurance on file: |-
    [a["id"] for a in list_appointments("confirmed")["appointments"] if get_patient(a["patient_id"])["insurance"] is None]
  # Changes
  cancel 5203 with the reason "doctor off sick": |-
    cancel_appointment(5203, "doctor off sick")
  send an sms reminder for each confirmed appointment that hasn't had a reminder yet: |-
    for a in list_appointments("confirmed")["appointments"]:
        if a["reminder_sent_at"] is None:
            send_reminder(a["id"], "sms")
  go ahead and confirm the requested appointments that are 30 min or shorter: |-
    for a in list_appointments("requested")["appointments"]:
        if a["slot"]["duration_minutes"] <= 30:
            confirm_appointment(a["id"])
  # The kit cannot
  update P-204's phone number to 555-0188: null
  what medication is P-210 on: null
hotel:
  # Look-ups
  guest email on HB4431 pls: |-
    get_reservation("HB4431")["guest"]["email"]
  number of cancelled reservations: |-
    list_reservations("cancelled")["meta"]["total"]
  list the room numbers that are out of service: |-
    [r["number"] for r in list_rooms() if r["housekeeping"] == "out_of_service"]
  # Filters
  codes of booked reservations arriving between 2026-09-01 and 2026-09-15 inclusive: |-
    [r["code"] for r in list_reservations("booked")["data"] if "2026-09-01" <= r["arrival_date"] <= "2026-09-15"]
  how many people are in house right now, adults plus kids?: |-
    sum(r["party"]["adults"] + r["party"]["children"] for r in list_reservations("in_house")["data"])
  room revenue from checked-out stays in euros (nights x rate): |-
    sum(r["nights"] * r["nightly_rate_cents"] for r in list_reservations("checked_out")["data"]) / 100
  need a clean double with a balcony, which room numbers qualify: |-
    [r["number"] for r in list_rooms(room_type="double") if r["housekeeping"] == "clean" and "balcony" in r["amenities"]]
  # Groupings
  dict of source to total nights, leaving out cancelled reservations: |-
    totals = {}
    for r in list_reservations()["data"]:
        if r["status"] != "cancelled":
            totals[r["source"]] = totals.get(r["source"], 0) + r["nights"]
    totals
  what floor has the most dirty rooms: |-
    floors = [r["floor"] for r in list_rooms() if r["housekeeping"] == "dirty"]
    max(floors, key=lambda f: floors.count(f))
  # Joins
  names of the in-house guests who are staying in a suite: |-
    suites = [r["number"] for r in list_rooms(room_type="suite")]
    [r["guest"]["name"] for r in list_reservations("in_house")["data"] if r["room_number"] in suites]
  total minibar charges in cents accross all checked out reservations: |-
    sum(c["amount_cents"] for r in list_reservations("checked_out")["data"] for c in get_folio(r["code"])["charges"] if c["category"] == "minibar")
  # Changes
  put an 18.50 euro parking charge on HB4440: |-
    post_charge("HB4440", "parking", 1850)
  Fintan Kestrelle is at the desk, check them in: |-
    stay = [r for r in list_reservations()["data"] if r["guest"]["name"] == "Fintan Kestrelle"][0]
    check_in(stay["code"])
  get housekeeping onto every dirty room on floors 3 and 4: |-
    for r in list_rooms():
        if r["housekeeping"] == "dirty" and r["floor"] in (3, 4):
            request_cleaning(r["number"])
  # The kit cannot
  extend HB4440 by two nights: null
  rotate the TLS cert on the staging proxy: null
flags:
  # Look-ups
  what % is vector-ranking set to in prod?: |-
    get_flag("vector-ranking")["environments"]["production"]["percent"]
  keys of all our kill switches: |-
    [f["key"] for f in list_flags(kind="kill_switch")["items"]]
  how many times was offline-mode evaluated in the last 30 days: |-
    get_usage("offline-mode")["evaluations_30d"]
  # Filters
  which flags are on in staging but off in production? just the keys: |-
    [f["key"] for f in list_flags()["items"] if f["environments"]["staging"]["enabled"] and not f["environments"]["production"]["enabled"]]
  keys of flags with an expiry date before 2026-06-01 (some have none, ignore those): |-
    [f["key"] for f in list_flags()["items"] if f["expires_on"] and f["expires_on"] < "2026-06-01"]
  username behind the most recent production change in the audit log: |-
    max(list_flag_events(environment="production")["events"], key=lambda e: e["occurred_at"])["actor"]["username"]
  avg production rollout percent over the experiments that are enabled in production: |-
    percents = [f["environments"]["production"]["percent"] for f in list_flags(kind="experiment")["items"] if f["environments"]["production"]["enabled"]]
    sum(percents) / len(percents)
  # Groupings
  map each tag to how many flags carry it: |-
    counts = {}
    for f in list_flags()["items"]:
        for tag in f["tags"]:
            counts[tag] = counts.get(tag, 0) + 1
    counts
  June 2026 audit events, counted per username, as a dict: |-
    counts = {}
    for e in list_flag_events()["events"]:
        if e["occurred_at"].startswith("2026-06"):
            counts[e["actor"]["username"]] = counts.get(e["actor"]["username"], 0) + 1
    counts
  # Joins
  find flags whose owner is no longer active and list their keys: |-
    gone = [m["id"] for m in list_members() if not m["active"]]
    [f["key"] for f in list_flags()["items"] if f["owner_id"] in gone]
  key of the most evaluated flag in the checkout project: |-
    max(list_flags("checkout")["items"], key=lambda f: get_usage(f["key"])["evaluations_30d"])["key"]
  # Changes
  ramp saved-carts to 75% in prod: |-
    set_rollout("saved-carts", "production", 75)
  make hruiz the owner of typeahead-v2: |-
    transfer_flag("typeahead-v2", [m["id"] for m in list_members() if m["username"] == "hruiz"][0])
  archive any flag that got zero evaluations in the past 30 days, except kill switches: |-
    for f in list_flags()["items"]:
        if f["kind"] != "kill_switch" and get_usage(f["key"])["evaluations_30d"] == 0:
            archive_flag(f["key"])
  # The kit cannot
  create a new flag called sticky-header in the mobile project: null
  promote bsoto to admin: null
