import json
import stat
import sys

import pytest
from support import SERVERS

from lackpy_cli.text import yamltext

SECRET = "s3cr3t-value"
TOKEN = "aB3" * 10


def imported(project, servers, *flags, name="client.json"):
    project.write(name, json.dumps({"mcpServers": servers}))
    done = project.run("import", "mcp", name, *flags)
    project.write("lackpy.yaml", done.raw)
    return done


def configs(done):
    return {each["name"]: each["provider_config"] for each in yamltext.load(done.out)["sources"]}


def test_two_imported_servers_run_with_their_own_secrets(project):
    project.write("script.json", '{"tools": [{"name": "work"}]}')
    values = {"a": "it's \\ ${1", "b-2": SECRET}
    start = 'printf %s "$API_KEY/$AMBIENT" > "$0"; exec "$@"'
    server = [sys.executable, str(SERVERS / "scripted_mcp.py")]
    servers = {
        name: {"command": "sh", "args": ["-c", start, name, *server], "env": {"API_KEY": value}}
        for name, value in values.items()
    }
    done = imported(project, servers, "--secrets-to", "s.env")
    assert SECRET not in done.out + done.err and "API_KEY, B_2_API_KEY" in done.err
    assert stat.S_IMODE((project.folder / "s.env").stat().st_mode) == 0o600
    for tool in ("a_work", "b_2_work"):
        project.run("--env-file", "s.env", "call", tool, env={"AMBIENT": "private"})
    assert {name: (project.folder / name).read_text()[:-1] for name in values} == values
    again = project.run("import", "mcp", "client.json", "--secrets-to", "s.env", code=2)
    assert "exists" in again.err


def test_a_secret_is_moved_from_wherever_it_is(project):
    places = [
        {"env": {"GITHUB_PAT": SECRET, "PGPASSWORD": SECRET}},
        {"env": {"DATABASE": f"postgres://me:{SECRET}@localhost/db"}},
        {"env": {"HEADERS": json.dumps({"Authorization": f"Bearer {SECRET}"})}},
        {"env": {"PLAIN": f"ghp_{TOKEN}"}},
        {"args": [f"postgres://me:{SECRET}@localhost/db"]},
        {"args": ["--api-key", SECRET, f"--token={SECRET}", "-e", f"API_TOKEN={SECRET}"]},
        {"args": ["--header", f"Authorization: Bearer {SECRET}", "--header", f"X-Key:{SECRET}"]},
        {"args": ["--config", json.dumps({"apiKey": SECRET})]},
    ]
    servers = {f"s{n}": {"command": "server", **place} for n, place in enumerate(places)}
    servers["web"] = {
        "url": f"https://localhost/{TOKEN}/mcp?api_key={SECRET}&page=2",
        "headers": {"Authorization": f"Bearer {SECRET}", "X-Api-Key": SECRET, "X-Team": "core"},
    }
    done = imported(project, servers)
    assert SECRET not in done.out + done.err and TOKEN not in done.out + done.err
    web = configs(done)["web"]
    assert web["url"] == "https://localhost/${WEB_TOKEN}/mcp?api_key=${WEB_API_KEY}&page=2"
    assert web["headers"]["Authorization"] == "Bearer ${WEB_TOKEN_2}"
    assert web["headers"]["X-Team"] == "core"
    project.run("validate", "--strict")


def test_what_is_no_secret_stays(project):
    args = ["-y", "@acme/server-key-value", "/home/me/passwords", "--auth", "--port=8080"]
    env = {"LOG_LEVEL": "debug", "API_KEY": ""}
    done = imported(project, {"s": {"command": "npx", "args": args, "env": env}})
    config = configs(done)["s"]
    assert (config["command"], config["env"], done.err) == (["npx", *args], env, "")
    assert config["parse"] == "json" and "PATH" in config["inherit_env"]


def test_a_command_is_split_unless_it_is_one_path(project):
    paths = ["/opt/my app/run", "C:\\Program Files\\run.exe"]
    commands = [*paths, "npx -y server", "/bin/sh run.sh"]
    done = imported(project, {f"s{n}": {"command": each} for n, each in enumerate(commands)})
    expected = [[paths[0]], [paths[1]], ["npx", "-y", "server"], ["/bin/sh", "run.sh"]]
    assert [config["command"] for config in configs(done).values()] == expected


def test_a_file_as_vs_code_saves_it(project):
    text = """\ufeff{
      // Servers, "quoted"
      "servers": {
        "local": {"command": "bin/run", "args": ["${workspaceFolder}/src", "a,]", ], /* why */
                  "env": {"KEY": "${input:api-key}", "B": "${env:OTHER}"}},
        "remote": {"type": "sse", "url": "http://localhost/sse"},
        "off": {"command": "x", "disabled": true},
      },
    }""".replace("\n", "\r\n")
    project.write(".vscode/mcp.json", text.encode())
    done = project.run("import", "mcp", ".vscode/mcp.json")
    local, remote = configs(done).values()
    assert local["command"] == [f"{project.folder}/bin/run", f"{project.folder}/src", "a,]"]
    assert local["env"] == {"KEY": "${API_KEY}", "B": "${OTHER}"}
    assert remote == {"url": "http://localhost/sse", "parse": "json"}
    assert "set API_KEY" in done.err and '"off" is left out' in done.err


@pytest.mark.parametrize(
    ("text", "said"), [('{\n/*\n*/ "a" 1}', "c.json:3"), ("[]", "no server"), (None, "No such")]
)
def test_a_file_that_cannot_be_imported(project, text, said):
    if text:
        project.write("c.json", text)
    assert said in project.run("import", "mcp", "c.json", code=2).err
