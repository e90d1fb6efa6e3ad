# These tasks are model-written and model-labelled; no person has checked them. All data is invented.
# Each kit has, in order: 3 look-ups, 4 harder filters, 2 groupings, 2 joins, 3 changes, 2 refusals.
ci:
  which branch was build 4117 on: get_build(4117)["commit"]["branch"]
  how many builds are running right now?: list_builds("running")["total_count"]
  ids of the pinned artifacts: |
    [a["id"] for a in list_artifacts()["artifacts"] if a["pinned"]]
  build numbers that failed on main: |
    [b["number"] for b in list_builds("failed")["builds"] if b["commit"]["branch"] == "main"]
  count the builds tavi authored that started in June 2026: |
    len([b for b in list_builds()["builds"]
         if b["commit"]["author"] == "tavi" and b["started_at"].startswith("2026-06")])
  5 slowest passing builds, just the build numbers: |
    ranked = sorted(list_builds("passed")["builds"], key=lambda b: -b["duration_seconds"])
    [b["number"] for b in ranked[:5]]
  how many MB do all the bundle.zip artifacts add up to: |
    sum(a["size_mb"] for a in list_artifacts()["artifacts"] if a["filename"] == "bundle.zip")
  failed build count per author, as a map: |
    names = [b["commit"]["author"] for b in list_builds("failed")["builds"]]
    {name: names.count(name) for name in names}
  name the branch that burned the most build seconds overall (finished builds only): |
    totals = {}
    for b in list_builds()["builds"]:
        if b["state"] != "running":
            branch = b["commit"]["branch"]
            totals[branch] = totals.get(branch, 0) + b["duration_seconds"]
    max(totals, key=lambda k: totals[k])
  slug of the pipeline that build 4109 belongs to: |
    wanted = get_build(4109)["pipeline_id"]
    [p["slug"] for p in list_pipelines() if p["id"] == wanted][0]
  how many failed builds are there across the mobile team's piplines: |
    ids = [p["id"] for p in list_pipelines() if p["owner"]["team"] == "mobile"]
    len([b for b in list_builds("failed")["builds"] if b["pipeline_id"] in ids])
  kill build 4137, it's stuck: abort_build(4137)
  rerun the most recent failed build: |
    retry_build(max(list_builds("failed")["builds"], key=lambda b: b["started_at"])["number"])
  purge artifacts over 600 MB unless they're pinned: |
    for a in list_artifacts()["artifacts"]:
        if a["size_mb"] > 600 and not a["pinned"]:
            delete_artifact(a["id"])
  show me the last 50 log lines of build 4121: null
  pin artifact art-205 so it doesn't get cleaned up: null
billing:
  billing email for cus_57?: get_customer("cus_57")["billing"]["email"]
  list the draft invoice ids: |
    [i["id"] for i in list_invoices("draft")["data"]]
  which customers are tax exempt? names only: |
    [c["name"] for c in list_customers()["data"] if c["tax_exempt"]]
  dollar total of the paid invoices issued in June 2026: |
    sum(i["amount_cents"] for i in list_invoices("paid")["data"]
        if i["issued_on"].startswith("2026-06")) / 100
  ids of open invoices above $1,500: |
    [i["id"] for i in list_invoices("open")["data"] if i["amount_cents"] > 150000]
  MRR in cents, ie seats times seat price summed over active subs: |
    sum(s["seats"] * s["plan"]["seat_price_cents"] for s in list_subscriptions("active")["data"])
  id of the open invoice with the earliest due date: |
    min(list_invoices("open")["data"], key=lambda i: i["due_on"])["id"]
  break down active seats by plan, plan name -> seats: |
    totals = {}
    for s in list_subscriptions("active")["data"]:
        totals[s["plan"]["name"]] = totals.get(s["plan"]["name"], 0) + s["seats"]
    totals
  customer id that has paid us the most in total: |
    totals = {}
    for i in list_invoices("paid")["data"]:
        totals[i["customer_id"]] = totals.get(i["customer_id"], 0) + i["amount_cents"]
    max(totals, key=lambda k: totals[k])
  names of the customers who have a subscription in trial: |
    ids = [s["customer_id"] for s in list_subscriptions("trialing")["data"]]
    [c["name"] for c in list_customers()["data"] if c["id"] in ids]
  how many cents in total are sitting in open invoices for customers in Germany: |
    ids = [c["id"] for c in list_customers()["data"] if c["billing"]["country"] == "DE"]
    sum(i["amount_cents"] for i in list_invoices("open")["data"] if i["customer_id"] in ids)
  inv_933 is a duplicate, void it: void_invoice("inv_933")
  give Tarnwick a $25 credit: |
    grant_credit([c["id"] for c in list_customers()["data"] if c["name"] == "Tarnwick"][0], 2500)
  send reminders for every open invoice that was due before 2026-07-10: |
    for i in list_invoices("open")["data"]:
        if i["due_on"] < "2026-07-10":
            send_reminder(i["id"])
  upgrade sub_303 to 150 seats: null
  restart the staging redis: null
dns:
  when does orrery.example expire: get_domain("orrery.example")["registration"]["expires_on"]
  number of MX records we have: len(list_records(record_type="MX")["result"])
  domain names without dnssec: |
    [d["name"] for d in list_domains() if not d["dnssec"]]
  hostnames of the A records still pointing at 192.0.2.44: |
    [r["hostname"] for r in list_records(record_type="A")["result"] if r["value"] == "192.0.2.44"]
  serials of 2048-bit certs that expire before December 2026: |
    [c["serial"] for c in list_certificates() if c["key_bits"] == 2048 and c["not_after"] < "2026-12"]
  what's our total yearly spend in dollars on the domains set to auto renew: |
    sum(d["registration"]["yearly_price_cents"] for d in list_domains()
        if d["registration"]["auto_renew"]) / 100
  names of the three domains whose registration runs out first: |
    [d["name"] for d in sorted(list_domains(), key=lambda d: d["registration"]["expires_on"])[:3]]
  "tally the dns records by type, like {type: n}": |
    kinds = [r["type"] for r in list_records()["result"]]
    {kind: kinds.count(kind) for kind in kinds}
  name of the CA that issued the fewest of our certs: |
    names = [c["issuer"]["name"] for c in list_certificates()]
    min(names, key=lambda name: names.count(name))
  which domains have no TLS cert? just the names: |
    covered = [c["domain"] for c in list_certificates()]
    [d["name"] for d in list_domains() if d["name"] not in covered]
  how many dns records in total live under domains registered with Dotsmith: |
    names = [d["name"] for d in list_domains() if d["registration"]["registrar"] == "Dotsmith"]
    len([r for r in list_records()["result"] if r["domain"] in names])
  renew kelpline.example for two more years: renew_domain("kelpline.example", 2)
  set the ttl on www.larkspan.example to 2 minutes: |
    for r in list_records("larkspan.example")["result"]:
        if r["hostname"] == "www.larkspan.example":
            set_record_ttl(r["id"], 120)
  remove all CNAMEs that point to pages.oldhost.example: |
    for r in list_records(record_type="CNAME")["result"]:
        if r["value"] == "pages.oldhost.example":
            delete_record(r["id"])
  add an A record for beta.mossgate.example -> 192.0.2.80: null
  how many dns queries did foxglade.example get in June 2026: null
