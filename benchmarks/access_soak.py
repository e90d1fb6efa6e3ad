"""50 callers in 3 roles, over two replicas behind nginx, while roles are edited and a key rotates.

It checks, and does not time: nobody gets a tool or a row that is not theirs, and the audit has
exactly one line for each call. It needs nginx, Node and oidc-provider, as the tests do.

python benchmarks/access_soak.py [CALLS]
"""

import contextlib
import itertools
import json
import os
import random
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from stage import HERE, write_manifest

sys.path.insert(0, str(HERE.parent / "tests"))

import serving
from issuer import running
from support import Project, eventually, tool

CALLERS = 50
GROUPS = ("sellers", "support", "finance")
NAMES = [f"user{number}.{GROUPS[number % 3]}" for number in range(CALLERS)]
KITS = {
    "sellers": ["list_orders", "report", "bonus"],
    "support": ["list_orders", "report"],
    "finance": ["payroll", "bonus", "refund"],
}
OFFERS = [f"offer{number}" for number in range(16)]
"""The sellers' role has one of these at a time, and each edit moves it on to the next."""
EDIT_SECONDS = 1.5
RELOAD_SECONDS = 6
"""How long after an edit a replica may still go by the old roles."""
REVOCATION_SECONDS = 90


def require(condition, *facts):
    if not condition:
        raise SystemExit(f"wrong: {facts}")


def tools():
    def query(name, sql, *args):
        return tool(name, "sql", {"url": "sqlite:///shop.db", "query": sql}, ["note", *args])

    def saved(name, code, *kit):
        return tool(name, "program", {"code": code, "kit": list(kit)}, ["note"])

    seller = {"name": "seller", "type": "str | None", "default": None}
    orders = "select seller, :note note from orders where :seller is null or seller = :seller"
    return [
        query("list_orders", orders, seller),
        query("payroll", "select 'wages' secret, :note note"),
        *(query(name, "select :note note") for name in OFFERS),
        query("refund", "insert into refunds values (:clerk, :note)", "clerk") | {"grade_w": 3},
        saved("report", "everything(note=note)", "everything=list_orders"),
        saved("bonus", "payroll(note=note)", "payroll"),
    ]


class Editor:
    """Rewrites the roles, and remembers when the sellers had which offer."""

    def __init__(self, issuer):
        self._issuer = issuer
        self.edits = []
        self.edit()

    def edit(self):
        offer = OFFERS[len(self.edits) % len(OFFERS)]
        roles = {name: {"when": {"groups": name}, "kit": list(KITS[name])} for name in GROUPS}
        roles["sellers"]["kit"].append(offer)
        roles["sellers"]["fixed"] = {"list_orders": {"seller": "${caller.sub}"}}
        roles["finance"] |= {"changes": "allow", "fixed": {"refund": {"clerk": "${caller.sub}"}}}
        access = {"oidc": {"issuer": self._issuer.url, "audience": "lackpy"}, "roles": roles}
        write_manifest("next.tmp", tools=tools(), access=access)
        self.edits.append((time.monotonic(), offer))
        os.replace("next.tmp", "lackpy.yaml")

    def offers_since(self, start):
        """Those that a replica may rightly have served to a call that began at `start`."""
        offers = set()
        for moment, offer in reversed(list(self.edits)):
            offers.add(offer)
            if moment < start - RELOAD_SECONDS:
                break
        return offers


def post(connection, token, method, params):
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2025-06-18",
        "Authorization": f"Bearer {token}",
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    connection.request("POST", "/mcp", json.dumps(message), headers)
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


class Caller:
    def __init__(self, name, issuer, editor, port):
        self.name = name
        self.group = name.partition(".")[2]
        self.token = issuer.token(name)
        self.made = []
        """(note, tool, whether it succeeded) for each call."""
        self._editor = editor
        self._connection = HTTPConnection("127.0.0.1", port, timeout=120)
        self._random = random.Random(name)

    def work(self, calls):
        for number in range(calls):
            if number % 40 == 0:
                self._list()
            self._call(f"{self.name} {len(self.made)}")

    def _ask(self, method, params):
        """The result, or None for a refusal; and the tools that this caller may have had."""
        start = time.monotonic()
        status, reply = post(self._connection, self.token, method, params)
        require(status == 200, self.name, status, reply)
        theirs = set(KITS[self.group])
        if self.group == "sellers":
            theirs |= self._editor.offers_since(start)
        refused = "error" in reply or reply["result"].get("isError")
        return None if refused else reply["result"], theirs

    def _list(self):
        result, theirs = self._ask("tools/list", {})
        listed = {each["name"] for each in result["tools"]}
        require(set(KITS[self.group]) <= listed <= theirs, self.name, listed)

    def _call(self, note):
        offers = [self._editor.edits[-1][1], self._random.choice(OFFERS)]
        name = self._random.choice(
            ["list_orders"] * 3 + ["report", "payroll", "bonus", "refund"] + offers
        )
        args = {"note": note}
        if name == "list_orders" and self._random.random() < 0.3:
            args["seller"] = self._random.choice([other for other in NAMES if other != self.name])
        result, theirs = self._ask("tools/call", {"name": name, "arguments": args})
        self.made.append((note, name, result is not None))
        if self.group == "sellers" and (name == "bonus" or "seller" in args):
            require(result is None, self.name, name, args, result)
        elif name not in theirs:
            require(result is None, self.name, name, result)
        elif name not in OFFERS:
            require(result is not None, self.name, name, "was refused")
        if result is not None and name != "refund":
            self._check_rows(name, args, result["structuredContent"]["result"])

    def _check_rows(self, name, args, rows):
        require({row["note"] for row in rows} == {args["note"]}, self.name, name, rows)
        if name in ("list_orders", "report"):
            only = self.name if self.group == "sellers" else args.get("seller")
            sellers = {row["seller"] for row in rows}
            require(sellers == ({only} if only else set(NAMES)), self.name, name, sellers)


def check_audit(callers):
    lines = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    require(len({line["id"] for line in lines}) == len(lines), "an id is used twice")
    outer = {line["id"]: line for line in lines if line["parent"] is None}
    written = Counter(
        (line["caller"], line["args"]["note"], line["tool"], line["outcome"] == "ok")
        for line in outer.values()
    )
    made = Counter((caller.name, *call) for caller in callers for call in caller.made)
    require(written == made, list(written - made)[:3], list(made - written)[:3])
    inner = Counter(line["parent"] for line in lines if line["parent"] is not None)
    programs = Counter(
        number
        for number, line in outer.items()
        if line["tool"] in ("report", "bonus")
        and line["tool"] in KITS[line["caller"].split(".")[1]]
    )
    require(inner == programs, "inner calls", inner.total(), programs.total())
    outcomes = Counter(line["outcome"] for line in lines)
    print(f"audit: {len(outer):,} calls and {inner.total():,} inner ones: {dict(outcomes)}")


def check_refunds(callers):
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        stored = sorted(database.execute("select clerk, note from refunds"))
    made = [
        (caller.name, note)
        for caller in callers
        for note, name, succeeded in caller.made
        if name == "refund" and succeeded
    ]
    require(stored == sorted(made), "refunds", len(stored), len(made))
    print(f"database: {len(stored):,} refunds, each under its own caller's name")


def check_revoked(token, replicas):
    def both_refuse():
        time.sleep(1)
        replies = [serving.send(each, "ping", headers=serving.bearer(token)) for each in replicas]
        return {reply.status_code for reply in replies} == {401}

    eventually(both_refuse, REVOCATION_SECONDS)
    print("both replicas refuse a token of the retired key")


@contextlib.contextmanager
def editing(editor):
    finished = threading.Event()

    def keep_editing():
        while not finished.wait(EDIT_SECONDS):
            editor.edit()

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(keep_editing)
        try:
            yield
        finally:
            finished.set()
        work.result()


def rotate_meanwhile(issuer, callers, calls):
    """A new key after a quarter of the calls. Callers change over one by one, as they work."""
    eventually(lambda: sum(len(caller.made) for caller in callers) >= calls // 4, 3600)
    issuer.control("rotate")
    for caller in callers:
        caller.token = issuer.token(caller.name)
    time.sleep(RELOAD_SECONDS)  # For the requests that are under way with an old token.
    issuer.control("retire")


def main(calls):
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        os.environ["LACKPY_CACHE_DIR"] = os.path.abspath("cache")
        with contextlib.closing(sqlite3.connect("shop.db")) as database, database:
            database.execute("pragma journal_mode = wal")
            database.executescript("create table orders(seller); create table refunds(clerk, note)")
            database.executemany("insert into orders values (?)", itertools.product(NAMES))
        issuer = stack.enter_context(running())
        editor = Editor(issuer)
        project = stack.enter_context(contextlib.closing(Project(Path.cwd())))
        flags = ("--allow-changes", "--audit", "audit.jsonl")
        replicas = [serving.start(project, *flags) for _ in range(2)]
        front = urlsplit(serving.behind_nginx(project, *replicas)).port
        callers = [Caller(name, issuer, editor, front) for name in NAMES]
        old_token = callers[0].token
        threading.Thread(
            target=rotate_meanwhile, args=(issuer, callers, calls), daemon=True
        ).start()
        with editing(editor), ThreadPoolExecutor(CALLERS) as pool:
            list(pool.map(lambda caller: caller.work(calls // CALLERS), callers))
        offers = {name for caller in callers for _, name, ok in caller.made if ok} & set(OFFERS)
        require(len(offers) > 1, "no edit of the roles took effect")
        print(f"{len(editor.edits) - 1} role edits; nobody got a tool or a row that was not theirs")
        check_audit(callers)
        check_refunds(callers)
        check_revoked(old_token, replicas)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
