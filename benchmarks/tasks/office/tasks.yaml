# The tasks are model-written and model-labelled, and the data is invented.
helpdesk:
  # Look-ups and single filters
  whats the subject line on ticket 7012: get_ticket(7012)["subject"]
  names of our enterprise custs: |-
    [c["name"] for c in list_customers(tier="enterprise")["data"]]
  how many internal notes are there on 7005?: |-
    len([c for c in list_comments(7005)["comments"] if not c["public"]])
  # Two conditions, dates, nested fields, sums, top-N
  urgent tix w/o an owner, just the ids: |-
    [t["id"] for t in list_tickets(priority="urgent")["data"] if t["assignee_id"] is None]
  count the tickets tagged bug that came in during sept 2025: |-
    len([t for t in list_tickets()["data"]
         if "bug" in t["tags"] and t["created_at"].startswith("2025-09")])
  avg first response time on chat tickets, in minutes: |-
    waits = [t["first_reply_seconds"] for t in list_tickets()["data"] if t["channel"] == "chat"]
    sum(waits) / len(waits) / 60
  subjects of the 2 tickets with the worst csat score (ignore unrated): |-
    rated = [t for t in list_tickets()["data"] if t["satisfaction"]]
    [t["subject"] for t in sorted(rated, key=lambda t: t["satisfaction"]["score"])[:2]]
  # Groupings
  ticket volume by chanel as a dict, channel -> count: |-
    channels = [t["channel"] for t in list_tickets()["data"]]
    {c: channels.count(c) for c in channels}
  which tag gets used the most? only the tag: |-
    tags = [tag for t in list_tickets()["data"] for tag in t["tags"]]
    max(tags, key=lambda tag: tags.count(tag))
  # Joins
  need the contact email for the customer behind 7018: |-
    customer = get_ticket(7018)["customer_id"]
    [c["primary_contact"]["email"] for c in list_customers()["data"] if c["id"] == customer][0]
  ids of tickets in status open that sit with tier2 agents: |-
    agents = [a["id"] for a in list_agents(group="tier2")]
    [t["id"] for t in list_tickets(status="open")["data"] if t["assignee_id"] in agents]
  # Changes
  mark 7011 solved: set_ticket_status(7011, "solved")
  give 7021 to amara pls: |-
    assign_ticket(7021, [a["id"] for a in list_agents() if a["name"].startswith("Amara")][0])
  slap a needs-nudge tag on every pending ticket created before 2025-10-01: |-
    for t in list_tickets(status="pending")["data"]:
        if t["created_at"] < "2025-10-01":
            add_ticket_tag(t["id"], "needs-nudge")
  # The kit cannot do these
  flush the redis cache on staging: null
  bump 7016 to urgent priority: null
billing:
  # Look-ups and single filters
  when is inv_8814 due: get_invoice("inv_8814")["due_on"]
  sub ids still on trial: |-
    [s["id"] for s in list_subscriptions(status="trialing")]
  how many cards does acct_20 have on file: list_payment_methods("acct_20")["total"]
  # Two conditions, dates, nested fields, sums, top-N
  total outstanding across open invoices, in dollars: |-
    sum(i["total_cents"] for i in list_invoices(status="open")["data"]) / 100
  which invoices got paid after their due date? ids only: |-
    [i["id"] for i in list_invoices(status="paid")["data"] if i["paid_on"] > i["due_on"]]
  mrr in dollars from active subs billed monthly, leave the annual ones out: |-
    sum(s["seats"] * s["plan"]["seat_price_cents"] for s in list_subscriptions(status="active")
        if s["plan"]["interval"] == "month") / 100
  names of german or uk accts missing a tax id: |-
    [a["name"] for a in list_accounts()["data"]
     if a["address"]["country"] in ("DE", "GB") and a["tax_id"] is None]
  # Groupings
  seats on active subs per plan code, as a dict: |-
    seats = {}
    for s in list_subscriptions(status="active"):
        seats[s["plan"]["code"]] = seats.get(s["plan"]["code"], 0) + s["seats"]
    seats
  account ids that have more than one open invocie: |-
    owing = [i["account_id"] for i in list_invoices(status="open")["data"]]
    sorted({a for a in owing if owing.count(a) > 1})
  # Joins
  billing emails for everyone whose subscription is past due: |-
    late = [s["account_id"] for s in list_subscriptions(status="past_due")]
    [a["billing_email"] for a in list_accounts()["data"] if a["id"] in late]
  last 4 of driftwood's default card: |-
    account = [a for a in list_accounts()["data"] if a["name"].startswith("Driftwood")][0]
    [m["card"]["last4"] for m in list_payment_methods(account["id"])["data"] if m["is_default"]][0]
  # Changes
  inv_8816 went out by mistake, void it: void_invoice("inv_8816")
  alder analytics is churning, cancel their active sub: |-
    account = [a for a in list_accounts()["data"] if a["name"] == "Alder Analytics"][0]
    for s in list_subscriptions(status="active", account_id=account["id"]):
        cancel_subscription(s["id"])
  send a payment reminder for each open invoice over $650: |-
    for i in list_invoices(status="open")["data"]:
        if i["total_cents"] > 65000:
            send_invoice_reminder(i["id"])
  # The kit cannot do these
  book the big meeting room for the q4 retro: null
  refund inv_8812 to their card: null
ci:
  # Look-ups and single filters
  commit sha for run 4110?: get_run(4110)["commit"]["sha"]
  how many builds are sitting in the queue: list_runs(status="queued")["total_count"]
  names of the jobs that failed in 4113: |-
    [j["name"] for j in list_jobs(4113) if j["status"] == "failed"]
  # Two conditions, dates, nested fields, sums, top-N
  ids of failed runs on main from nov 10 2025 onwards: |-
    [r["id"] for r in list_runs(status="failed", branch="main")["runs"]
     if r["created_at"] >= "2025-11-10"]
  top 3 slowest green builds, run ids: |-
    runs = list_runs(status="success")["runs"]
    [r["id"] for r in sorted(runs, key=lambda r: -r["duration_ms"])[:3]]
  any prod deploys that nobody signed off on? gimme the deployment ids: |-
    [d["id"] for d in list_deployments(environment="production")["items"]
     if d["approved_by"] is None]
  total seconds of ci time burned by runs of lotte's commits: |-
    sum(r["duration_ms"] for r in list_runs()["runs"] if r["commit"]["author"] == "lotte") / 1000
  # Groupings
  failed runs per commit author as a dict, only ppl who have any: |-
    authors = [r["commit"]["author"] for r in list_runs(status="failed")["runs"]]
    {a: authors.count(a) for a in authors}
  name of the team that owns the most repos: |-
    teams = [p["owner"]["team"] for p in list_projects()]
    max(teams, key=lambda team: teams.count(team))
  # Joins
  what version of checkout-api is live in prod: |-
    project = [p for p in list_projects() if p["name"] == "checkout-api"][0]
    [d["version"] for d in list_deployments("production", project["id"])["items"]
     if d["state"] == "live"][0]
  names of projects that have never had a pipline run: |-
    built = [r["project_id"] for r in list_runs()["runs"]]
    [p["name"] for p in list_projects() if p["id"] not in built]
  # Changes
  4117 looks flaky, kick it off again: retry_run(4117)
  put a deploy freeze on notifier: |-
    lock_project([p["id"] for p in list_projects() if p["name"] == "notifier"][0])
  kill all queued runs that arent on main: |-
    for r in list_runs(status="queued")["runs"]:
        if r["branch"] != "main":
            cancel_run(r["id"])
  # The kit cannot do these
  how many vacation days do i have left: null
  test coverage % for run 4115: null
