import sys

import psutil
import pytest
from support import SERVERS, is_running, program, source

from lackpy_cli import LackpyError

MAIN = 'from shapes import area\n\nx = ("😀😀", area(2))\n'


@pytest.fixture(params=[["ty", "server"], ["jedi-language-server"]], ids=lambda argv: argv[0])
def ask(request, project):
    project.write(
        "src/shapes.py",
        'def area(side: int) -> int:\n    """Square it."""\n    return side * side\n',
    )
    project.write("src/main.py", MAIN)
    command = [program(request.param[0]), *request.param[1:]]
    project.mount(source("code", "lsp", {"command": command, "root": "src", "timeout": 60}))
    toolbox = project.service().toolbox
    return lambda name, **args: toolbox.get(name)(**args)


@pytest.mark.external
def test_the_five_questions(project, ask):
    at_call = {"path": "main.py", "line": 3, "column": MAIN.splitlines()[2].index("area") + 1}
    assert ask("definition", **at_call) == [{"path": "shapes.py", "line": 1, "column": 5}]
    assert at_call in ask("references", path="shapes.py", line=1, column=5)
    assert "side: int" in ask("hover", **at_call)
    assert {"name": "area", "kind": "function"}.items() <= ask("symbols", path="shapes.py")[
        0
    ].items()
    assert ask("diagnostics", path="shapes.py") == []
    project.write("src/shapes.py", "def area(:\n")
    assert {"line": 1, "severity": "error"}.items() <= ask("diagnostics", path="shapes.py")[
        0
    ].items()


def started():
    """The servers that run in src. One that has died has no folder to show."""
    children = psutil.Process().children()
    return [each for each in children if (each.as_dict(["cwd"])["cwd"] or "").endswith("src")]


@pytest.mark.external
def test_a_restart_a_bad_path_and_the_end(project, ask):
    ask("symbols", path="main.py")
    (first,) = started()
    first.kill()
    assert ask("symbols", path="shapes.py")  # At once, while it may still look alive.
    with pytest.raises(LackpyError, match="names no file"):
        ask("symbols", path="../lackpy.yaml")
    (second,) = started()
    project.services[0].close()
    assert second.pid != first.pid and not is_running(second.pid)


def indexing(project, sign, seconds, timeout):
    project.write("a.py", "x\n")
    command = [sys.executable, str(SERVERS / "indexing_lsp.py"), sign, seconds]
    project.mount(source("code", "lsp", {"command": command, "timeout": timeout}))


@pytest.mark.parametrize("sign", ["progress", "diagnostics"])
def test_an_answer_waits_until_the_server_has_read_the_project(project, sign):
    indexing(project, sign, 2, timeout=60)
    uses = project.run("call", "references", "--path", "a.py", "--line", 1, "--column", 1)
    errors = project.run("call", "diagnostics", "--path", "a.py")
    assert (len(uses.json), len(errors.json), uses.err + errors.err) == (3, 1, "")


@pytest.mark.parametrize(("sign", "said"), [("progress", "(Indexing)"), ("never", "just started")])
def test_an_answer_that_cannot_wait_comes_with_a_warning(project, sign, said):
    indexing(project, sign, 600, timeout=6)
    uses = project.run("call", "references", "--path", "a.py", "--line", 1, "--column", 1)
    assert len(uses.json) == 1 and said in uses.err and "may be incomplete" in uses.err


@pytest.mark.external
@pytest.mark.parametrize(
    ("server", "suffix", "definition", "use"),
    [
        ("pyright-langserver", "py", "def area(n: int): ...", "import shapes\nshapes.area('x')"),
        (
            "typescript-language-server",
            "ts",
            "export function area(n: number) { return n; }",
            "import * as shapes from './shapes';\nshapes.area('x');",
        ),
    ],
    ids=["pyright", "typescript"],
)
def test_servers_that_index_give_whole_answers_from_cold(project, server, suffix, definition, use):
    command = [program(server), "--stdio"]
    project.mount(source("code", "lsp", {"command": command, "timeout": 200}))
    project.write("tsconfig.json", "{}")
    for name, text in {"shapes": definition, "a": use, "z": use}.items():
        project.write(f"{name}.{suffix}", text)
    at = {"path": f"shapes.{suffix}", "line": 1, "column": definition.index("area") + 1}
    assert len(project.call("references", **at)) == 3
    (error,) = project.call("diagnostics", path=f"a.{suffix}")
    assert (error["line"], error["column"], error["severity"]) == (2, 13, "error")
