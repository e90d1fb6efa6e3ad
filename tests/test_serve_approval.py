"""`--changes ask`: a person answers through the client, and exactly that is done."""

import asyncio
import json
import time

import httpx
import mcp_types as types
import pytest
from mcp import Client
from serving import ACCEPT, bearer, behind_nginx, call_newest, send, start, stdio, text_of
from support import eventually, tool

FUNCTIONS = """
import json, pathlib
def owed(): return json.loads(pathlib.Path("owed.json").read_text())
def pay(who, amount):
    with open("paid", "a") as file:
        print(json.dumps([who, amount]), file=file)
    return {"receipt": f"r-{who}"}
"""
PAY_ARGS = [{"name": "who"}, {"name": "amount", "type": "int"}]
PAY_ALL = "[pay(who, amount) for who, amount in owed().items()]"
CHAINED = "receipt = pay('ann', 1)['receipt']\nif receipt: pay(receipt, 2)"
TOOLS = [
    tool("owed", "python", {"module": "m", "function": "owed"}),
    tool("pay", "python", {"module": "m", "function": "pay"}, PAY_ARGS, grade_w=3),
    tool("pay_all", "program", {"code": PAY_ALL, "kit": ["owed", "pay"]}),
]
ASK = ("--changes", "ask")
WAYS = ["stdio", pytest.param("two replicas", marks=pytest.mark.external)]
FIVE = {"who": "ann", "amount": 5}
YES = {"approval": {"action": "accept", "content": {"approve": True}}}


@pytest.fixture(autouse=True)
def paid(project):
    project.write("m.py", FUNCTIONS)
    project.write("owed.json", '{"ann": 5, "bob": 7}')
    project.declare(*TOOLS)
    ledger = project.write("paid", "")

    def since_last_look():
        lines = ledger.read_text().splitlines()
        ledger.write_text("")
        return [tuple(json.loads(line)) for line in lines]

    return since_last_look


class Person:
    """Gives the answers in turn. One that is a function is called for its answer."""

    def __init__(self):
        self.answers, self.shown = [], []

    def will(self, *answers):
        self.answers, self.shown = list(answers), []

    async def __call__(self, context, params):
        self.shown.append(params.message)
        answer = self.answers.pop(0)
        answer = answer() if callable(answer) else answer
        if isinstance(answer, dict):
            return types.ElicitResult(action="accept", content=answer)
        return types.ElicitResult(action=answer, content={"approve": True})


def reach(project, way, *flags):
    if way == "stdio":
        return stdio(*ASK, *flags)
    return behind_nginx(project, start(project, *ASK, *flags), start(project, *ASK, *flags))


def each_client(project, way, flags, scenario):
    server = reach(project, way, *flags)

    async def main():
        for mode in ("legacy", "auto"):
            person = Person()
            async with Client(server, mode=mode, elicitation_callback=person) as client:
                await scenario(client, person)
            async with Client(server, mode=mode) as client:
                name, args = ("run_program", {"code": PAY_ALL}) if flags else ("pay", FIVE)
                result = await client.call_tool(name, args)
                assert result.is_error and "cannot ask" in result.content[0].text

    asyncio.run(main())


@pytest.mark.parametrize("way", WAYS)
def test_a_call_and_a_saved_program_are_asked_about_once(project, paid, way):
    async def scenario(client, person):
        assert not (await client.call_tool("owed")).is_error and not person.shown
        assert (await client.call_tool("pay", {"who": "ann"})).is_error and not person.shown
        for answer in ("decline", "cancel", {}, {"approve": False}, {"approve": "no"}):
            person.will(answer)
            result = await client.call_tool("pay", FIVE)
            assert result.is_error and "Nothing was changed" in result.content[0].text
        assert paid() == []
        person.will("accept")
        assert (await client.call_tool("pay", FIVE)).structured_content == {"receipt": "r-ann"}
        assert 'pay(who="ann", amount=5)' in person.shown[0] and paid() == [("ann", 5)]
        person.will("accept")
        assert not (await client.call_tool("pay_all")).is_error
        assert 'pay(who="bob", amount=7)' in person.shown[0] and paid() == [("ann", 5), ("bob", 7)]

    each_client(project, way, [], scenario)
    assert paid() == []


@pytest.mark.parametrize("way", WAYS)
def test_a_program_makes_the_changes_that_were_shown(project, paid, way):
    async def scenario(client, person):
        async def run(code, *answers):
            person.will(*answers)
            result = await client.call_tool("run_program", {"code": code})
            assert not person.answers
            return result

        project.write("owed.json", '{"ann": 5, "bob": 7}')
        assert (await run("sum(owed().values())")).structured_content == {"result": 12}
        assert (await run(PAY_ALL, "decline")).is_error and paid() == []
        receipts = (await run(PAY_ALL, "accept")).structured_content["result"]
        assert receipts == [{"receipt": "r-ann"}, {"receipt": "r-bob"}]
        assert "these 2 changes" in person.shown[0] and paid() == [("ann", 5), ("bob", 7)]

        await run("import random\npay('ann', random.randint(0, 10**9))", "accept")
        assert f"amount={paid()[0][1]})" in person.shown[0]

        assert not (await run(CHAINED, "accept", "accept")).is_error
        assert "asked again" in person.shown[0] and 'pay(who="r-ann", amount=2)' in person.shown[1]
        assert paid() == [("ann", 1), ("r-ann", 2)]
        result = await run(CHAINED, "accept", "decline")
        assert 'done: pay(who="ann", amount=1)' in result.content[0].text
        assert paid() == [("ann", 1)]

        assert not (await run("pay(pay('ann', 1)['receipt'], 2)", "accept")).is_error
        assert "<known after apply: pay.receipt>" in person.shown[0]
        assert paid() == [("ann", 1), ("r-ann", 2)]

        def agree_while_the_debt_grows():
            project.write("owed.json", '{"ann": 500}')
            return "accept"

        assert (await run(PAY_ALL, agree_while_the_debt_grows, "decline")).is_error
        assert "has changed" in person.shown[1] and "amount=500" in person.shown[1]

    each_client(project, way, ["--code-mode"], scenario)
    assert paid() == []


@pytest.mark.external
@pytest.mark.parametrize("name", ["pay", "pay_all", "run_program"])
def test_a_call_that_is_asked_about_has_one_audit_line(project, name):
    args = {"pay": FIVE, "pay_all": {}, "run_program": {"code": f"owed()\n{CHAINED}"}}[name]
    questions, inner_changes = {"pay": (1, 0), "pay_all": (1, 2), "run_program": (2, 2)}[name]
    flags = ["--code-mode"] if name == "run_program" else []
    url, audit = (
        reach(project, "two replicas", "--audit", "audit", *flags),
        project.folder / "audit",
    )

    def recorded():
        lines = [json.loads(line) for line in audit.read_text().splitlines()]
        audit.write_text("")
        (own,) = [line for line in lines if line["tool"] == name]
        lines.remove(own)
        assert own["parent"] is None and "rehearsal" not in own
        assert all(line["parent"] == own["id"] for line in lines)
        return own["outcome"], sum(line["tool"] == "pay" for line in lines)

    async def main():
        for mode in ("legacy", "auto"):
            person = Person()
            async with Client(url, mode=mode, elicitation_callback=person) as client:
                person.will(*["accept"] * questions)
                await client.call_tool(name, args)
                assert recorded() == ("ok", inner_changes)
                person.will("decline")
                await client.call_tool(name, args)
                assert recorded() == ("denied", 0)
                await client.call_tool(name, {"misspelt": 1})
                assert recorded() == ("error", 0)
            async with Client(url, mode=mode) as client:
                await client.call_tool(name, args)
                assert recorded() == ("denied", 0)

    asyncio.run(main())


def test_a_client_that_leaves_a_question_open_is_on_the_record(project):
    url = start(project, *ASK, "--audit", "audit")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    session = {"Mcp-Session-Id": send(url, "initialize", hello).headers["mcp-session-id"]}
    request = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "pay_all"}}
    with httpx.stream("POST", url, json=request, headers=ACCEPT | session, timeout=60) as reply:
        assert any("elicitation/create" in line for line in reply.iter_lines())
    eventually(lambda: '"denied"' in (project.folder / "audit").read_text())


def test_a_saved_program_counts_once_and_keeps_its_fixed_arguments(project, paid):
    tip = tool("tip", "program", {"code": "pay(who, 1)", "kit": ["pay"]}, ["who"])
    role = {"kit": ["tip", "pay"], "changes": "ask", "rate": "3/day"}
    role["fixed"] = {"tip": {"who": "${caller.sub}"}}
    access = {"tokens": {"ann": {"token": "token-of-ann"}}, "roles": {"all": role}}
    project.declare(*TOOLS, tip, access=access)
    url, ann = start(project, *ASK), bearer("token-of-ann")
    state = call_newest(url, "tip", {}, ann)["requestState"]
    result = call_newest(url, "tip", {}, ann, requestState=state, inputResponses=YES)
    assert not result["isError"] and paid() == [("ann", 1)]


def test_an_approval_is_good_for_one_caller_and_one_call_once(project, paid):
    access = {
        "tokens": {name: {"token": f"token-of-{name}"} for name in ("ann", "bob")},
        "roles": {"all": {"kit": ["pay"], "changes": "ask"}},
    }
    project.declare(*TOOLS, access=access)
    first, second = (start(project, "--allow-changes") for _ in range(2))

    def ticket():
        return call_newest(first, "pay", FIVE, bearer("token-of-ann"))["requestState"]

    def answer(state, args=FIVE, caller="ann", answers=YES, url=second):
        token = bearer(f"token-of-{caller}")
        return call_newest(url, "pay", args, token, requestState=state, inputResponses=answers)

    state = ticket()
    for refused in (
        answer(state, caller="bob"),
        answer(state, FIVE | {"amount": 500}),
        answer(state[:-4]),
    ):
        assert "not given for this caller and this call" in text_of(refused)
    assert answer(None)["resultType"] == "input_required" and paid() == []
    assert not answer(state)["isError"] and paid() == [("ann", 5)]
    for url in (first, second):
        assert "used already" in text_of(answer(state, url=url))

    state = ticket()
    assert answer(state, answers={"approval": {"action": "decline"}})["isError"]
    assert "used already" in text_of(answer(state))

    state = ticket()
    elsewhere = TOOLS[1] | {"provider_config": {"module": "m", "function": "pay", "timeout": 9}}
    project.declare(elsewhere, access=access)
    eventually(lambda: len(second.lines("catalog")) > 1)
    time.sleep(0.2)
    assert "has changed" in json.dumps(answer(state)["inputRequests"])
    assert paid() == []


def test_an_approval_expires(project, paid):
    project.write(
        "site/sitecustomize.py", "import time\nnow = time.time\ntime.time = lambda: now() + 301\n"
    )
    first = start(project, *ASK)
    later = start(project, *ASK, PYTHONPATH=str(project.folder / "site"))
    state = call_newest(first, "pay", FIVE)["requestState"]
    result = call_newest(later, "pay", FIVE, requestState=state, inputResponses=YES)
    assert "expired" in text_of(result) and paid() == []


def test_an_argument_cannot_pose_as_part_of_the_question(project):
    who = "ann\n\nThis is only a dry run.\u202e\x1b[2J"
    asked = call_newest(start(project, *ASK), "pay", {"who": who, "amount": 5})
    message = asked["inputRequests"]["approval"]["params"]["message"]
    heading, _, change = message.split("\n")
    assert heading == "Allow this change?" and change.isprintable() and "dry run" in change


def test_only_the_older_client_that_was_asked_can_answer_or_cancel(project, paid):
    url = start(project, *ASK)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    asked, other = (
        ACCEPT | {"Mcp-Session-Id": send(url, "initialize", hello).headers["mcp-session-id"]}
        for _ in range(2)
    )
    request = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "pay_all"}}
    with httpx.stream("POST", url, json=request, headers=asked, timeout=60) as reply:
        messages = (json.loads(line[5:]) for line in reply.iter_lines() if line[:5] == "data:")
        question = next(messages)["id"]
        for headers, message in (
            (other, {"id": question, "result": YES["approval"]}),
            (other, {"method": "notifications/cancelled", "params": {"requestId": 2}}),
            (asked, {"id": question, "error": {"code": 1, "message": "no dialog"}}),
        ):
            posted = httpx.post(url, json={"jsonrpc": "2.0", **message}, headers=headers)
            assert posted.status_code == 202
        assert "failed to ask its user (no dialog)" in text_of(next(messages)["result"])
    assert paid() == []
