"""A real Gitea on loopback, with a small team's repositories in it, for tests and benchmarks.

`python tests/gitea.py` starts one, prints its variables, and runs until it is interrupted.
"""

import base64
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx
from support import eventually, free_port, is_listening, program

ADMIN = "maintainer"
MEMBERS = ("ana", "ben", "chloe")
ORGANIZATION = "platform"
PASSWORD = "not-a-real-password"
LABELS = ("bug", "feature", "docs", "urgent", "stale")
MILESTONES = ("v1.0", "v1.1")
OPEN_ISSUES, CLOSED_ISSUES = 63, 9
"""In platform/api. Gitea gives 30 to a page."""

_AREAS = ("Login", "Search", "Billing", "Export", "Webhooks", "Settings", "Dashboard", "Import")
_TOPICS = (
    ("{} times out under load", "bug"),
    ("{} needs an audit trail", "feature"),
    ("{} guide is out of date", "docs"),
    ("{} crashes on an empty name", "bug"),
    ("{} should support dark mode", "feature"),
    ("{} shows the wrong time zone", "bug"),
    ("{} lacks an example", "docs"),
    ("{} could be faster", None),
    ("{} logs too much", None),
)

MANIFEST = """\
sources:
  - name: forge
    provider: openapi
    trust_hints: true
    provider_config:
      document: ${GITEA_URL}/swagger.v1.json
      auth: {type: bearer, token: "${GITEA_TOKEN}"}
      paginate: {style: link}
"""

_SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


@dataclass
class Gitea:
    url: str
    token: str
    api: httpx.Client
    """Plain HTTP to /api/v1 as the administrator; a failure raises."""

    @property
    def variables(self):
        """What MANIFEST reads."""
        return {"GITEA_URL": self.url, "GITEA_TOKEN": self.token}

    def post(self, path, *, by=ADMIN, **body):
        return self.api.post(path, json=body, headers={"Sudo": by}).json()

    def everything(self, path, **params):
        """Every page of a list."""
        reply = self.api.get(path, params=params)
        items = reply.json()
        while "next" in reply.links:
            reply = self.api.get(reply.links["next"]["url"])
            items += reply.json()
        return items


@contextlib.contextmanager
def running():
    """A new, seeded server, which is gone afterwards. Gitea refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(folder=folder, port=port))
        if user:
            shutil.chown(folder, user)
            shutil.chown(settings, user)
        command = [os.path.realpath(program("gitea")), "--config", settings]
        variables = {"HOME": folder, "PATH": os.defpath, "USER": user or os.environ.get("USER", "")}
        options = {"user": user, "cwd": folder, "env": variables}

        def administer(*argv):
            return subprocess.check_output([*command, *argv], text=True, **options)

        administer("migrate")
        account = ["--username", ADMIN, "--password", PASSWORD, "--email", f"{ADMIN}@example.com"]
        administer("admin", "user", "create", "--admin", "--must-change-password=false", *account)
        issued = administer("admin", "user", "generate-access-token", "--raw", "--username", ADMIN)
        token = issued.split()[-1]
        server = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options)
        try:
            eventually(lambda: is_listening(port), seconds=120)
            url = f"http://127.0.0.1:{port}"
            with _client(url, token) as api:
                gitea = Gitea(url, token, api)
                _seed(gitea)
                yield gitea
        finally:
            server.terminate()
            server.wait()


def _client(url, token):
    def raise_on_failure(response):
        if response.is_error:
            raise RuntimeError(f"{response.request.url}: {response.read().decode()}")

    return httpx.Client(
        base_url=f"{url}/api/v1",
        headers={"Authorization": f"token {token}"},
        event_hooks={"response": [raise_on_failure]},
        timeout=120,
        trust_env=False,
    )


def _seed(gitea):
    """The same data every time: platform/api is busy, platform/web small, platform/docs empty."""
    gitea.post("/orgs", username=ORGANIZATION)
    (owners,) = gitea.api.get(f"/orgs/{ORGANIZATION}/teams").json()
    for name in MEMBERS:
        gitea.post(
            "/admin/users",
            username=name,
            email=f"{name}@example.com",
            password=PASSWORD,
            must_change_password=False,
        )
        gitea.api.put(f"/teams/{owners['id']}/members/{name}")
    repositories = {"api": "The public API", "web": "The web front end", "docs": "The manual"}
    for name, description in repositories.items():
        gitea.post(
            f"/orgs/{ORGANIZATION}/repos",
            name=name,
            description=description,
            auto_init=True,
            private=name == "api",
        )
    _seed_issues(gitea, f"/repos/{ORGANIZATION}/api", OPEN_ISSUES, CLOSED_ISSUES)
    _seed_issues(gitea, f"/repos/{ORGANIZATION}/web", 5, 2)
    _seed_code(gitea, f"/repos/{ORGANIZATION}/api")


def _seed_issues(gitea, repository, still_open, closed):
    labels = {}
    for name in LABELS:
        labels[name] = gitea.post(f"{repository}/labels", name=name, color="#336699")["id"]
    milestones = [gitea.post(f"{repository}/milestones", title=name)["id"] for name in MILESTONES]
    total = still_open + closed
    for number in range(1, total + 1):
        title, kind = _TOPICS[number % len(_TOPICS)]
        named = [kind] if kind else []
        if number % 7 == 0:
            named.append("urgent")
        if number % 11 == 0:
            named.append("stale")
        author, assignee = MEMBERS[number % 3], (*MEMBERS, None)[number % 4]
        gitea.post(
            f"{repository}/issues",
            by=author,
            title=title.format(_AREAS[number % len(_AREAS)]),
            body=f"Reported by {author}.",
            labels=[labels[name] for name in named],
            assignees=[assignee] if assignee else [],
            milestone=(*milestones, 0, 0, 0)[number % 5],
            closed=number > still_open,
        )
    for number, author, text in (
        (3, "ana", "I can reproduce this."),
        (3, "ben", "A fix is on its way."),
        (5, "chloe", "Only in the evening."),
    ):
        gitea.post(f"{repository}/issues/{number}/comments", by=author, body=text)


def _seed_code(gitea, repository):
    for author, branch, title in (
        ("ana", "fix-login", "Fix the login timeout"),
        ("ben", "add-export", "Add an export to CSV"),
    ):
        gitea.post(
            f"{repository}/contents/{branch}.txt",
            by=author,
            content=base64.b64encode(title.encode()).decode(),
            message=title,
            new_branch=branch,
        )
        gitea.post(f"{repository}/pulls", by=author, title=title, head=branch, base="main")
    gitea.post(f"{repository}/releases", tag_name="v0.9.0", name="Preview", body="The first one.")
    head = gitea.api.get(f"{repository}/branches/main").json()["commit"]["id"]
    for context, state in (("build", "success"), ("lint", "failure")):
        gitea.post(f"{repository}/statuses/{head}", context=context, state=state)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), running() as started:
        for variable, value in started.variables.items():
            print(f"{variable}={value}", flush=True)
        signal.pause()
