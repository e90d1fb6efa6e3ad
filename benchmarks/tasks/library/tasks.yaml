# These tasks are model-written and model-labelled; no person has checked them. All data is invented.
# For each kit: a request, and a program that answers it (null where the kit cannot).
catalog:
  any books with river in the title?: search_books("river")
  get me the record for book 6: get_book(6)
  show the cooking books: list_books("cooking")
  who wrote book 8: get_book(8)["author"]
  titles of everything published before 2000: '[b["title"] for b in list_books() if b["year"] < 2000]'
  how many mystery titles do we carry?: len(list_books("mystery"))
  add up the copies of all fantasy books: sum(b["copies"] for b in list_books("fantasy"))
  what's the longest book by page count? title only: max(list_books(), key=lambda b:b["pages"])["title"]
  ids of Wenna Pike books with at least 2 copies: '[b["id"] for b in list_books() if b["author"] == "Wenna Pike" and b["copies"] >= 2]'
  dict of author -> number of titles: |-
    counts = {}
    for b in list_books():
        counts[b["author"]] = counts.get(b["author"], 0) + 1
    counts
  remove book 5 from the catalog: null
lending:
  look up member C13: get_member("C13")
  list overdue loans: list_loans("overdue")
  sum of the fines on overdue loans: sum(x["fine"] for x in list_loans("overdue"))
  count the loans that were never renewed: len([x for x in list_loans() if x["renewals"] == 0])
  title of the book on loan 57: get_book(get_loan(57)["book_id"])["title"]
  I need the email of whoever has the loan with the highest fine: get_member(max(list_loans(), key=lambda x:x["fine"])["card"])["email"]
  names of members with an overdue loan: '[get_member(x["card"])["name"] for x in list_loans("overdue")]'
  ids of the active loans held by members of the Central branch: '[x["id"] for x in list_loans("active") if get_member(x["card"])["branch"] == "Central"]'
counter:
  renew loan 53: renew_loan(53)
  mark loan 54 returned and message C13 "Thanks, got it back": return_loan(54), message_member("C13", "Thanks, got it back")
  renew all active loans that have fewer than 2 renewals: '[renew_loan(x["id"]) for x in list_loans("active") if x["renewals"] < 2]'
  send "Please bring your book back" to everyone who has an overdue loan with a fine above 3: '[message_member(x["card"], "Please bring your book back") for x in list_loans("overdue") if x["fine"] > 3]'
  waive the fine on loan 52: null
transit:
  next trams from Old Mill: next_departures("Old Mill")
  how many km is Quayside to Airfield and back?: trip_km("Quayside", "Airfield") * 2
  which stop is closest to Campus, out of Quayside, Old Mill and Airfield: min(["Quayside", "Old Mill", "Airfield"], key=lambda s:trip_km("Campus", s))
  book me a table for four at 7pm: null
read_file,find_files:
  cat handbook/closing.md: read_file("handbook/closing.md")
  what .md files are there under handbook, subfolders included: find_files("handbook/**/*.md")
  grep ERROR in logs/kiosk.log, give me the matching lines: '[x for x in read_file("logs/kiosk.log").splitlines() if "ERROR" in x]'
  what's loan_days set to in conf/kiosk.json: "21"
  total of the visitors column in lists/visitors.csv: sum(int(x.split(",")[1]) for x in read_file("lists/visitors.csv").splitlines()[1:])
  how many distinct lines does lists/wishes.txt have?: len(set(read_file("lists/wishes.txt").splitlines()))
  paths of the logs/*.log files that contain a WARN: '[p for p in find_files("logs/*.log") if "WARN" in read_file(p)]'
  line count for each .log file in logs, as a dict keyed by path: '{p: len(read_file(p).splitlines()) for p in find_files("logs/*.log")}'
  delete logs/gate.log: null
read_file,find_files,write_file,edit_file:
  swap "retries=3" for "retries=5" in conf/mailer.ini: edit_file("conf/mailer.ini", "retries=3", "retries=5")
  write "Closed on Monday" to notice.txt: write_file("notice.txt", "Closed on Monday")
  save an uppercased copy of handbook/fines.md as handbook/fines-sign.md: write_file("handbook/fines-sign.md", read_file("handbook/fines.md").upper())
