"""A real Gitea through its own document: each answer equals that of plain HTTP."""

import random

import gitea as server
import pytest

pytestmark = pytest.mark.external

REPOSITORY = "/repos/platform/api"
MANIFEST = f"""{server.MANIFEST}\
    overrides:
      "issue*": {{fixed: {{owner: platform}}}}
      "repo*": {{fixed: {{owner: platform}}}}
      issueListLabels:
        provider_config: {{select: "[].name"}}
        returns: list[str]
"""
CLOSE_STALE = """
stale = issueListIssues(repo="api", labels="stale", type="issues")
for issue in stale:
    issueEditIssue(repo="api", index=issue["number"], state="closed")
[issue["number"] for issue in stale]
"""


@pytest.fixture(scope="module")
def gitea():
    with server.running() as started:
        yield started


@pytest.fixture
def call(project, gitea, monkeypatch):
    for name, value in gitea.variables.items():
        monkeypatch.setenv(name, value)
    assert len(MANIFEST.splitlines()) <= 20
    project.write("lackpy.yaml", MANIFEST)

    def whole_result(name, *flags):
        done = project.run("call", name, "--repo", "api", *flags)
        assert done.err == ""
        return done.json

    return whole_result


def test_every_page_of_a_list(project, gitea, call):
    issues = call("issueListIssues", "--type", "issues", "--state", "all")
    assert issues == gitea.everything(f"{REPOSITORY}/issues", type="issues", state="all")
    assert len(issues) == server.OPEN_ISSUES + server.CLOSED_ISSUES
    assert project.run("tools", "show", "issueListIssues").json["returns"] == "list[Issue]"
    # Gitea counts labels in a header, but links no pages of them.
    assert call("issueListLabels", "--limit", "2") == sorted(server.LABELS)
    capped = project.run("call", "--max-pages", "1", "issueListIssues", "--repo", "api")
    assert len(capped.json) == 30 and "there may be more" in capped.err


def test_an_object_with_a_list_in_it(gitea, call):
    branch = call("repoGetBranch", "--branch", "main")
    assert branch == gitea.api.get(f"{REPOSITORY}/branches/main").json()
    status = call("repoGetCombinedStatusByRef", "--ref", "main")
    assert status == gitea.api.get(f"{REPOSITORY}/commits/main/status").json()
    assert (branch["name"], status["state"]) == ("main", "failure")


def test_an_upload(project, gitea, call):
    content = random.Random(1).randbytes(100_000)
    project.write("résumé 1.zip", content)
    (release,) = gitea.everything(f"{REPOSITORY}/releases")
    made = call(
        "repoCreateReleaseAttachment", "--id", release["id"], "--attachment", "@résumé 1.zip"
    )
    (stored,) = gitea.everything(f"{REPOSITORY}/releases/{release['id']}/assets")
    # Gitea gives the same file one address in a listing, and another as it takes it.
    assert made | {"browser_download_url": stored["browser_download_url"]} == stored
    assert made["name"] == "résumé 1.zip"
    assert gitea.api.get(made["browser_download_url"]).content == content


def test_a_program_closes_issues(project, gitea, call):
    def open_numbers(**filters):
        issues = gitea.everything(f"{REPOSITORY}/issues", type="issues", **filters)
        return {issue["number"] for issue in issues}

    before, stale = open_numbers(), open_numbers(labels="stale")
    kit = "issueListIssues,issueEditIssue"
    closed = project.run("run", "-", "--yes", "--kit", kit, stdin=CLOSE_STALE).json
    assert set(closed) == stale and len(stale) == 5
    assert open_numbers() == before - stale


def test_a_failure_has_its_status(project, call):
    failed = project.run(
        "call", "--json", "repoGetBranch", "--repo", "api", "--branch", "x", code=1
    )
    assert failed.json["error"]["status"] == 404
