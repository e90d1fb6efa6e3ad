"""`--changes` and `--audit` on the command line, and `approve=` in the Python API."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from support import tool

from lackpy_cli.errors import ApprovalDenied

COMMANDS = {
    "call": ["call", "--yes", "touch", "--path", "made"],
    "saved": ["call", "--yes", "chore"],
    "run": ["run", "chore.py", "--yes"],
    "apply": ["apply", "plan.json", "--yes"],
    "test": ["test", "--allow-changes"],
}


@pytest.fixture
def service(project):
    project.write("chore.py", "touch('made')")
    case = {"args": {"path": "made"}}
    project.declare(
        tool("touch", "command", {"argv": ["touch", "{path}"]}, ["path"], grade_w=3, tests=[case]),
        tool("chore", "program", {"file": "chore.py", "kit": ["touch"]}),
    )
    service = project.service()
    service.plan_file(service.execute("chore()", dry_run=True), None).write(Path("plan.json"))
    return service


def audited():
    lines = map(json.loads, Path("audit").read_text().splitlines())
    return [line["outcome"] for line in lines if line["tool"] == "touch"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_obeys_deny_and_keeps_an_audit(project, service, command):
    words, variables = COMMANDS[command], {"LACKPY_CHANGES": "deny", "LACKPY_AUDIT": "audit"}
    said = project.run("--changes", "allow", *words, env=variables, code=3).err
    assert "--plan" in said and not os.path.exists("made")
    project.run("--audit", "audit", *words)
    assert os.path.exists("made") and audited() == ["denied", "ok"]


def test_under_deny_a_plan_can_be_written(project, service):
    project.run("--changes", "deny", "call", "--plan", "new.json", "chore")
    assert json.loads(Path("new.json").read_text())["calls"][0]["args"] == {"path": "made"}


def test_under_ask_a_call_needs_approval(project, service):
    said = project.run("--changes", "ask", "call", "touch", "--path", "made", code=3).err
    assert 'touch(path="made")' in said and not os.path.exists("made")


def test_a_misspelt_rule_allows_nothing(project, service):
    assert "deny" in project.run("call", "chore", env={"LACKPY_CHANGES": "denied"}, code=2).err


@pytest.mark.parametrize(("name", "args"), [("touch", {"path": "made"}), ("chore", {})])
def test_a_services_approve_is_asked_about_a_single_call(project, service, name, args):
    answers, asked = [False, True], []

    async def approve(plan):
        asked.append(str(plan))
        return answers.pop(0)

    service = project.service(approve=approve)
    assert asyncio.run(service.call("find_files", pattern="made")) == []
    with pytest.raises(ApprovalDenied):
        asyncio.run(service.call(name, **args))
    assert not os.path.exists("made")
    asyncio.run(service.call(name, **args))
    assert os.path.exists("made") and asked == ['touch(path="made")'] * 2
