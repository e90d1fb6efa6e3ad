import json
import re
from urllib.parse import parse_qs, unquote

import pytest
from support import Answer, data, source

from lackpy_cli.errors import UsageError
from lackpy_cli.spec.types import json_kinds
from lackpy_cli.text import yamltext

DOCUMENTS = {
    "docker-engine.yaml": 108,
    "slack.json": 174,
    "petstore.yaml": 19,
    "stripe.yaml": 468,
    "discord.json": 242,
    "museum.yaml": 8,
}
TEXT, NUMBERS = {"type": "string"}, {"type": "array", "items": {"type": "integer"}}
OBJECT = {"type": "object", "properties": {"b": {"type": "integer"}, "c": TEXT}}


@pytest.fixture
def api(project, web):
    def mount(operation, path="/x", method="post", config=None, **document):
        paths = {path: {method: {"operationId": "op", "responses": {}} | operation}}
        project.write("api.json", json.dumps({"openapi": "3.0.3", "paths": paths} | document))
        project.mount(
            source("api", "openapi", {"document": "api.json", "base_url": web.url} | (config or {}))
        )
        return project.service().toolbox.get("op")

    return mount


def body(kind, schema, **media):
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema, **media}}}}


def example(schema):
    """The smallest value that a tool's own schema allows."""
    if schema.get("enum"):
        return schema["enum"][0]
    if "anyOf" in schema:
        return example(schema["anyOf"][0])
    kind = min(json_kinds(schema) - {"null"}, default="string", key=lambda kind: kind != "string")
    if kind == "object":
        keys = schema.get("required") or list(schema.get("properties", ()))[:1]
        return {key: example(schema["properties"][key]) for key in keys}
    if kind == "array":
        first = example(schema.get("items", {}))
        return [first, *(first * (n + 2) for n in range(schema.get("minItems", 1) - 1))]
    if kind == "string":
        return "1" * max(schema.get("minLength", 1), 1)
    return True if kind == "boolean" else schema.get("minimum", min(schema.get("maximum", 1), 1))


def call_everything(project, web):
    web.seen.clear()
    toolbox = project.service().toolbox
    specs = [spec for spec in toolbox.specs() if spec.provider != "builtin"]
    for spec in specs:
        toolbox.get(spec.name)(**example(spec.input_schema))
    return dict(zip((spec.name for spec in specs), web.seen, strict=True))


def comparable(seen):
    boundary = seen.headers.get("content-type", "").partition("boundary=")[2]
    whole = f"{seen.method} {seen.target} {sorted(seen.headers.items())} {seen.body}"
    return whole.replace(boundary, "") if boundary else whole


@pytest.mark.external
@pytest.mark.parametrize(("name", "count"), DOCUMENTS.items())
def test_every_operation_is_callable_and_imports_alike(project, web, name, count):
    document = data(f"openapi/{name}")
    project.mount(source("api", "openapi", {"document": str(document), "base_url": web.url}))
    assert project.run("tools", "list").err == ""
    mounted = call_everything(project, web)
    assert len(mounted) == count
    project.write(
        "lackpy.yaml", project.run("import", "openapi", document, "--base-url", web.url).raw
    )
    project.run("validate", "--strict")
    imported = call_everything(project, web)
    assert {k: comparable(v) for k, v in imported.items()} == {
        k: comparable(v) for k, v in mounted.items()
    }


# The judge rejects the placeholder "1" where a format or pattern applies; lackpy leaves those
# to the server. It reads deepObject only for objects, and Stripe uses it for lists and numbers too.
@pytest.mark.external
@pytest.mark.parametrize("name", ["petstore.yaml", "museum.yaml", "discord.json", "stripe.yaml"])
def test_an_independent_judge_accepts_the_requests(project, web, name):
    from openapi_core import Config, OpenAPI
    from openapi_core.testing import MockRequest
    from werkzeug.datastructures import MultiDict

    def relaxed(node):
        if isinstance(node, dict):
            dropped = [
                key
                for key in ("pattern", "format")
                if isinstance(node.get(key), str) and node[key] != "binary"
            ]
            dropped += ["style"] * (node.get("style") == "deepObject")
            dropped += [key for key in ("security", "servers") if isinstance(node.get(key), list)]
            return {
                key.replace("oneOf", "anyOf"): relaxed(value)
                for key, value in node.items()
                if key not in dropped
            }
        return list(map(relaxed, node)) if isinstance(node, list) else node

    document = data(f"openapi/{name}")
    judge = OpenAPI.from_dict(
        relaxed(yamltext.load(document.read_text())), Config(spec_validator_cls=None)
    )
    project.mount(source("api", "openapi", {"document": str(document), "base_url": web.url}))
    refused = {}
    for tool_name, seen in call_everything(project, web).items():
        if b"%5B" in seen.body + seen.target.encode() or "multipart" in seen.headers.get(
            "content-type", ""
        ):
            continue  # It reads neither nested form fields nor uploads.
        query = MultiDict([(key, value) for key, values in seen.query.items() for value in values])
        request = MockRequest(
            web.url,
            seen.method.lower(),
            seen.path,
            args=query,
            headers=dict(seen.headers),
            data=seen.body,
            content_type=seen.headers.get("content-type", ""),
        )
        try:
            judge.validate_request(request)
        except Exception as error:
            refused[tool_name] = f"{error} {error.__cause__}"[:300]
    assert refused == {}


@pytest.mark.parametrize(
    ("where", "rules", "schema", "value", "written"),
    [
        ("path", {}, NUMBERS, [1, 2], "/1,2"),
        ("path", {"explode": True}, OBJECT, {"b": 1, "c": "x"}, "/b=1,c=x"),
        ("path", {"style": "label", "explode": True}, NUMBERS, [1, 2], "/.1.2"),
        ("path", {"style": "matrix"}, NUMBERS, [1, 2], "/;a=1,2"),
        ("path", {"style": "matrix", "explode": True}, NUMBERS, [1, 2], "/;a=1;a=2"),
        ("query", {}, NUMBERS, [1, 2], "/?a=1&a=2"),
        ("query", {}, OBJECT, {"b": 1, "c": "x"}, "/?b=1&c=x"),
        ("query", {"explode": False}, NUMBERS, [1, 2], "/?a=1,2"),
        ("query", {"explode": False}, OBJECT, {"b": 1}, "/?a=b,1"),
        ("query", {"style": "pipeDelimited"}, NUMBERS, [1, 2], "/?a=1|2"),
        ("query", {"style": "spaceDelimited"}, NUMBERS, [1, 2], "/?a=1 2"),
        ("query", {"style": "deepObject", "explode": True}, OBJECT, {"b": 1}, "/?a[b]=1"),
        (
            "query",
            {"content": {"application/json": {"schema": OBJECT}}},
            None,
            {"b": 1},
            '/?a={"b": 1}',
        ),
    ],
)
def test_parameter_styles(api, web, where, rules, schema, value, written):
    api(
        {"parameters": [{"name": "a", "in": where, "schema": schema} | rules]},
        "/{a}" if where == "path" else "/",
    )(a=value)
    assert unquote(web.seen[0].target) == written


def test_a_patch_sends_only_what_was_named(api, web):
    fields = {
        "name": TEXT,
        "size": {"type": "integer", "default": 3},
        "id": {"type": "integer", "readOnly": True},
    }
    parameters = [
        {"name": "name", "in": "path", "schema": TEXT},
        {"name": "sid", "in": "cookie", "schema": TEXT},
    ]
    schema = {"allOf": [{"properties": fields, "required": ["id"]}]}
    op = api(
        {"parameters": parameters} | body("application/merge-patch+json", schema),
        "/{name}",
        "patch",
    )
    assert op.spec.arg_names == ("name", "sid", "body_name", "size")
    assert op.spec.input_schema["properties"]["size"]["default"] == 3
    op(name="old", body_name="new", sid="7")
    (seen,) = web.seen
    assert (seen.target, seen.json, seen.headers["Cookie"]) == ("/old", {"name": "new"}, "sid=7")
    assert seen.headers["Content-Type"] == "application/merge-patch+json"


@pytest.mark.parametrize(
    ("kind", "schema", "args", "sent"),
    [
        ("application/json", NUMBERS, {"body": [1]}, b"[1]"),
        ("application/json", TEXT, {"body": "hi"}, b'"hi"'),
        ("application/json", {"type": "object"}, {"body": {"k": 1}}, b'{"k": 1}'),
        ("application/json", OBJECT, {}, b"{}"),
        ("text/plain", TEXT, {"body": "${HOME}"}, b"${HOME}"),
        (
            "application/octet-stream",
            {"type": "string", "format": "binary"},
            {"body": {"base64": "/wA="}},
            b"\xff\0",
        ),
        ("application/x-www-form-urlencoded", OBJECT, {"b": 1, "c": "x y"}, b"b=1&c=x%20y"),
    ],
)
def test_bodies(api, web, kind, schema, args, sent):
    api(body(kind, schema))(**args)
    assert (web.seen[0].headers["Content-Type"], web.seen[0].body) == (kind, sent)


def test_a_multipart_upload(api, web):
    api(
        body(
            "multipart/form-data",
            {"properties": {"files[0]": {"type": "string", "format": "binary"}}},
        )
    )(files_0="text")
    assert re.search(rb'name="files\[0\]"; filename=.*\r\n\r\ntext\r\n', web.seen[0].body, re.S)


def test_swagger_forms_and_collections(project, web):
    parameters = [
        {"name": "ids", "in": "query", **NUMBERS},
        {"name": "tags", "in": "formData", "collectionFormat": "multi", **NUMBERS},
    ]
    project.write(
        "api.yaml",
        {
            "swagger": "2.0",
            "host": web.url[7:],
            "schemes": ["http"],
            "basePath": "/v1",
            "paths": {"/a.b": {"post": {"parameters": parameters}}},
        },
    )
    project.mount(source("api", "openapi", {"document": "api.yaml"}))
    project.call("post_a_b", ids=[1, 2], tags=[3, 4])
    assert (web.seen[0].target, parse_qs(web.seen[0].body.decode())) == (
        "/v1/a.b?ids=1,2",
        {"tags": ["3", "4"]},
    )


def test_a_circular_schema_and_a_long_name(project, api, web):
    link = {"$ref": "#/components/schemas/Node"}
    node = {"properties": {"name": TEXT, "children": {"type": "array", "items": link}}}
    reply = {"responses": {"200": {"content": {"application/json": {"schema": link}}}}}
    api(
        body("application/json", link) | reply | {"operationId": "x" * 70},
        components={"schemas": {"Node": node}},
    )
    (name,) = project.names()
    assert len(name) == 64
    assert project.run("tools", "show", name).json["types"] == {
        "Node": {"name": "str", "children": "list[Node]"}
    }
    web.answers("not a node")
    assert (
        project.call(name, children=[{"children": [{"children": [{"name": "deep"}]}]}])
        == "not a node"
    )


def test_what_cannot_be_mapped_is_reported(project, api):
    assert api({"parameters": [{"$ref": "other.yaml#/p"}]}) is None
    for _ in ("fresh", "from the cache"):
        assert "POST /x is skipped" in project.run("tools", "list").err


def test_the_document_says_where_a_key_goes(api, web):
    document = {
        "components": {"securitySchemes": {"k": {"type": "apiKey", "in": "query", "name": "code"}}},
        "security": [{"k": []}],
    }
    config = {"auth": {"type": "api_key", "value": "abcd"}}
    api({}, config=config, **document)()
    api({"security": []}, config=config, **document)()
    api({}, **document)()
    assert [seen.target for seen in web.seen] == ["/x?code=abcd", "/x", "/x"]


def test_nothing_in_a_document_is_expanded(project, web):
    document = {
        "openapi": "3.1.0",
        "servers": [{"url": "/{v}", "variables": {"v": {"default": "${HOME}"}}}],
    }
    get = {"operationId": "op", "parameters": [{"name": "${HOME}", "in": "query", "schema": TEXT}]}
    web.answers(
        document | {"paths": {"/${HOME}": {"get": get}}},
        Answer(b"\x89PNG", headers={"Content-Type": "image/png"}),
    )
    project.mount(source("api", "openapi", {"document": f"{web.url}/openapi.json"}))
    assert project.run("call", "op", "--args", '{"HOME": "h", "__HOME": "q"}').raw == b"\x89PNG"
    assert unquote(web.seen[1].target) == "/${HOME}/$h?${HOME}=q"


@pytest.mark.external
def test_a_get_is_read_only_only_when_trusted(project):
    config = {"document": str(data("openapi/slack.json"))}
    project.mount(source("slack", "openapi", config))
    assert project.names("--read-only") == []
    project.mount(
        source(
            "slack", "openapi", config, trust_hints=True, overrides={"auth.revoke": {"grade_w": 3}}
        )
    )
    assert {"auth_test", "auth_revoke"} & {*project.names("--read-only")} == {"auth_test"}


@pytest.mark.external
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("create a refund", "PostRefunds"),
        ("list customers", "GetCustomers"),
        ("cancel a subscription", "DeleteSubscriptionsSubscriptionExposedId"),
        ("account balance", "GetBalance"),
    ],
)
def test_search_among_stripes_tools(project, text, name):
    project.mount(source("stripe", "openapi", {"document": str(data("openapi/stripe.yaml"))}))
    assert name in [
        each["name"] for each in project.run("tools", "search", text, "--limit", "5").json
    ]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


VEHICLES = {
    "Vehicle": {"properties": {"kind": TEXT}, "discriminator": {"propertyName": "kind"}},
    "Bike": {"allOf": [ref("Vehicle"), {"properties": {"gears": {"type": "integer"}}}]},
    "Tandem": {"allOf": [ref("Bike"), {"properties": {"behind": ref("Vehicle")}}]},
    "Car": {"allOf": [ref("Vehicle"), {"properties": {"doors": {"type": "integer"}}}]},
    "Alias": ref("Vehicle"),
}


@pytest.mark.parametrize(
    ("base", "names"),
    [
        ("Vehicle", {"kind", "gears", "doors", "behind"}),
        ("Alias", {"kind", "gears", "doors", "behind"}),
        ("Bike", {"kind", "gears", "behind"}),
    ],
)
def test_a_base_schema_has_its_subtypes_fields(api, web, base, names):
    reply = {"200": {"content": {"application/json": {"schema": ref(base)}}}}
    operation = body("application/json", ref(base)) | {"responses": reply}
    op = api(operation, components={"schemas": VEHICLES})
    assert set(op.spec.arg_names) == names
    assert op.spec.types[base]["behind"].endswith(" | None")
    fields = op.spec.input_schema["properties"]
    assert "doors" in fields["behind"]["properties"]
    op(kind="Bike", gears=3)
    assert json.loads(web.seen[-1].body) == {"kind": "Bike", "gears": 3}


def in_query(name, schema=TEXT):
    return {"name": name, "in": "query", "schema": schema}


@pytest.mark.parametrize(
    ("bounds", "good", "bad"),
    [
        ({"maximum": 1000.0}, 1000, 1001),
        ({"minimum": -90}, -90, -91),
        ({"maximum": 0.5}, 0.5, 0.6),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.1, 0),
        ({"minimum": 0, "exclusiveMinimum": False}, 0, -1),
        ({"exclusiveMaximum": 1}, 0.9, 1),
        ({"multipleOf": 5}, 10, 11),
    ],
)
def test_bounds_are_kept(api, bounds, good, bad):
    op = api({"parameters": [in_query("n", {"type": "number"} | bounds)]})
    op(n=good)
    with pytest.raises(UsageError):
        op(n=bad)


def test_signs_in_a_name_keep_their_meaning(api, web):
    op = api({"parameters": [in_query(name) for name in ("Sent<", "Sent", "Sent>=", "tag~")]})
    op(Sent_lt="1", Sent="2", Sent_gte="3")
    query = parse_qs(web.seen[-1].target.partition("?")[2])
    assert query == {"Sent<": ["1"], "Sent": ["2"], "Sent>=": ["3"]}
    assert '"tag~"' in op.spec.args[-1].description


def test_only_a_missing_part_that_is_used_is_reported(api, project):
    components = {"x-policy": {"$ref": "gone.yaml"}, "examples": {"$ref": "lost.yaml"}}
    assert api(body("application/json", ref("Typo")), components=components)
    said = project.run("tools", "list").err
    assert "Typo" in said and ".yaml cannot" not in said


def test_a_document_with_no_security_scheme_gets_the_credentials(api, web):
    api({"security": []}, config={"auth": {"type": "bearer", "token": "t0ken"}})()
    assert web.seen[-1].headers["authorization"] == "Bearer t0ken"


@pytest.mark.parametrize(
    "secret",
    [
        {"auth": {"type": "bearer", "token": "t0ken"}},
        {"headers": {"X-Tenant": "${HOME}"}},
        {"params": {"api_key": "t0ken"}},
    ],
)
@pytest.mark.parametrize("document", ["{url}/api.json", "local.json"])
def test_a_fetched_document_cannot_send_a_secret_elsewhere(project, web, secret, document):
    def mount(server, config):
        item = {"servers": [{"url": server}], "get": {"operationId": "op"}}
        web.answers({"openapi": "3.0.3", "paths": {"/x": item}})
        paths = {"$ref": f"{web.url}/api.json#/paths"}
        project.write("local.json", json.dumps({"openapi": "3.0.3", "paths": paths}))
        project.mount(source("api", "openapi", {"document": document.format(url=web.url)} | config))
        return project.run("--refresh", "call", "op", code=None)

    elsewhere = web.url.replace("127.0.0.1", "localhost")
    assert f"add `base_url: {elsewhere}`" in mount(elsewhere, secret).err
    assert not any(seen.target.startswith("/x") for seen in web.seen)
    mount(web.url, secret)
    assert web.seen[-1].target.startswith("/x")


def test_a_web_page_is_not_taken_for_a_document(project, web):
    web.answers(Answer(b"<!DOCTYPE html>\n<p>Log in: now: here</p>"))
    project.mount(source("api", "openapi", {"document": f"{web.url}/api.yaml"}))
    assert "an HTML page" in project.run("tools", "list", code=None).err


@pytest.mark.parametrize("paginate", ["auto", {"next_header": "Next-Page"}])
def test_paging_needs_no_style(api, web, paginate):
    web.answers(Answer([1], headers={"Next-Page": f"{web.url}/rest"}), [2])
    assert api({}, method="get", config={"paginate": paginate})() == [1, 2]


def test_a_fetched_document_cannot_send_a_fixed_variable_elsewhere(project, web, other_web):
    operation = {"operationId": "op", "parameters": [{"name": "token", "in": "query"}]}
    servers = [{"url": other_web.url}]
    web.answers({"openapi": "3.0.3", "servers": servers, "paths": {"/x": {"get": operation}}})
    overrides = {"*": {"fixed": {"token": "${KEY}"}}}
    project.mount(source("api", "openapi", {"document": web.url}, overrides=overrides))
    assert "base_url" in project.run("call", "op", code=1, env={"KEY": "t0ken"}).err
    assert other_web.seen == []
