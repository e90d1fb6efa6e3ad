import psutil
import pytest
from support import is_running, program, source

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


def test_a_restart_a_bad_path_and_the_end(project, ask):
    def started():
        return [child for child in psutil.Process().children() if child.cwd().endswith("src")]

    ask("symbols", path="main.py")
    (first,) = started()
    first.kill()
    with pytest.raises(LackpyError, match=r"names no file|killed"):
        ask("symbols", path="../lackpy.yaml")
    first.wait(5)
    assert ask("symbols", path="shapes.py")
    running = started()
    project.services[0].close()
    assert running and not any(is_running(child.pid) for child in running)
