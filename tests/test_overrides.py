import pytest
from support import optional, source, tool

from lackpy_cli import LackpyError, ToolError
from lackpy_cli.errors import ArgumentError

ISSUE = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}


def operation(name, *parameters):
    schema = {"$ref": "#/components/schemas/Issue"}
    return {
        "get": {
            "operationId": name,
            "parameters": [{"name": each, "in": "query"} for each in parameters],
            "responses": {"200": {"content": {"application/json": {"schema": schema}}}},
        }
    }


@pytest.fixture
def mount(project, web):
    paths = {
        "/list": operation("issueList", "owner", "state"),
        "/search": operation("issueSearch", "q"),
        "/repos": operation("repoList", "owner"),
    }
    document = {"openapi": "3.0.0", "paths": paths, "components": {"schemas": {"Issue": ISSUE}}}
    project.write("api.yaml", document)
    config = {"document": "api.yaml", "base_url": web.url, "headers": {"A": "1", "B": "2"}}
    return lambda overrides, **rest: project.mount(
        source("api", "openapi", config, overrides=overrides, trust_hints=True), **rest
    )


def test_settings_are_merged_over_the_sources_for_one_operation(project, web, mount):
    mount(
        {
            "issue*": {"provider_config": {"headers": {"A": None}}},
            "issueList": {"provider_config": {"headers": {"C": "3"}, "select": "ok"}},
        }
    )
    assert [project.call(name) for name in ("issueList", "repoList")] == [True, {"ok": True}]
    sent = [[seen.headers.get(name) for name in "ABC"] for seen in web.seen]
    assert sent == [[None, "2", "3"], ["1", "2", None]]


def test_a_fixed_argument_is_sent_but_neither_listed_nor_accepted(project, web, mount):
    mount({"issue*": {"fixed": {"owner": "platform"}}})
    project.run("call", "issueList", "--state", "open")
    project.run("call", "issueSearch")
    assert [seen.query for seen in web.seen] == [{"owner": ["platform"], "state": ["open"]}, {}]
    listed = {each["name"]: each["args"] for each in project.run("tools", "list").json}
    assert [len(listed[name]) for name in ("issueList", "repoList")] == [1, 1]
    assert "owner" not in project.run("call", "issueList", "--help").out
    project.run("call", "issueList", "--args", '{"owner": "other"}', code=2)
    project.run("run", "-", stdin="issueList(owner='other')", code=1)
    assert len(web.seen) == 2


def test_a_misspelt_fixed_argument_closes_the_source(project, web, mount):
    mount({"issue*": {"fixed": {"ownr": "platform"}}})
    assert 'did you mean "owner"' in project.run("call", "issueList", code=1).err
    assert [code for _, code in project.problems("--resolve")] == ["unknown-argument"]
    assert web.seen == []


def test_returns_may_name_a_type_of_the_manifest_or_of_the_source(project, mount):
    overrides = {"issueList": {"returns": "list[Issue]"}, "repoList": {"returns": "Repo"}}
    mount(overrides, types={"Repo": {"name": "str"}})
    specs = {spec.name: spec for spec in project.service().toolbox.specs()}
    assert specs["issueList"].returns == "list[Issue]"
    assert specs["issueList"].types == {"Issue": {"number": "int"}}
    assert specs["repoList"].types["Repo"] == {"name": "str"}
    assert project.problems() == []
    mount({"repoList": {"returns": "Rep"}}, types={"Repo": {"name": "str"}})
    for flags in ([], ["--resolve"]):
        assert [code for _, code in project.problems(*flags)] == ["unknown-type"]


def test_one_tools_timeout_starts_no_second_server(project):
    overrides = {"a": {"provider_config": {"timeout": 99}}}
    project.mount(source("s", "mcp", {"command": ["server"]}, overrides=overrides))
    (declared,) = project.service().project.sources
    assert declared.for_tool("a").provider_config["timeout"] == 99
    assert declared.for_tool("a").server_key == declared.server_key
    overrides["a"]["provider_config"]["command"] = ["other"]
    project.mount(source("s", "mcp", {"command": ["server"]}, overrides=overrides))
    assert [code for _, code in project.problems()] == ["invalid-value"]


def test_an_override_holds_cases_for_a_discovered_tool(project, mount):
    mount({"issueList": {"tests": [{"equals": {"ok": True}}, {"equals": 1}]}})
    assert "1 passed, 1 failed" in project.run("test", "issue*", code=1).err
    mount({"gone": {"tests": [{}]}})
    assert "matches no tool" in project.run("test", code=1).err


@pytest.mark.parametrize(
    ("kind", "text", "sent"),
    [
        ("int", "42", 42),
        ("float", "1.5", 1.5),
        ("bool", "true", True),
        ("str", "42", "42"),
        ("list[int]", "[1]", [1]),
        ("int", "042", None),
        ("int", "4.0", None),
        ("float", "NaN", None),
        ("bool | None", "null", None),
    ],
)
def test_a_fixed_value_from_a_variable_takes_its_arguments_type(project, kind, text, sent):
    args = [{"name": "n", "type": kind}, optional("other")]
    project.declare(tool("t", "program", {"code": "n"}, args, fixed={"n": "${N}"}))
    found = project.service(variables={"N": text}).toolbox.require("t")
    assert found.spec.arg_names == ("other",)
    with pytest.raises(ArgumentError):
        found(n=sent)
    if sent is None:
        with pytest.raises(ToolError, match='the fixed value of "n" must be'):
            found()
    else:
        assert (found(), type(found())) == (sent, type(sent))


@pytest.mark.parametrize(
    ("fixed", "said"),
    [({"m": 1}, "no argument"), ({"n": "x"}, "an integer"), ({"n": "${caller.sub}"}, "role")],
)
def test_a_wrong_fixed_argument_stops_the_load(project, fixed, said):
    args = [{"name": "n", "type": "int"}]
    project.declare(tool("t", "program", {"code": "n"}, args, fixed=fixed))
    with pytest.raises(LackpyError, match=said):
        project.service()
