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
        {"env": {"PLAIN": f"ghp_{TOKEN}", "CONNECTION": f"Server=db;Pwd={SECRET}"}},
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
    assert config["parse"] == "json"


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


def test_a_file_of_codex(project):
    text = f"""\ufeff
        model = "any"
        [mcp_servers.notes]  # A comment.
        command = "./notes"
        args = ["--quiet"]
        env_vars = ["NOTES_HOME"]
        tool_timeout_sec = 90
        startup_timeout_sec = 20
        enabled_tools = ["find", "read"]
        disabled_tools = ["read"]
        [mcp_servers.notes.env]
        API_KEY = "{SECRET}"
        [mcp_servers."the forge"]
        url = "https://localhost/mcp"
        bearer_token_env_var = "FORGE_TOKEN"
        http_headers = {{ X-Team = "core" }}
        env_http_headers = {{ X-Region = "REGION" }}
        [mcp_servers.off]
        command = "x"
        enabled = false
        [mcp_servers.empty]
        command = "x"
        enabled_tools = []
        """.replace("\n", "\r\n")
    project.write(".codex/config.toml", text.encode())
    done = project.run("import", "mcp", ".codex/config.toml")
    notes, forge = yamltext.load(done.out)["sources"]
    assert (notes["include"], notes["exclude"]) == (["find", "read"], ["read"])
    assert notes["provider_config"] == {
        "command": [f"{project.folder}/./notes", "--quiet"],
        "cwd": str(project.folder),
        "env": {"NOTES_HOME": "${NOTES_HOME:-}", "API_KEY": "${API_KEY}"},
        "timeout": 90,
        "parse": "json",
    }
    assert forge["provider_config"]["headers"] == {
        "X-Team": "core",
        "X-Region": "${REGION}",
        "Authorization": "Bearer ${FORGE_TOKEN}",
    }
    for said in ('`startup_timeout_sec` of "notes"', '"off" is left', '"empty" is left'):
        assert said in done.err
    project.write("broken.toml", "[mcp_servers.a")
    assert "is not TOML" in project.run("import", "mcp", "broken.toml", code=2).err


def test_a_file_of_gemini_cli(project):
    servers = {
        "forge": {
            "httpUrl": "https://$HOST/mcp",
            "headers": {"Authorization": "Bearer $FORGE_PAT"},
            "oauth": {"enabled": True, "clientId": "c", "scopes": ["a"], "tokenUrl": "https://t"},
            "timeout": 5000,
            "trust": True,
        },
        "local": {"command": "x", "args": ["--in=$DIR/a", "$5"], "env": {"KEY": "$MY_KEY"}},
        "unwanted": {"command": "x"},
    }
    settings = {"mcpServers": servers, "mcp": {"excluded": ["unwanted"]}}
    project.write("settings.json", json.dumps(settings))
    done = project.run("import", "mcp", "settings.json", "--secrets-to", "s.env")
    forge, local = configs(done).values()
    assert forge == {
        "url": "https://${HOST}/mcp",
        "headers": {"Authorization": "Bearer ${FORGE_PAT}"},
        "auth": {"type": "login", "client_id": "c", "scope": "a"},
        "timeout": 5,
        "parse": "json",
    }
    assert (local["command"], local["env"]) == (["x", "--in=${DIR}/a", "$5"], {"KEY": "${MY_KEY}"})
    assert not (project.folder / "s.env").exists()
    for said in ("`oauth.tokenUrl`", "`trust`", '"unwanted" is left out'):
        assert said in done.err
    project.write("lackpy.yaml", done.raw)
    project.run("validate")


def test_files_of_zed_and_mcporter(project):
    zed = {
        "new": {"source": "custom", "command": "x", "args": ["a"], "env": None},
        "old": {"command": {"path": "y", "args": ["b"], "env": {"A": "$HOME"}}, "settings": {}},
        "extension": {"source": "extension", "settings": {"token": SECRET}},
    }
    project.write("zed.json", json.dumps({"theme": "One", "context_servers": zed}))
    done = project.run("import", "mcp", "zed.json")
    assert [each["command"] for each in configs(done).values()] == [["x", "a"], ["y", "b"]]
    assert configs(done)["old"]["env"] == {"A": "${HOME}"} and "$HOME is taken" in done.err
    assert '"extension" is left out' in done.err and SECRET not in done.err

    servers = {
        "a": {"baseUrl": "https://a/mcp", "headers": {"X-Key": "$env:A_KEY"}, "description": "A"},
        "b": {"baseUrl": "https://b/mcp", "auth": "oauth", "tokenCacheDir": "~/b"},
        "c": {"baseUrl": "https://c/mcp", "bearerToken": SECRET},
    }
    project.write("mcporter.json", json.dumps({"mcpServers": servers, "imports": ["cursor"]}))
    done = project.run("import", "mcp", "mcporter.json")
    a, b, c = configs(done).values()
    assert (a["headers"], b["auth"]) == ({"X-Key": "${A_KEY}"}, {"type": "login"})
    assert c["headers"] == {"Authorization": "Bearer ${C_TOKEN}"} and "description: A" in done.out
    assert "`tokenCacheDir`" in done.err and "from cursor are left out" in done.err


@pytest.mark.parametrize(
    ("text", "said"), [('{\n/*\n*/ "a" 1}', "c.json:3"), ("[]", "no server"), (None, "No such")]
)
def test_a_file_that_cannot_be_imported(project, text, said):
    if text:
        project.write("c.json", text)
    assert said in project.run("import", "mcp", "c.json", code=2).err


def test_a_variables_name_is_never_saved_as_a_secret(project):
    args = [
        "--token",
        "$PAT",
        "--api-key=$KEY",
        "--header",
        "Authorization: Bearer $PAT",
        "echo $X",
    ]
    servers = {"a": {"command": "x", "args": args}, "b": {"url": "$URL", "bearerToken": "$env:B"}}
    a, b = configs(imported(project, servers, "--secrets-to", "s.env")).values()
    braced = ["--token", "${PAT}", "--api-key=${KEY}", "--header", "Authorization: Bearer ${PAT}"]
    assert a["command"] == ["x", *braced, "echo $X"]
    assert (b["url"], b["headers"]) == ("${URL}", {"Authorization": "Bearer ${B}"})
    assert not (project.folder / "s.env").exists()
