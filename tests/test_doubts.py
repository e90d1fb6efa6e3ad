"""What the planner makes of a small model's mistakes. The model is scripted, to make them."""

import pytest
from support import ROOT, tool

from lackpy_cli.planner.models import base

BUGS = 'list_issues("open", "bug")'
ONLY_BUGS = '[i for i in list_issues("open") if i["labels"] == ["bug"]]'
CLOSE_ALL = f'[close_issue(i["number"]) for i in {BUGS}]'


class Scripted:
    """It writes the first answer; the others are ever less likely rivals to it."""

    def __init__(self, answers):
        self.answers = [
            f" {kind}:\n    {f'return {code}' if code else 'raise'}\n" for kind, code in answers
        ]

    def complete(self, fixed, rest, enough):
        if rest.endswith("\n"):
            return []
        rivals = [(text, -0.5 * n) for n, text in enumerate(self.answers[1:], 1)]
        return [base.Token(self.answers[0], 0, rivals)]


@pytest.fixture
def plan(project, monkeypatch):
    def fulfil(intent, *answers):
        monkeypatch.setattr(base, "load", lambda identity: Scripted(answers))
        service = project.service(manifests=ROOT / "manifests")
        return service.fulfil(intent, "triage", dry_run=True, fresh=True)

    return fulfil


@pytest.mark.parametrize(
    ("intent", "kind", "wrong", "right"),
    [
        ("close the open bugs", "Action", f'close_issue({BUGS}[0]["number"])', CLOSE_ALL),
        ("count the open bugs", "int", 'len(list_issues("open"))', f"len({BUGS})"),
        ("count the open bugs", "int", BUGS, f"len({BUGS})"),
        ("count the open bugs", "int", f'sum(i["votes"] for i in {BUGS})', f"len({BUGS})"),
        ("number of open bugs", "int", f'sum(i["number"] for i in {BUGS})', f"len({BUGS})"),
        ("list the open bugs", "list[Issue]", ONLY_BUGS, BUGS),
        ("search for open bugs", "list[Issue]", 'search_issues("bug")', BUGS),
        ("get issue 4", "Issue", "get_issue(3)", "get_issue(4)"),
        ("get issue 4", "Issue", "close_issue(4)", "get_issue(4)"),
        ("the title of issue 4", "str", 'get_issue(4)["name"]', 'get_issue(4)["title"]'),
        ("search for 'slow'", "list[Issue]", 'search_issues("Zephyr")', 'search_issues("slow")'),
    ],
)
def test_a_doubtful_program_yields_to_a_less_likely_one(plan, intent, kind, wrong, right):
    assert plan(intent, (kind, wrong), (kind, right)).program == right


def test_with_nothing_better_it_declines_and_says_why(plan):
    outcome = plan("close the open bugs", ("Action", f'close_issue({BUGS}[0]["number"])'))
    assert "only the first of several" in str(outcome.error) and outcome.plan is None


def test_a_change_that_the_model_would_rather_decline_is_declined(plan):
    outcome = plan("issue 3", ("Action", None), ("Action", "close_issue(3)"))
    assert "finds no way" in str(outcome.error) and outcome.plan is None


def test_a_change_aimed_at_a_category_is_declined(project, monkeypatch):
    project.write(
        "m.py", "def pets(): return [{'name': 'Rex', 'kind': 'dog'}]\ndef feed(name): ..."
    )
    project.declare(
        tool("pets", "python", {"module": "m", "function": "pets"}, returns="list[Pet]"),
        tool("feed", "python", {"module": "m", "function": "feed"}, ["name"], grade_w=3),
        types={"Pet": {"name": "str", "kind": "str"}},
    )
    monkeypatch.setattr(base, "load", lambda identity: Scripted([("Action", 'feed("dog")')]))
    assert "'dog' is no name" in str(project.service().fulfil("feed the dogs", "pets,feed").error)
