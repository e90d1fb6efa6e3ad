# For each kit: an intent, and a program that answers it (null where the kit cannot).
# Each kit has, in order: 3 calls, 4 filters, 2 groupings, 2 joins, 3 changes and 2 refusals.
broker:
  which cluster is ledger.export on: get_queue("ledger.export")["cluster"]
  how many dead letters are there right now: list_dead_letters()["total"]
  names of the crashed consumers: |-
    [c["name"] for c in list_consumers("crashed")]
  total ready messages across the fifo queues on prod-a: |-
    sum(q["messages"]["ready"] for q in list_queues("prod-a")["queues"] if q["type"] == "fifo")
  names of durable queues that keep messages for more than 2 days: |-
    [q["name"] for q in list_queues()["queues"] if q["durable"] and q["retention_seconds"] > 172800]
  ids of the 3 biggest dead letters that failed in May 2026: |-
    may = [m for m in list_dead_letters()["items"] if m["failed_at"].startswith("2026-05")]
    [m["message_id"] for m in sorted(may, key=lambda m: -m["size_bytes"])[:3]]
  avg number of attemps for dead letters that timed out: |-
    tries = [m["attempts"] for m in list_dead_letters()["items"] if m["error"]["code"] == "TIMEOUT"]
    sum(tries) / len(tries)
  which team has the most ready messages over all its queues: |-
    ready = {}
    for q in list_queues()["queues"]:
        ready[q["labels"]["team"]] = ready.get(q["labels"]["team"], 0) + q["messages"]["ready"]
    max(ready, key=lambda team: ready[team])
  dead letter count by error code, as code -> count: |-
    codes = [m["error"]["code"] for m in list_dead_letters()["items"]]
    {code: codes.count(code) for code in codes}
  names of queues with no consumer subscribed at all: |-
    read = [c["queue"] for c in list_consumers()]
    [q["name"] for q in list_queues()["queues"] if q["name"] not in read]
  how many dead letters came from queues on staging: |-
    staging = [q["name"] for q in list_queues("staging")["queues"]]
    len([m for m in list_dead_letters()["items"] if m["queue"] in staging])
  flush everything out of geo.retry: purge_queue("geo.retry")
  bump video-enrich-worker to 8 replicas: |-
    [scale_consumer(c["id"], 8) for c in list_consumers() if c["name"] == "video-enrich-worker"]
  redrive the TIMEOUT dead letters that have fewer than 4 attempts: |-
    for m in list_dead_letters()["items"]:
        if m["error"]["code"] == "TIMEOUT" and m["attempts"] < 4:
            redrive_message(m["message_id"])
  raise retention on audit.ingest to 14 days: null
  book a meeting room for thursday's retro: null
devices:
  serial number of dev-317: get_device("dev-317")["serial"]
  how many windows machines do we manage: list_devices("windows")["meta"]["total"]
  usernames of the deactivated accounts: |-
    [u["username"] for u in list_users() if not u["active"]]
  ids of macs whose last check-in was before 2026-03-15: |-
    [d["id"] for d in list_devices("macos")["data"] if d["last_check_in"] < "2026-03-15"]
  how much did we spend on laptops bought in 2025, in dollars: |-
    bought = [d["purchase"] for d in list_devices()["data"]]
    sum(p["price_cents"] for p in bought if p["date"].startswith("2025")) / 100
  product names of the 2 licences with the most unused seats: |-
    rows = sorted(list_licenses()["licenses"], key=lambda x: x["seats"]["used"] - x["seats"]["purchased"])
    [x["product"] for x in rows[:2]]
  how many devices with at least 32 gigs of ram have the firewal off: |-
    len([d for d in list_devices()["data"] if d["hardware"]["ram_gb"] >= 32 and not d["security"]["firewall"]])
  "unencrypted devices per platform (platform: count)": |-
    bare = [d["platform"] for d in list_devices()["data"] if not d["security"]["disk_encrypted"]]
    {platform: bare.count(platform) for platform in bare}
  which office has the most active users: |-
    offices = [u["profile"]["office"] for u in list_users() if u["active"]]
    max(offices, key=lambda office: offices.count(office))
  what department is the person who has dev-308 in: |-
    owner = get_device("dev-308")["user_id"]
    [u["profile"]["department"] for u in list_users() if u["id"] == owner][0]
  serials of laptops still assigned to an inactive user: |-
    gone = [u["id"] for u in list_users() if not u["active"]]
    [d["serial"] for d in list_devices()["data"] if d["user_id"] in gone]
  lock dev-322 with the message "Return to IT desk": lock_device("dev-322", "Return to IT desk")
  give dev-313 to gabbro: |-
    [transfer_device("dev-313", u["id"]) for u in list_users() if u["username"] == "gabbro"]
  push the os update to every linux laptop that's assigned to someone: |-
    [push_os_update(d["id"]) for d in list_devices("linux")["data"] if d["user_id"] is not None]
  how much free disk space is left on dev-304: null
  factory reset dev-329: null
charging:
  what firmware is CP-614 running: get_charger("CP-614")["firmware"]
  ids of the faulted chargers: |-
    [c["id"] for c in list_chargers(status="faulted")["results"]]
  names of our sites in Ghent: |-
    [s["name"] for s in list_sites() if s["address"]["city"] == "Ghent"]
  kWh delivered in April 2026, all sessions: |-
    sum(s["energy_wh"] for s in list_sessions()["sessions"] if s["started_at"].startswith("2026-04")) / 1000
  how many CCS chargers of 150 kW or more are availble: |-
    free = [c["connector"] for c in list_chargers(status="available")["results"]]
    len([c for c in free if c["type"] == "CCS" and c["max_kw"] >= 150])
  ids of the 3 longest completed sessions: |-
    done = [s for s in list_sessions()["sessions"] if s["status"] == "completed"]
    [s["id"] for s in sorted(done, key=lambda s: -s["duration_minutes"])[:3]]
  ids of sessions paid by rfid that cost over 25 euros: |-
    [s["id"] for s in list_sessions()["sessions"] if s["payment"]["method"] == "rfid" and s["payment"]["amount_cents"] > 2500]
  revenue in cents from completed sessions by payment method, as a dict: |-
    cents = {}
    for s in list_sessions()["sessions"]:
        if s["status"] == "completed":
            cents[s["payment"]["method"]] = cents.get(s["payment"]["method"], 0) + s["payment"]["amount_cents"]
    cents
  id of the charger that has delivered the most energy overall: |-
    wh = {}
    for s in list_sessions()["sessions"]:
        wh[s["charger_id"]] = wh.get(s["charger_id"], 0) + s["energy_wh"]
    max(wh, key=lambda charger: wh[charger])
  names of the sites that have at least one charger offline: |-
    down = [c["site_id"] for c in list_chargers(status="offline")["results"]]
    [s["name"] for s in list_sites() if s["id"] in down]
  number of interrupted sessions on chargers running firmware 3.8.2: |-
    old = [c["id"] for c in list_chargers()["results"] if c["firmware"] == "3.8.2"]
    len([s for s in list_sessions()["sessions"] if s["status"] == "interrupted" and s["charger_id"] in old])
  restart CP-609: reboot_charger("CP-609")
  set the price at Old Brewery to 0.59 euros per kWh: |-
    [set_tariff(s["id"], 59) for s in list_sites() if s["name"] == "Old Brewery"]
  refund all interrupted sessions that started on or after 2026-05-01: |-
    for s in list_sessions()["sessions"]:
        if s["status"] == "interrupted" and s["started_at"] >= "2026-05-01":
            refund_session(s["id"])
  upgrade CP-620 to firmware 4.2.0: null
  rotate the ssh keys on the jump host: null
