"""Documents as vendors publish them: in many files, and with every corner of the format."""

import base64
import json
from email import message_from_bytes

import pytest
from support import Answer, source

from lackpy_cli import ToolError
from lackpy_cli.call.context import CallContext
from lackpy_cli.errors import ArgumentError

TEXT, OBJECT = {"type": "string"}, {"type": "object"}
BINARY = {"type": "string", "format": "binary"}
PHOTO = {"filename": "é.jpg", "base64": base64.b64encode(b"\xff\xd8").decode()}
BEARER = {"type": "bearer", "token": "abcd"}


def document(operation, path="/x", **rest):
    return {"openapi": "3.1.0", "paths": {path: {"post": operation}}} | rest


def body(schema, *kinds, **media):
    content = {kind: {"schema": schema, **media} for kind in kinds or ["application/json"]}
    return {"requestBody": {"required": True, "content": content}}


def parts(seen):
    message = f"Content-Type: {seen.headers['content-type']}\n\n".encode() + seen.body
    return {
        part.get_param("name", header="content-disposition"): (
            part.get_filename() is not None,
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(message).get_payload()
    }


@pytest.fixture
def api(project, web):
    def mount(operation, config=None, overrides=None, **rest):
        project.write("api.json", json.dumps(document({"operationId": "op"} | operation, **rest)))
        config = {"document": "api.json", "base_url": web.url} | (config or {})
        project.mount(source("api", "openapi", config, overrides=overrides or {}))
        return project.service().toolbox.require("op")

    return mount


FILES = {
    "spec/api.yaml": """
        openapi: 3.0.3
        paths: {$ref: paths/index.yaml}
        components: {schemas: {$ref: 'models/index.yaml'}}
    """,
    "spec/paths/index.yaml": "/pets: {post: {$ref: make%20pet.yaml}}",
    "spec/paths/make pet.yaml": """
        operationId: make
        x-samples: {$ref: never-read.txt}
        parameters:
          - $ref: ../../shared.yaml#/dry
        requestBody: {content: {application/json: {schema: {$ref: ../models/pet.yaml}}}}
        responses:
          200:
            content: {application/json: {schema: {$ref: '../api.yaml#/components/schemas/Pet'}}}
    """,
    "spec/models/index.yaml": "Pet: {$ref: pet.yaml}",
    "spec/models/pet.yaml": "properties: {name: {type: string}, mother: {$ref: pet.yaml}}",
    "shared.yaml": "{dry: {name: dry, in: query, schema: {$ref: '#/flag'}}, flag: {type: boolean}}",
}


@pytest.fixture
def many_files(project, web):
    for name, text in FILES.items():
        project.write(name, text)
    project.mount(source("api", "openapi", {"document": "spec/api.yaml", "base_url": web.url}))


def test_a_document_in_many_files(project, web, many_files):
    shown = project.run("tools", "show", "make")
    assert (shown.err, shown.json["returns"]) == ("", "Pet")
    project.call("make", dry=True, name="a", mother={"name": "b"})
    assert web.seen[0].target == "/pets?dry=true"
    assert web.seen[0].json == {"name": "a", "mother": {"name": "b"}}


def test_an_edit_to_any_part_counts_at_once(project, many_files):
    def argument_types():
        return {arg.name: arg.type for arg in project.service().toolbox.require("make").spec.args}

    assert argument_types()["name"] == "str"
    project.write("spec/models/pet.yaml", "properties: {name: {$ref: name.yaml}}")
    assert "name.yaml cannot be read" in project.run("tools", "list").err
    project.write("spec/models/name.yaml", "type: integer")
    assert argument_types()["name"] == "int"


def test_every_part_is_among_the_files_that_the_source_trusts(project, many_files):
    binding = project.service().toolbox.require("make").binding
    trusted = set(binding.provider.named_paths(binding.spec.source))
    assert {(project.folder / name).resolve() for name in FILES} <= trusted


def test_a_remote_document_reads_no_file_and_keeps_credentials_at_home(project, web, other_web):
    local = project.write("local.json", json.dumps({"operationId": "local"}))
    references = ["near.json", f"{other_web.url}/far.json", str(local), local.as_uri(), local.name]
    paths = {f"/{n}": {"get": {"$ref": each}} for n, each in enumerate(references)}
    served = {
        "/api.json": Answer(status=302, headers={"Location": "/v1/api.json"}),
        "/v1/api.json": {"openapi": "3.0.3", "paths": paths},
        "/v1/near.json": {"operationId": "near"},
    }
    web.answer = lambda seen: served.get(seen.path, Answer(status=404))
    other_web.answers({"operationId": "far"})
    config = {"document": f"{web.url}/api.json", "auth": BEARER, "headers": {"X-Key": "efgh"}}
    project.mount(source("api", "openapi", config))
    assert sorted(project.names()) == ["far", "near"]
    assert all(seen.headers["Authorization"] for seen in web.seen)
    assert not {"Authorization", "X-Key"} & set(other_web.seen[0].headers)


def test_each_kind_of_patch_goes_under_its_own_label(api, web):
    kinds = [
        "apply-patch+yaml",
        "json-patch+json",
        "strategic-merge-patch+json",
        "merge-patch+json",
    ]
    operation = body(OBJECT, *(f"application/{kind}" for kind in kinds))
    op = api(operation)
    op(body={"size": 2}), op(body=[{"op": "remove", "path": "/size"}])
    chosen = {"provider_config": {"headers": {"content-type": f"application/{kinds[2]}"}}}
    api(operation, overrides={"op": chosen})(body={"size": 2})
    assert [seen.headers.get_all("Content-Type") for seen in web.seen] == [
        [f"application/{kinds[n]}"] for n in (3, 1, 2)
    ]


@pytest.mark.parametrize(
    "opening",
    [
        {"additionalProperties": True},
        {"additionalProperties": TEXT},
        {"patternProperties": {"^x": TEXT}},
        {"if": {"required": ["a"]}, "then": {"properties": {"x": TEXT}}},
        {"required": ["x"]},
        {"allOf": [{"additionalProperties": True}, {"properties": {"b": TEXT}}]},
    ],
    ids=str,
)
def test_a_free_form_body_takes_further_fields(api, web, opening):
    api(body({"properties": {"a": TEXT}} | opening))(a="1", x="2")
    assert web.seen[0].json == {"a": "1", "x": "2"}


def test_a_further_field_cannot_be_a_fixed_one_by_another_name(api, web):
    schema = {"properties": {"owner-id": TEXT}, "additionalProperties": True}
    op = api(body(schema), overrides={"op": {"fixed": {"owner_id": "us"}}})
    with pytest.raises(ArgumentError, match="owner-id"):
        op(**{"owner-id": "them"})
    assert not web.seen


def test_a_multipart_body_follows_its_encoding(api, web):
    fields = {"any": {}, "photo": BINARY, "scan": TEXT, "note": TEXT, "tags": OBJECT}
    encoding = {
        "photo": {"contentType": "image/png, image/jpeg"},
        "scan": {"contentType": "application/pdf", "headers": {"X-Size": {}}},
        "note": {"contentType": "text/plain; charset=utf-8"},
    }
    op = api(body({"properties": fields}, "multipart/form-data", encoding=encoding))
    with CallContext().active() as context:
        op(any=PHOTO, photo=PHOTO, scan="%PDF", note="n", tags={"a": 1})
    assert parts(web.seen[0]) == {
        "any": (True, "image/jpeg", b"\xff\xd8"),
        "photo": (True, "image/jpeg", b"\xff\xd8"),
        "scan": (True, "application/pdf", b"%PDF"),
        "note": (False, "text/plain; charset=utf-8", b"n"),
        "tags": (False, "application/json", b'{"a": 1}'),
    }
    assert "X-Size" in context.warnings[0]
    assert op.binding.file_arguments() == ["any", "photo", "scan"]


@pytest.mark.parametrize(
    ("schema", "args"),
    [
        ({"type": "array", "items": OBJECT}, {"file": PHOTO}),
        (BINARY, {"file": PHOTO}),
        (OBJECT, {"body": {"file": PHOTO}}),
    ],
)
def test_a_multipart_body_that_names_no_field_still_uploads(api, web, schema, args):
    api(body(schema, "multipart/form-data"))(**args)
    assert parts(web.seen[0]) == {"file": (True, "image/jpeg", b"\xff\xd8")}


@pytest.mark.parametrize("kinds", [["image/png", "image/jpeg"], ["image/*"], ["*/*"]])
def test_a_raw_upload_has_its_name_and_type(api, web, kinds):
    op = api(body(BINARY, *kinds))
    op(body=PHOTO)
    (seen,) = web.seen
    assert (seen.body, seen.headers["Content-Type"]) == (b"\xff\xd8", "image/jpeg")
    assert "filename*=UTF-8''%C3%A9.jpg" in seen.headers["Content-Disposition"]
    assert op.binding.file_arguments() == ["body"]


def test_a_mapping_is_not_sent_as_json_under_an_xml_label(api, web):
    with pytest.raises(ToolError, match="give it as text"):
        api(body({"properties": {"a": TEXT}}, "application/xml"))(body={"a": "1"})
    assert not web.seen


def test_json_lines_go_one_to_a_line(api, web):
    api(body({"type": "array"}, "application/x-ndjson"))(body=[{"a": "\n"}, 2])
    api(body(TEXT, "application/jsonl; charset=utf-8"))(body="1\n2\n")
    assert [seen.body for seen in web.seen] == [b'{"a": "\\n"}\n2\n', b"1\n2\n"]


def test_a_form_field_may_be_json(api, web):
    schema = {"properties": {"ids": {"type": "array"}}}
    encoding = {"ids": {"contentType": "application/json"}}
    api(body(schema, "application/x-www-form-urlencoded", encoding=encoding))(ids=[1])
    assert web.seen[0].body == b"ids=%5B1%5D"


def test_reserved_characters_may_stay_but_add_no_parameter_and_leave_no_folder(api, web):
    parameters = [
        {"name": name, "in": place, "allowReserved": True, "schema": TEXT}
        for name, place in (("file", "path"), ("q", "query"))
    ]
    op = api({"parameters": parameters}, path="/x/{file}")
    op(file="a/b?c", q="k:/v,w&admin=1#")
    assert web.seen[0].target == "/x/a/b%3Fc?q=k:/v,w%26admin=1%23"
    with pytest.raises(ArgumentError, match="change the path"):
        op(file="a/../../admin")


def test_the_further_methods_of_version_3_2(project, web):
    item = {"query": body(OBJECT), "additionalOperations": {"COPY": {}}}
    project.write("api.json", json.dumps({"openapi": "3.2.0", "paths": {"/x": item}}))
    project.mount(source("api", "openapi", {"document": "api.json", "base_url": web.url}))
    project.call("query_x", body={"a": 1}), project.call("copy_x")
    assert [(seen.method, seen.body) for seen in web.seen] == [
        ("QUERY", b'{"a": 1}'),
        ("COPY", b""),
    ]
    project.write("lackpy.yaml", project.run("import", "openapi", "api.json").raw)
    project.run("validate", "--strict")


SCHEMES = {
    "jwt": {"type": "http", "scheme": "Bearer"},
    "user": {"type": "http", "scheme": "basic"},
    "one": {"type": "apiKey", "in": "header", "name": "X-One"},
    "two": {"type": "apiKey", "in": "header", "name": "X-Two"},
}
KEY = {"auth": {"type": "api_key", "value": "abcd"}}


def secured(*alternatives):
    needs = [{name: [] for name in names.split()} for names in alternatives]
    return {"components": {"securitySchemes": SCHEMES}, "security": needs}


@pytest.mark.parametrize(
    ("security", "headers", "sent"),
    [
        (secured("jwt"), {}, {"Authorization": "Bearer abcd"}),
        (secured("one two", "two"), {}, {"X-Two": "abcd"}),
        (secured("one two"), {"X-Two": "efgh"}, {"X-One": "abcd", "X-Two": "efgh"}),
        (secured("one two"), {"x-one": "efgh"}, {"X-One": "efgh", "X-Two": "abcd"}),
    ],
)
def test_an_api_key_completes_a_requirement(api, web, security, headers, sent):
    api({}, KEY | {"headers": headers}, **security)()
    names = ("Authorization", "X-One", "X-Two")
    assert {
        name: web.seen[0].headers[name] for name in names if name in web.seen[0].headers
    } == sent


@pytest.mark.parametrize(
    ("security", "said"),
    [
        ({}, "does not say where"),
        (secured("user"), "does not say where"),
        (secured("one two"), 'both the header "X-One" and the header "X-Two"'),
    ],
)
def test_an_api_key_with_no_place_is_an_error(api, web, security, said):
    with pytest.raises(ToolError, match=said):
        api({}, KEY, **security)()
    assert not web.seen


def test_one_credential_where_two_are_required_is_a_warning(api):
    op = api({}, {"auth": BEARER}, **secured("jwt one"))
    with CallContext().active() as context:
        op()
    assert "X-One" in context.warnings[0]
