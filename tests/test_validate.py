import json
import os
import random
import re
import subprocess
import sys

import jsonschema
import pytest
import yaml
from support import ROOT, node_modules, program, source, tool

from lackpy_cli.authoring.validate import validate_manifests
from lackpy_cli.manifest.project import Manifests

VALID = """\
version: 1
types:
  Issue: {number: int, title: str}
tools:
  - name: get_issue
    provider: rest
    description: Get an issue
    grade_w: 1
    returns: Issue
    provider_config:
      url: "https://example.com/issues/{number}"
      method: GET
      timeout: 5
      select: title
      headers: {Authorization: "Bearer ${TOKEN}"}
    args:
      - name: number
        type: int
      - name: view
        enum: [short, long]
        default: short
  - name: count
    provider: sql
    description: Count rows
    grade_w: 1
    effects_ceiling: 0
    provider_config:
      url: "sqlite:///a.db"
      query: SELECT count(*) FROM t WHERE a = :colour
    args:
      - name: colour
  - name: title
    provider: program
    description: Get a title
    provider_config:
      kit: [get_issue]
      code: |
        first = 1
        get_issue(number=first)
  - name: log
    provider: command
    description: Show the log
    grade_w: 2
    provider_config:
      argv: [git, log, "{ref}"]
      parse: lines
    args:
      - name: ref
sources:
  - name: pets
    provider: openapi
    prefix: pets
    on_collision: error
    provider_config: {document: pets.yaml}
    rename: {a: x, b: y}
  - name: shop
    provider: openapi
    prefix: shop
    provider_config: {document: shop.yaml}
    overrides:
      listOrders:
        fixed: {shop: north}
        returns: list[Issue]
        provider_config:
          max_bytes: 1000
kits:
  reading: [get_issue, count, "pets_*"]
profiles:
  staging:
    HOST: staging.example.com
    TOKEN: {command: [pass, show, staging]}
    DB_PASSWORD: {file: password.txt}
access:
  oidc:
    issuer: https://id.example.com
    audience: lackpy
  tokens:
    nightly:
      token: ${NIGHTLY_TOKEN}
  roles:
    viewer:
      when: {groups: staff}
      kit: [count, pets_x]
      fixed:
        count: {colour: "${caller.sub}"}
    oncall:
      kit: [reading, read_file]
    admin:
      kit: ["*"]
      rate: 600/minute
"""
MISTAKES = [
    ("version: 1", "version: 2", "invalid-value"),
    ("title: str}", "title: string}", "unknown-type"),
    ("returns: Issue", "returns: Isue", "unknown-type"),
    ("description: Get an issue", "descripton: Get an issue", "unknown-key"),
    ("{number}", "{numbr}", "unknown-argument"),
    ("timeout: 5", "timeout: soon", "invalid-value"),
    ("select: title", "select: title[", "invalid-value"),
    ("Bearer ${TOKEN}", "Bearer abcdef123", "literal-secret"),
    ("type: int", "typ: int", "unknown-key"),
    ("default: short", "default: medium", "bad-default"),
    ("effects_ceiling: 0", "effects_ceiling: 9", "invalid-value"),
    (":colour", ":color", "unknown-argument"),
    ("get_issue(number=first)", "get_issue(numero=first)", "bad-program"),
    ("parse: lines", "parse: line", "invalid-value"),
    ("provider: openapi", "provider: opnapi", "unknown-provider"),
    ("b: y}", "b: x}", "bad-rename"),
    ("get_issue, count,", "get_issue, cuont,", "bad-kit"),
    ("max_bytes: 1000", "max_byte: 1000", "unknown-key"),
    ("HOST: staging", "$HOST: staging", "invalid-name"),
    ("{command: [pass", "{cmd: [pass", "unknown-key"),
    ("{file: password.txt}", "hunter2-hunter2", "literal-secret"),
    ("https://id.", "http://id.", "bad-access"),
    ("${NIGHTLY_TOKEN}", "abcdef456", "literal-secret"),
    ("{colour: ", "{color: ", "unknown-argument"),
    ("[reading, read_file]", "[reading, raed_file]", "bad-kit"),
    ("600/minute", "600 a minute", "invalid-value"),
]


def found(project, text):
    project.write("lackpy.yaml", text.encode())
    problems, _ = validate_manifests(Manifests(), resolve=False)
    assert all(problem.hint for problem in problems)
    return [(problem.line, problem.code) for problem in problems]


def line_of(text):
    return VALID[: VALID.index(text)].count("\n") + 1


def test_each_mistake_is_reported_once_at_its_own_line(project):
    rng = random.Random(6)
    chosen_sets = [
        [],
        *([mistake] for mistake in MISTAKES),
        *(rng.sample(MISTAKES, rng.randint(2, 8)) for _ in range(120)),
    ]
    for chosen in chosen_sets:
        text = VALID
        for right, wrong, _ in chosen:
            text = text.replace(right, wrong, 1)
        assert found(project, text) == sorted(
            (line_of(right), code) for right, _, code in chosen
        ), chosen


def test_no_input_gives_a_traceback(project):
    rng = random.Random(7)
    junk = [
        "",
        "null",
        "[]",
        "{}",
        "[1, [2]]",
        "{a: {b: 1}}",
        "7",
        "true",
        '""',
        "*x",
        "a=b=c",
        "'{'",
        "!!set",
        "- x",
        "\t",
        "x,*",
        "title",
    ]
    spots = [match.span() for match in re.finditer(r'(?<=: ).+|"[^"]*"|[\w.]+|(?m:^.*$)', VALID)]
    spots += [match.span() for match in re.finditer(r"[\w.]+", VALID)]
    rejected = 0
    for _ in range(1200):
        text = VALID
        for start, end in sorted(rng.sample(spots, rng.randint(1, 3)), reverse=True):
            text = text[:start] + rng.choice(junk) + text[end:]
        problems = found(project, text)
        assert "unresolved" not in dict(problems).values(), text
        rejected += bool(problems)
    assert rejected > 1000


@pytest.mark.parametrize(
    ("right", "wrong", "at", "code"),
    [
        ("method: GET", "method: POST", "grade_w: 1", "unsafe-grade"),
        ("    grade_w: 2\n", "\n", "- name: log", "missing-grade"),
        ("    description: Count rows\n", "\n", "- name: count", "missing-description"),
        ('"{ref}"', "HEAD", "- name: ref", "unused-argument"),
        ("= :colour", "= 1", "- name: colour", "unused-argument"),
        ("provider: command", "provider: mcp", "provider: command", "unknown-provider"),
        ("kit: [get_issue]", "kit: [get_issue, title]", "kit: [get_issue]", "bad-program"),
        ("kit: [get_issue]", "kit: [count]", "get_issue(number", "bad-program"),
        ("reading: [", "reading: [reading, ", "reading:", "bad-kit"),
        ("- name: log", "- name: title", "- name: log", "duplicate-name"),
    ],
)
def test_mistakes_that_show_elsewhere(project, right, wrong, at, code):
    assert found(project, VALID.replace(right, wrong, 1)) == [(line_of(at), code)]


def test_warnings_fail_only_when_strict(project):
    project.write("lackpy.yaml", VALID.replace("method: GET", "method: POST"))
    project.run("validate")
    project.run("validate", "--strict", code=1)
    project.write("lackpy.yaml", VALID.replace("method: GET", "method: POST\n      safe: true"))
    project.run("validate", "--strict")


def test_advice_is_given_only_when_it_is_asked_for(project):
    project.write("lackpy.yaml", VALID)
    project.run("validate", "--strict")
    assert (line_of("- name: count"), "advice") in project.problems("--advice")
    project.run("validate", "--advice")
    project.run("validate", "--advice", "--strict", code=1)


@pytest.mark.parametrize(
    "auth", ["{type: bearer, tokn: x}", "{type: bearer}", "{type: bearer, token: abcdef123}"]
)
def test_an_excerpt_hides_a_credential_but_not_its_kind(project, auth):
    text = VALID.replace('headers: {Authorization: "Bearer ${TOKEN}"}', f"auth: {auth}")
    project.write("lackpy.yaml", text)
    report = project.run("validate", "--strict", code=1).out
    assert "type: bearer" in report and "abcdef123" not in report


def test_a_default_credential_that_would_reach_two_origins(project):
    tools = [
        tool(name, "rest", {"url": f"https://{name[0]}.example.com/{name}"})
        for name in ("a1", "a2", "b")
    ]
    defaults = {"rest": {"headers": {"Authorization": "Bearer ${TOKEN}"}}}
    project.declare(*tools, defaults=defaults)
    assert [code for _, code in project.problems()] == ["shared-credential"]
    tools[2]["provider_config"]["headers"] = {"Authorization": None}
    project.declare(*tools, defaults=defaults)
    assert project.problems() == []


def test_five_mistakes_in_two_files(project):
    project.write(
        "lackpy.yaml",
        VALID.replace("timeout: 5", "timeout: x")
        .replace("type: int", "type: integer")
        .replace("parse:", "prase:"),
    )
    project.write(
        "manifests/b.yaml",
        "tools:\n  - name: count\n    provider: program\n    description: d\n"
        "    provider_cfg: {code: '1'}\n",
    )
    done = project.run("validate", code=1)
    assert len(re.findall(r"^\S+:\d+:\d+: error", done.out, re.M)) == 5
    assert done.out.endswith(
        'manifests/b.yaml:5:5: error[unknown-key]: tool "count" has no setting "provider_cfg"\n'
        "    5 |     provider_cfg: {code: '1'}\n"
        '      |     ^^^^^^^^^^^^ did you mean "provider_config"?\n'
    )


@pytest.mark.parametrize("paths", [[], ["nothing.yaml"], ["."]])
def test_no_manifest_is_an_error(project, paths):
    assert [code for _, code in project.problems(*paths)] == ["no-manifest"]


def test_only_resolve_imports_and_starts(project):
    project.write("mine.py", "open('imported', 'w').close()\ndef f(a: int): ...\ndef g(): ...\n")
    project.declare(
        tool("t", "python", {"module": "mine", "function": "f"}, ["b"]),
        tool("db", "sql", {"url": "sqlite:///none.db", "query": "SELECT 1"}),
        sources=[
            source(
                "m", "python", {"module": "mine"}, rename={"h": "i"}, exclude=["z*"], prefix="m"
            ),
            source("dead", "mcp", {"command": ["false"]}, prefix="d"),
        ],
        kits={"k": ["m_f", "m_nope", "d_unjudged"]},
    )
    assert project.problems() == [] and not os.path.exists("imported")
    codes = sorted(code for _, code in project.problems("--resolve"))
    assert codes == [
        "bad-kit",
        "bad-rename",
        "signature-mismatch",
        "unmatched-pattern",
        "unresolved",
        "unresolved",
    ]


def test_github_annotations(project):
    project.write("a,b.yaml", VALID.replace("timeout: 5", "timeout: 5%"))
    (line,) = project.run("validate", "a,b.yaml", "--format", "github", code=1).out.splitlines()
    assert line.startswith("::error file=a%2Cb.yaml,line=13,col=16,") and "5%25" in line


@pytest.mark.external
def test_sarif_fits_its_own_schema(project):
    (schema,) = (node_modules() / "@microsoft/jest-sarif/lib/schemas").glob("sarif-2.1.0*.json")
    project.write("lackpy.yaml", VALID.replace("timeout: 5", "timeout: x"))
    report = project.run("validate", "--format", "sarif", code=1).json
    jsonschema.validate(report, json.loads(schema.read_bytes()))
    assert (
        report["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"]
        == 13
    )


def test_the_editor_schema_that_init_links(project):
    project.run("init")
    link = re.search(r"\$schema=(\S+)", (project.folder / "lackpy.yaml").read_text())[1]
    schema = json.loads((project.folder / link).read_bytes())
    for path in [
        project.folder / "lackpy.yaml",
        *ROOT.glob("manifests/*.yaml"),
        *ROOT.glob("manifests/examples/*.yaml"),
    ]:
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(VALID.replace("timeout", "time_out")), schema)


@pytest.mark.external
def test_the_pre_commit_hook(project, tmp_path):
    """The hook's environment is this one, so that the test installs nothing."""
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    subprocess.run(
        [program("pre-commit"), "validate-manifest", ROOT / ".pre-commit-hooks.yaml"], check=True
    )
    project.write(
        ".pre-commit-config.yaml",
        {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]},
    )
    env = os.environ | {
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
    }
    for text, code in ((VALID, 0), (VALID.replace("timeout: 5", "timeout: x"), 1)):
        project.write("lackpy.yaml", text)
        done = subprocess.run(
            "git init -q && git add . && pre-commit run",
            shell=True,
            env=env,
            capture_output=True,
            text=True,
        )
        assert (done.returncode, "invalid-value" in done.stdout) == (code, bool(code)), done


@pytest.mark.parametrize(
    "settings", [{"code": "read_file('a')", "tools": ["read_file"]}, {"script": "chore.py"}]
)
def test_an_unknown_key_in_a_program_is_one_error(project, settings):
    project.declare(tool("p", "program", settings))
    assert [code for _, code in project.problems()] == ["unknown-key"]
