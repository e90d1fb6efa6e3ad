"""Test cases for programs: tools are stubbed, and the planned changes are compared."""

import os

import pytest
from support import tool

from lackpy_cli.authoring.cases import run_cases

CHORE = """
for alert in alerts():
    made = silence(alert["name"])
    if strict and not made["id"]: break
    note(f"silenced as {made['id']}")
"""
NOWHERE = {"url": "${UNSET}/x"}
ALERTS = {"alerts": [{"name": "disk"}]}
BROKEN = {"alerts": [{"name": "disk"}, {}]}
SILENCE = {"tool": "silence", "args": {"name": "disk"}}


def note(text):
    return {"tool": "note", "args": {"text": f"silenced as {text}"}}


def result_of(project, case):
    project.write("chore.py", CHORE)
    hours = {"name": "hours", "type": "int", "default": 2}
    project.declare(
        tool("alerts", "rest", NOWHERE),
        tool("silence", "rest", NOWHERE | {"method": "POST"}, ["name", hours], grade_w=3),
        tool("note", "command", {"argv": ["touch", "{text}"]}, ["text"], grade_w=3),
        tool(
            "chore",
            "program",
            {"file": "chore.py", "kit": ["alerts", "silence", "note"]},
            [{"name": "strict", "type": "bool", "default": False}],
            tests=[case],
        ),
    )
    (result,) = run_cases(project.service(), ["*"], record=False, live=False, allow_changes=True)
    assert sorted(os.listdir()) == ["chore.py", "lackpy.yaml"]
    return result


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"stubs": ALERTS, "changes": [SILENCE, note("<known after apply: silence.id>")]}, ""),
        ({"stubs": ALERTS | {"silence": {"id": 7}}, "changes": [SILENCE, note(7)]}, ""),
        ({"stubs": ALERTS, "changes": [{"tool": "silence"}, {"tool": "note"}]}, ""),
        ({"stubs": {"alerts": []}, "changes": []}, ""),
        ({"stubs": {"alerts": [{}]}, "error": "KeyError"}, ""),
        ({"stubs": ALERTS}, ""),
        ({"stubs": ALERTS | {"silence": {"id": 7}}, "changes": [SILENCE, note(8)]}, "change 2"),
        ({"stubs": ALERTS, "changes": [SILENCE]}, "expected 1 change, got 2"),
        ({"stubs": BROKEN, "changes": [SILENCE, {"tool": "note"}], "error": "KeyError"}, ""),
        ({"stubs": BROKEN, "changes": [], "error": "KeyError"}, "got 2"),
        ({"stubs": ALERTS, "changes": []}, "got 2"),
        ({"stubs": ALERTS, "changes": [SILENCE], "args": {"strict": True}}, "partial after"),
        ({"stubs": {"alert": []}, "changes": []}, 'did you mean "alerts"'),
        ({"changes": []}, "UNSET"),
    ],
)
def test_a_case_compares_the_plan_and_makes_no_change(project, case, reason):
    result = result_of(project, case)
    assert result.verdict == ("failed" if reason else "passed") and reason in result.reason


@pytest.mark.parametrize(
    ("part", "verdict"), [(["cluster"], "passed"), ("cluster", "passed"), (["up"], "failed")]
)
def test_contains_takes_the_keys_of_an_object(project, part, verdict):
    status = tool("status", "program", {"code": "{'cluster': 'up'}"}, tests=[{"contains": part}])
    project.declare(status)
    (result,) = run_cases(project.service(), ["*"], record=False, live=False, allow_changes=False)
    assert result.verdict == verdict


@pytest.mark.parametrize(
    ("config", "cause"),
    [({}, "either"), ({"code": "1", "file": "a.py"}, "either"), ({"file": "a.py"}, "cannot read")],
)
def test_a_program_needs_its_code(project, config, cause):
    project.declare(tool("chore", "program", config))
    assert cause in str(project.service().execute("chore()").error)
