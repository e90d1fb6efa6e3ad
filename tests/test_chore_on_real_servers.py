"""The guide's chore: open an issue in Gitea for each row in PostgreSQL, and note its number."""

import shutil
import signal
from pathlib import Path

import gitea
import pytest
from support import eventually


@pytest.fixture
def database(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute("CREATE TABLE incidents (id serial, title text, issue int)")
        connection.execute("INSERT INTO incidents (title) VALUES ('Disk'), ('Queue'), ('Clock')")
        yield connection
        connection.execute("DROP TABLE incidents")


@pytest.mark.external
def test_a_reviewed_plan_is_applied_once_across_a_kill(project, postgres, database):
    shutil.copytree(Path(__file__).parent / "chore", project.folder, dirs_exist_ok=True)
    with gitea.running() as forge:
        env = forge.variables | {"DATABASE_URL": postgres}
        project.run("test", "--record", env=env)
        assert "1 passed" in project.run("test").err
        project.run("call", "--plan", "plan.json", "track_incidents", "--repo", "api", env=env)
        apply = ["apply", "plan.json", "--yes"]
        project.run(*apply, env=env | {"DATABASE_URL": postgres + "_live"}, code=3)

        with database.transaction():  # The second update waits for this lock.
            database.execute("SELECT 1 FROM incidents WHERE id = 2 FOR UPDATE")
            child, journal = project.start(*apply, env=env), Path("plan.json.journal")
            eventually(lambda: journal.exists() and '{"id": 2, "issue"' in journal.read_text(), 90)
            child.send_signal(signal.SIGKILL)
            child.wait()
        eventually(lambda: "unknown: link_incident" in project.run(*apply, env=env, code=None).err)
        project.run(*apply, "--settle", "retry", env=env)
        project.run(*apply, env=env, code=3)

        newest = forge.api.get("/repos/platform/api/issues", params={"limit": 4}).json()
    rows = database.execute("SELECT title, issue FROM incidents ORDER BY id DESC").fetchall()
    assert rows == [(issue["title"], issue["number"]) for issue in newest[:3]]
    assert newest[3]["title"] not in dict(rows)
