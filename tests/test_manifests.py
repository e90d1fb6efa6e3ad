import os
import random
import time

import pytest
import yaml
from support import tool

from lackpy_cli.call import templates
from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.project import Manifests
from lackpy_cli.text import yamltext

CLEAN = """\
version: 1
tools:
  - name: café
    provider: rest
    description: Crème brûlée
    grade_w: 1
    provider_config:
      url: "https://example.com/{id}"
      method: GET
    args:
      - {name: id}
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lackpy.yaml", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("lackpy.yml", f"---\n{CLEAN}...\n"),
        ("manifests/a.yml", CLEAN.replace("GET", "get").replace('"', "'").replace("\n", "  \n")),
        ("lackpy.yaml", f"# url: ${{UNSET}}\n{CLEAN.rstrip()}"),
        (
            "lackpy.yaml",
            CLEAN.replace("    grade_w: 1", "    <<: {grade_w: 1, description: Overridden}"),
        ),
    ],
)
def test_a_file_as_people_save_it(project, name, text):
    def observed():
        return (
            project.run("tools", "list").json,
            project.run("call", "café", "--id", "1", "--dry-run").json,
            project.problems(),
        )

    clean = project.write("lackpy.yaml", CLEAN)
    expected = observed()
    clean.unlink()
    project.write(name, text.encode())
    assert observed() == expected


def test_yaml_has_no_surprises(project):
    project.write(
        "lackpy.yaml",
        """
        tools:
          - name: t
            provider: program
            provider_config: {code: "[a, b, c, d]"}
            args:
              - {name: a, enum: [on, off, no], default: no}
              - {name: b, default: 2024-01-05}
              - name: c
                default: 1:30
              - {name: d, type: int, default: 010}
        """,
    )
    assert project.call("t") == ["no", "2024-01-05", "1:30", 10]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"version: 1\ntools: []\nversion: 1\n", "on line 1 and line 3"),
        (b"tools:\n\t- name: x\n", "lackpy.yaml:2:1: error[syntax]: a tab"),
        (b"```yaml\ntools: []\n```\n", "lackpy.yaml:1:1: error[syntax]: this is a Markdown"),
        (
            "version:\xa01\ntools: []\n".encode(),
            "lackpy.yaml:1:9: error[syntax]: this is a no-",
        ),
        (b"", "lackpy.yaml:1:1: error[empty]"),
        (b"tools: []\n# caf\xe9\n", "lackpy.yaml:2:1: error[unreadable]"),
    ],
)
def test_a_file_that_cannot_load(project, text, said):
    project.write("lackpy.yaml", text)
    assert said in project.run("tools", "list", code=2).err
    assert said in project.run("validate", code=1).out


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    "text", [BOMB, "tools: " + "[" * 100_000, "#" * (2**25 + 1)], ids=["aliases", "nesting", "size"]
)
def test_limits_are_refused(project, text):
    project.write("lackpy.yaml", text.encode())
    assert [code for _, code in project.problems()] == ["limit"]


def test_defaults_merge_deeply_and_null_removes(project):
    defaults = {"rest": {"headers": {"A": "1", "B": "2"}, "timeout": 5}}
    project.declare(
        tool("t", "rest", {"url": "http://example.com", "headers": {"B": None, "C": "3"}}),
        defaults=defaults,
    )
    assert project.service().toolbox.get("t").spec.provider_config == {
        "url": "http://example.com",
        "headers": {"A": "1", "C": "3"},
        "timeout": 5,
    }


def test_which_files_load(project):
    def named(name):
        return {"tools": [tool(name, "program", {"code": "1"})]}

    project.write("manifests/a.yaml", named("a"))
    project.write("manifests/pod.yaml", "kind: Pod\n---\nkind: Service\n")
    project.write("deep/er/b.yaml", named("b"))
    os.chdir("deep/er")
    assert project.names() == []
    (project.folder / ".git").mkdir()
    assert project.names() == ["a"]
    assert project.run("call", "b", env={"LACKPY_MANIFEST": "b.yaml"}).json == 1
    assert project.run("--manifest", ".", "call", "b", env={"LACKPY_MANIFEST": "none"}).json == 1


def test_an_edit_of_the_same_size_and_time_is_seen(project):
    path = project.declare(tool("aaa", "program", {"code": "1"}))
    moment = time.time_ns()
    for name in ("aaa", "bbb"):
        project.declare(tool(name, "program", {"code": "1"}))
        os.utime(path, ns=(moment, moment))
        assert project.names() == project.names() == [name]


def random_text(rng):
    pieces = [
        "on",
        "null",
        "1e3",
        "0o7",
        "~",
        "${A}",
        "$",
        "{a}",
        "{",
        "}",
        "\\",
        "\n",
        " ",
        ": ",
        "#",
        "'",
        '"',
        "é",
        "-",
        "\x85",
        "\t",
        "*",
    ]
    return "".join(rng.choices(pieces, k=rng.randrange(5)))


def random_value(rng, depth=3):
    makers = [lambda: random_text(rng), lambda: rng.choice([None, True, 0, -7, 2.5, 10**30])]
    if depth:
        makers += [
            lambda: [random_value(rng, depth - 1) for _ in range(rng.randrange(3))],
            lambda: {
                random_text(rng): random_value(rng, depth - 1) for _ in range(rng.randrange(3))
            },
        ]
    return rng.choice(makers)()


def test_what_is_written_reads_back_here_and_in_pyyaml():
    rng = random.Random(1)
    for _ in range(1500):
        text = yamltext.dump(value := {"k": random_value(rng)})
        assert yamltext.parse(text).documents == [value] == [yaml.safe_load(text)]


def test_escaped_text_and_values_are_never_expanded(monkeypatch):
    monkeypatch.setenv("A", "{a}")
    rng = random.Random(2)
    for _ in range(3000):
        text = random_text(rng)
        assert templates.fill(templates.escape(text), ["a"], {"a": "no"}) == text
        assert templates.fill("${A}<{a}", ["a"], {"a": text}) == "{a}<" + text


def test_glossaries_merge_and_must_agree(project):
    project.write("lackpy.yaml", "glossary: {stale: no update for 30 days}")
    project.write("manifests/a.yaml", "glossary: {ARR: yearly, Stale: no update  for 30 days}")
    expected = {"stale": "no update for 30 days", "ARR": "yearly"}
    assert Manifests().load().glossary == Manifests().load().glossary == expected
    project.write("manifests/b.yaml", "glossary: {arr: monthly}")
    with pytest.raises(UsageError, match=r'defines "arr" differently at manifests/a\.yaml:1'):
        Manifests().load()
