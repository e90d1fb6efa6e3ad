# These tasks are model-written and model-labelled.
# For each kit: an intent, and a program that answers it (null where the kit cannot).
builds:
  bring up build 817: get_build(817)
  show the failed builds on main: list_builds("main", "failed")
  list artifacts for 814: list_artifacts(814)
  what runners do we have? full records please: list_runners()
  who triggered build 813?: get_build(813)["triggered_by"]
  count the builds that teo triggered: len([b for b in list_builds() if b["triggered_by"] == "teo"])
  builds that took longer than 500 seconds, just the ids: '[b["id"] for b in list_builds() if b["duration_s"] > 500]'
  how many cores do the online runners have between them?: sum(r["cores"] for r in list_runners() if r["online"])
  I need the names of all runners tagged docker: '[r["name"] for r in list_runners() if "docker" in r["tags"]]'
  id of the quickest build that passed: 'min(list_builds(status="passed"), key=lambda b: b["duration_s"])["id"]'
  give me a dict of branch -> number of builds: '{n: len(list_builds(n)) for n in {b["branch"] for b in list_builds()}}'
  how long did build 814 take, in minutes?: get_build(814)["duration_s"] / 60
  what OS was build 812 run on?: get_runner(get_build(812)["runner"])["os"]
  ids of the builds whose runner is now offline: '[b["id"] for b in list_builds() if not get_runner(b["runner"])["online"]]'
  how many MB of artifacts did the failed builds upload altogether?: sum(a["size_mb"] for b in list_builds(status="failed") for a in list_artifacts(b["id"]))
  which builds produced an app.tar.gz? ids only: '[b["id"] for b in list_builds() if any(a["filename"] == "app.tar.gz" for a in list_artifacts(b["id"]))]'
  names of the runners that have never run a build: '[r["name"] for r in list_runners() if r["name"] not in [b["runner"] for b in list_builds()]]'
  kick off a new build of the release branch: null
build_admin:
  rerun 818: retry_build(818)
  retry all of teo's failed builds: '[retry_build(b["id"]) for b in list_builds(status="failed") if b["triggered_by"] == "teo"]'
  pin the passed builds on main with the reason "audit 2031": '[pin_build(b["id"], "audit 2031") for b in list_builds("main", "passed")]'
  merge fix-cache into main: null
runner_admin:
  look up runner cedar: get_runner("cedar")
  tag hazel with "retiring" and pause it: tag_runner("hazel", "retiring"), pause_runner("hazel")
  pause any linux runner with fewer than 8 cores: '[pause_runner(r["name"]) for r in list_runners() if r["os"] == "linux" and r["cores"] < 8]'
  how much free disk space is left on elm?: null
images:
  search the registry for builder: search_images("builder")
  latest tag of edge-proxy?: get_image("edge-proxy")["latest_tag"]
  how many MB bigger is rust-builder than node-builder?: get_image("rust-builder")["size_mb"] - get_image("node-builder")["size_mb"]
  page whoever is on call tonight: null
read_file,find_files:
  cat runbooks/rollback.md: read_file("runbooks/rollback.md")
  which .log files are there in logs/?: find_files("logs/*.log")
  get the database pool_size out of deploy/prod.json: |-
    import json
    json.loads(read_file("deploy/prod.json"))["database"]["pool_size"]
  how many lines in logs/compile.log start with WARN?: len([s for s in read_file("logs/compile.log").splitlines() if s.startswith("WARN")])
  what's the last line of logs/publish.log: read_file("logs/publish.log").splitlines()[-1]
  flaky.txt has one test name per line, list them without duplicates: sorted(set(read_file("flaky.txt").splitlines()))
  which files in logs/ mention ERROR? just the paths: '[p for p in find_files("logs/*") if "ERROR" in read_file(p)]'
  sum replicas across all the json files in deploy/: |-
    import json
    sum(json.loads(read_file(p))["replicas"] for p in find_files("deploy/*.json"))
  number of markdown files under runbooks, subfolders included: len(find_files("runbooks/**/*.md"))
read_file,find_files,write_file,edit_file:
  swap "north-2" for "east-3" in deploy/staging.json: edit_file("deploy/staging.json", "north-2", "east-3")
