import copy
import json
import os
from pathlib import Path

import pytest
from support import Answer, optional, tool

ANA = {"sub": "ana", "groups": ["staff"]}
ONCALL = {"sub": "ben", "groups": ["oncall"]}
ACCESS = {
    "roles": {
        "viewer": {
            "when": {"groups": "staff"},
            "kit": ["orders", "report"],
            "fixed": {"orders": {"seller": "${caller.sub}"}},
        },
        "oncall": {"when": {"groups": "oncall"}, "kit": ["orders", "refund"], "changes": "ask"},
    }
}


def declare(project, access=ACCESS, **cases):
    tools = [
        tool("orders", "program", {"code": "[seller]"}, [optional("seller")]),
        tool("report", "program", {"code": "orders()", "kit": ["orders"]}),
        tool("refund", "command", {"argv": ["touch", "refunded"]}, grade_w=3),
    ]
    tested = [each | {"tests": cases.get(each["name"], [])} for each in tools]
    project.declare(*tested, **({"access": access} if access else {}))


def verdicts(project):
    lines = project.run("test", code=None).out.splitlines()
    return [line.split()[0] for line in lines if not line.startswith(" ")]


def test_a_case_runs_under_its_callers_roles(project):
    declare(
        project,
        orders=[
            {"as": ANA, "equals": ["ana"]},
            {"as": ANA, "args": {"seller": "ben"}, "error": "denied"},
            {"as": {"groups": ["staff"]}, "error": "denied"},
            {"as": {"sub": "stranger"}, "error": "denied"},
            {"as": ONCALL, "args": {"seller": "ana"}, "equals": ["ana"]},
        ],
        report=[{"as": ANA, "equals": ["ana"]}, {"equals": [None]}],
        refund=[{"as": ANA, "error": "denied"}],
    )
    assert verdicts(project) == ["passed"] * 8


def test_a_denial_that_does_not_happen_fails_and_changes_nothing(project):
    denied = {"as": ONCALL, "error": "denied"}
    declare(project, orders=[denied, {"as": {}}], refund=[denied, {"as": ONCALL}])
    assert verdicts(project) == ["failed", "failed", "failed", "skipped"]
    assert not os.path.exists("refunded")
    declare(project, None, refund=[denied])
    assert verdicts(project) == ["failed"]
    assert [code for _, code in project.problems()] == ["bad-access"]


def test_a_servers_own_refusal_does_not_pass_for_the_roles(project, web):
    web.answers(Answer({"message": "permission denied"}, 403))
    cases = [{"as": ANA, "error": "denied"}, {"error": "denied"}]
    access = {"roles": {"all": {"kit": ["t"]}}}
    project.declare(tool("t", "rest", {"url": web.url}, tests=cases), access=access)
    assert verdicts(project) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("role", "change", "widened"),
    [
        ("viewer", {"kit": ["orders", "report", "refund"]}, True),
        ("viewer", {"fixed": {}}, True),
        ("oncall", {"changes": "allow"}, True),
        ("oncall", {"changes": "deny"}, False),
        ("viewer", {"kit": ["orders"]}, False),
    ],
)
def test_the_lock_marks_access_that_widens(project, role, change, widened):
    declare(project)
    project.run("lock")
    access = copy.deepcopy(ACCESS)
    access["roles"][role] |= change
    declare(project, access)
    (line,) = project.run("lock", "--check", code=1).out.splitlines()
    assert line.startswith(f"changed  role {role}: ")
    assert line.endswith("[ACCESS WIDENED]") == widened


def test_the_lock_holds_no_token_and_sees_access_go(project):
    declare(project, ACCESS | {"tokens": {"nightly": {"token": "written-in-the-file"}}})
    project.run("lock")
    project.run("lock", "--check")
    locked = Path("lackpy.lock").read_text()
    assert "nightly" in json.loads(locked)["access"]["tokens"] and "written-in" not in locked
    declare(project, None)
    assert "[ACCESS WIDENED]" in project.run("lock", "--check", code=1).out


def test_a_rename_carries_a_roles_kit_and_restrictions_along(project):
    declare(project, report=[{"as": ANA, "equals": ["ana"]}])
    project.run("tools", "rename", "orders", "sales")
    assert (project.problems(), verdicts(project)) == ([], ["passed"])
    access = copy.deepcopy(ACCESS)
    access["roles"]["viewer"]["fixed"] = {"ord*": {"seller": "${caller.sub}"}}
    declare(project, access)
    assert "restriction" in project.run("tools", "rename", "orders", "sales", code=2).err
