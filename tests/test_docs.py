"""Every example in the docs and in manifests/ runs, in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, program

from lackpy_cli.manifest.problems import CODES

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("manifests/examples/*.yaml"))


def blocks(language):
    return [
        pytest.param(text, id=page.stem, marks=[pytest.mark.model] * ("lackpy delegate" in text))
        for page in PAGES
        for text in re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    ]


@pytest.fixture
def shell(project, monkeypatch):
    shutil.copytree(ROOT / "manifests", "manifests")
    shutil.copy(ROOT / "README.md", ".")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(command):
        done = subprocess.run(command, shell=True, input="", capture_output=True, text=True)
        assert done.returncode == 0 and "warning:" not in done.stderr, done
        return done.stderr + done.stdout

    return run


@pytest.mark.parametrize("text", blocks("console"))
def test_commands(request, shell, text):
    if "lackpy delegate" in text:
        request.getfixturevalue("default_model")
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        printed = shell(command)
        assert is_excerpt(shown, printed), printed


def is_excerpt(shown, printed):
    """The lines under a command are among those that it prints. `...` stands for any text."""
    lines = [".*".join(map(re.escape, line.split("..."))) for line in shown.strip().splitlines()]
    return all(re.search(f"(?m)^{line}$", printed) for line in lines)


def test_shown_output_is_compared():
    assert is_excerpt("4\ncalled ... ms", "called f() in 3 ms\n4\n")
    assert not is_excerpt("4", "14\n")
    assert re.search(r"(?m)^\$ lackpy delegate .*\n[^$`]", (ROOT / "README.md").read_text())


@pytest.mark.parametrize("text", blocks("python"))
def test_python(project, shell, text):
    shell(f"python {project.write('example.py', text)}")


@pytest.mark.parametrize("text", blocks("yaml"))
def test_manifests(project, text):
    project.write("lackpy.yaml", text)
    project.run("validate", "--strict")
    project.run("test")


@pytest.mark.external
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_of_each_provider(shell, path):
    text = path.read_text()
    if server := re.search(r"command: \[([\w-]+)", text):
        program(server[1])
    shell(f"lackpy validate --strict manifests/examples/{path.name}")
    shell(f"lackpy --manifest manifests/examples/{path.name} test")
    shell(re.search(r"(?m)^# (lackpy .*)", text)[1])


def test_the_docs_list_every_diagnostic():
    rows = re.findall(
        r"\| `([\w-]+)` \| (error|warning) \| (.*) \|", (ROOT / "docs/ci.md").read_text()
    )
    assert {code: (severity, meaning) for code, severity, meaning in rows} == CODES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text.lower())
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
