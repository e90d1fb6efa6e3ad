# These tasks are model-written and model-labelled; no person has checked them. All data is invented.
# Each kit has, in order: 3 look-ups, 4 harder filters, 2 groupings, 2 joins, 3 changes, 2 refusals.
helpdesk:
  "requester's email on ticket #6214": get_ticket(6214)["requester"]["email"]
  how many tickets are in waiting: list_tickets("waiting")["count"]
  who's on tier 2? names pls: |
    [a["name"] for a in list_agents(2)]
  ids of open tickets tagged sso: |
    [t["id"] for t in list_tickets("open")["tickets"] if "sso" in t["tags"]]
  how many tickets did Bexcombe raise in September 2026, whatever the status: |
    len([t for t in list_tickets()["tickets"]
         if t["requester"]["company"] == "Bexcombe" and t["opened_at"].startswith("2026-09")])
  avg first reply time in minutes on urgent tickets, ignoring ones with no reply yet: |
    times = [t["first_reply_minutes"] for t in list_tickets(priority="urgent")["tickets"]
             if t["first_reply_minutes"] is not None]
    sum(times) / len(times)
  give me the ids of the 4 oldest tickets with status open: |
    [t["id"] for t in sorted(list_tickets("open")["tickets"], key=lambda t: t["opened_at"])[:4]]
  dict of channel to number of solved tickets: |
    channels = [t["channel"] for t in list_tickets("solved")["tickets"]]
    {channel: channels.count(channel) for channel in channels}
  which company files the most urgent tickets? just the name: |
    names = [t["requester"]["company"] for t in list_tickets(priority="urgent")["tickets"]]
    max(names, key=lambda name: names.count(name))
  what timezone is the agent handling 6208 in: |
    wanted = get_ticket(6208)["agent_id"]
    [a["profile"]["timezone"] for a in list_agents() if a["id"] == wanted][0]
  mean csat score for tickets that came in over chat: |
    ids = [t["id"] for t in list_tickets()["tickets"] if t["channel"] == "chat"]
    scores = [r["score"] for r in list_ratings()["ratings"] if r["ticket_id"] in ids]
    sum(scores) / len(scores)
  tag 6230 as regression: tag_ticket(6230, "regression")
  put Noor on ticket 6212: |
    assign_ticket(6212, [a["id"] for a in list_agents() if a["name"] == "Noor"][0])
  close out the waiting tickets that were opened before Sep 1 2026: |
    for t in list_tickets("waiting")["tickets"]:
        if t["opened_at"] < "2026-09-01":
            close_ticket(t["id"])
  reply to the customer on 6222 saying the fix ships on Monday: null
  take the vip tag off every ticket: null
training:
  what batch size did run-151 use: get_run("run-151")["config"]["batch_size"]
  run ids for everything that crashed: |
    [r["id"] for r in list_runs("crashed")["runs"]]
  names of datasets containing PII: |
    [d["name"] for d in list_datasets() if d["policy"]["contains_pii"]]
  top 3 finished runs by accuracy, ids only: |
    ranked = sorted(list_runs("finished")["runs"], key=lambda r: -r["metrics"]["accuracy"])
    [r["id"] for r in ranked[:3]]
  total gpu hours of femi's runs created in august 2026: |
    sum(r["gpu_hours"] for r in list_runs(user="femi")["runs"] if r["created_at"].startswith("2026-08"))
  how many sgd runs had a batch size of 128 or more: |
    len([r for r in list_runs()["runs"]
         if r["config"]["optimizer"] == "sgd" and r["config"]["batch_size"] >= 128])
  ids of finshed runs that beat 0.8 accuracy on less than 80 gpu hours: |
    [r["id"] for r in list_runs("finished")["runs"]
     if r["metrics"]["accuracy"] > 0.8 and r["gpu_hours"] < 80]
  best accuracy for each optimizer, optimizer => accuracy: |
    best = {}
    for r in list_runs("finished")["runs"]:
        name = r["config"]["optimizer"]
        best[name] = max(best.get(name, 0), r["metrics"]["accuracy"])
    best
  username of whoever has used the most gpu hours across all their runs: |
    totals = {}
    for r in list_runs()["runs"]:
        totals[r["user"]] = totals.get(r["user"], 0) + r["gpu_hours"]
    max(totals, key=lambda k: totals[k])
  list dataset names that no run has ever trained on: |
    used = [r["dataset_id"] for r in list_runs()["runs"]]
    [d["name"] for d in list_datasets() if d["id"] not in used]
  how many GB of checkpoints belong to crashed runs, in total: |
    ids = [r["id"] for r in list_runs("crashed")["runs"]]
    sum(c["size_gb"] for c in list_checkpoints() if c["run_id"] in ids)
  run-169 is diverging, stop it: terminate_run("run-169")
  promote the highest-step checkpoint of run-149 to staging: |
    promote_checkpoint(max(list_checkpoints("run-149"), key=lambda c: c["step"])["id"], "staging")
  archive all finished runs with accuracy below 0.7: |
    for r in list_runs("finished")["runs"]:
        if r["metrics"]["accuracy"] < 0.7:
            archive_run(r["id"])
  relaunch run-155 with batch size 512: null
  book me a train to Lyon for Thursday: null
ads:
  what's cmp-27 called: get_campaign("cmp-27")["name"]
  paused campaigns, names only: |
    [c["name"] for c in list_campaigns("paused")]
  count of creatives still pending review: |
    len([c for c in list_creatives()["elements"] if c["review"]["state"] == "pending"])
  ids of the active campaigns that target Brazil: |
    [c["id"] for c in list_campaigns("active") if "BR" in c["targeting"]["countries"]]
  total ad spend for september 2026 in USD: |
    sum(r["spend_cents"] for r in get_performance("2026-09")["rows"]) / 100
  id of the campaign with the lowest cost per click in Aug 2026: |
    min(get_performance("2026-08")["rows"], key=lambda r: r["spend_cents"] / r["clicks"])["campaign_id"]
  names of campaigns with a budget over $200/day that started on or after 2026-06-01: |
    [c["name"] for c in list_campaigns()
     if c["daily_budget_cents"] > 20000 and c["starts_on"] >= "2026-06-01"]
  "sum the active campaigns' daily budgets per network, as {network: cents}": |
    totals = {}
    for c in list_campaigns("active"):
        totals[c["network"]] = totals.get(c["network"], 0) + c["daily_budget_cents"]
    totals
  what's the least common format among approved creatives: |
    formats = [c["format"] for c in list_creatives()["elements"] if c["review"]["state"] == "approved"]
    min(formats, key=lambda name: formats.count(name))
  names of the campaigns that got zero conversions in September 2026: |
    ids = [r["campaign_id"] for r in get_performance("2026-09")["rows"] if r["conversions"] == 0]
    [c["name"] for c in list_campaigns() if c["id"] in ids]
  how many clicks did the video network campaigns get altogether in 2026-08: |
    ids = [c["id"] for c in list_campaigns() if c["network"] == "video"]
    sum(r["clicks"] for r in get_performance("2026-08")["rows"] if r["campaign_id"] in ids)
  reject cr-414 with the reason "logo is cropped": reject_creative("cr-414", "logo is cropped")
  change Comet Signup's daily budget to $75: |
    set_daily_budget([c["id"] for c in list_campaigns() if c["name"] == "Comet Signup"][0], 7500)
  pause every active campaign aimed at desktop: |
    for c in list_campaigns("active"):
        if c["targeting"]["device"] == "desktop":
            pause_campaign(c["id"])
  unpause cmp-21: null
  which search keywords drove the clicks on cmp-23 in August 2026: null
