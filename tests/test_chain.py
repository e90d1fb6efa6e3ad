"""The chain of interceptors, and what a call's context keeps apart."""

import asyncio
import base64
import html
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

import pytest
from support import Answer, tool

from lackpy_cli import ArgSpec, LackpyService, ToolError, ToolSpec, current_call
from lackpy_cli.call.context import CallContext
from lackpy_cli.call.masking import Secrets
from lackpy_cli.call.notices import warn


class Functions:
    """A provider of three members, whose tools are the functions that it is given."""

    name = "functions"

    def __init__(self, service, **functions):
        self._functions = functions
        service.toolbox.register_provider(self)
        for name in functions:
            args = [ArgSpec("x", "Any", required=False)]
            service.toolbox.register_tool(ToolSpec(name, self.name, args=args, grade_w=1))

    def available(self):
        return True

    def resolve(self, spec):
        return self._functions[spec.name]


def test_links_stack_and_inner_calls_inherit_them(project):
    project.declare(tool("saved", "program", {"code": "echo(1)", "kit": ["echo"]}))
    service, seen = project.service(), []
    Functions(service, echo=lambda x: x)

    def watch(call, proceed):
        seen.append(
            (call.tool.spec.name, dict(call.args), call.parent and call.parent.tool.spec.name)
        )
        return proceed(call)

    def double(call, proceed):
        return proceed(replace(call, args={name: value * 2 for name, value in call.args.items()}))

    with CallContext(interceptors=[watch]).active(), CallContext(interceptors=[double]).active():
        assert service.execute("saved()").output == 2
    assert seen == [("saved", {}, None), ("echo", {"x": 2}, "saved")]


def test_two_services_share_no_variable_directory_or_secret(project, web):
    config = {"url": web.url + "/${PLACE}", "auth": {"type": "bearer", "token": "${PASS}"}}
    web.answer = lambda seen: Answer([seen.path, "alpha-pass beta-pass"], 500)
    services = {}
    for name in ("alpha", "beta"):
        project.write(f"{name}/lackpy.yaml", {"tools": [tool("get", "rest", config)]})
        project.write(f"{name}/name", name)
        variables = {"PLACE": name, "PASS": f"{name}-pass"}
        services[name] = project.service(variables=variables, directory=name)

    def use(name):
        with pytest.raises(ToolError) as failure:
            services[name].toolbox.get("get")()
        return str(failure.value), services[name].execute("read_file('name')").output

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(use, ["alpha", "beta"] * 5))
    for (message, name), (own, other) in zip(
        results, [("alpha", "beta"), ("beta", "alpha")] * 5, strict=True
    ):
        assert name == own and f"/{own}" in message
        assert f"{own}-pass" not in message and f"{other}-pass" in message
    sent = {(seen.path, seen.headers["Authorization"]) for seen in web.seen}
    assert sent == {("/alpha", "Bearer alpha-pass"), ("/beta", "Bearer beta-pass")}


def test_a_warning_reaches_the_program_and_its_record_and_no_other(project):
    service = project.service()
    Functions(service, cut=lambda x=None: warn("the list was cut short"), whole=lambda: 1)
    record = asyncio.run(service.run("[cut(n) for n in range(3)]\nwarnings()"))
    assert record["warnings"] == record["output"] == ["the list was cut short"]
    assert asyncio.run(service.run("whole()"))["warnings"] == []


def test_a_duck_typed_provider_may_call_others_through_the_gate(project):
    service, plans = project.service(), []

    class Twice:
        name = "twice"
        available = staticmethod(lambda: True)
        delegates = staticmethod(lambda spec: True)

        def resolve(self, spec):
            write = service.toolbox.get("write_file")
            return lambda: [current_call().gate(write, {"path": p, "content": ""}) for p in "ab"]

    service.toolbox.register_provider(Twice())
    service.toolbox.register_tool(ToolSpec("twice", "twice"))
    outcome = service.execute("twice()", approve=lambda plan: plans.append(plan) or True)
    assert (outcome.output, [call.args["path"] for call in plans[0]]) == ([True, True], ["a", "b"])


def test_an_error_carries_its_message_hint_and_status(project):
    def fail():
        raise ToolError("it is locked", "unlock it", status=423)

    service = project.service()
    Functions(service, fail=fail)
    with pytest.raises(ToolError, match=r"^fail: it is locked; unlock it$") as failure:
        service.toolbox.get("fail")()
    error = failure.value
    assert (error.message, error.hint, error.status) == ("fail: it is locked", "unlock it", 423)


def test_a_service_is_an_async_context_manager(project):
    async def use():
        async with LackpyService() as service:
            return await service.call("find_files", pattern="*")

    assert asyncio.run(use()) == []


@pytest.mark.parametrize(
    "encode",
    [
        html.escape,
        lambda text: "".join(c if c.isalnum() else f"&#{ord(c)};" for c in text),
        lambda text: "".join(c if c.isalnum() else f"&#x{ord(c):02X};" for c in text),
        lambda text: "".join(c if c.isalnum() else f"\\u{ord(c):04X}" for c in text),
        lambda text: quote(quote(text, safe=""), safe=""),
        lambda text: json.dumps(text).replace("/", "\\/"),
        lambda text: text.encode().hex(),
        *(
            lambda text, n=n: base64.b64encode(f"{'u' * n}:{text}!".encode()).decode()
            for n in range(3)
        ),
    ],
)
def test_a_secret_is_masked_in_the_webs_encodings(encode):
    for seed in range(50):
        chance = random.Random(seed)
        secret = (
            "s" + "".join(chance.choices("abcXYZ019+/=&<>\"' é", k=chance.randint(8, 30))) + "t"
        )
        masked = Secrets({"MY_TOKENVALUE": secret}).mask(f"saw {encode(secret)} here")
        assert "***" in masked and len(masked) <= len("saw *** here") + 16, secret


def test_a_variable_whose_name_only_resembles_a_secrets_is_left():
    variables = {"KEYCLOAK_URL": "https://id.example.com", "SECRETKEYBASE": "0123456789"}
    assert Secrets(variables).mask(list(variables.values())) == ["https://id.example.com", "***"]


@pytest.mark.parametrize(
    ("escape", "cause"),
    [
        (lambda call, change: call.gate(change, {}), "graded read-only"),
        (lambda call, change: current_call().gate(change, {}), "outside the context"),
        (lambda call, change: change(), "outside the context"),
    ],
)
def test_a_tools_own_thread_cannot_get_round_approval(project, escape, cause):
    service, made = project.service(), []

    def pooled():
        with ThreadPoolExecutor() as pool:
            return pool.submit(escape, current_call(), service.toolbox.get("change")).result()

    Functions(service, pooled=pooled, change=lambda: made.append(1))
    service.toolbox.register_tool(ToolSpec("change", "functions", grade_w=3))
    assert cause in str(service.execute("pooled()").error) and made == []


def test_a_context_that_is_handed_to_a_thread_works_there(project):
    service = project.service(variables={"PLACE": "staging"})

    def there(call):
        call.warn("from a thread")
        return call.variables["PLACE"], call.gate(service.toolbox.get("echo"), {"x": 1})

    def pooled():
        with ThreadPoolExecutor() as pool:
            return pool.submit(there, current_call()).result()

    Functions(service, pooled=pooled, echo=lambda x: x)
    outcome = service.execute("pooled()")
    assert (outcome.output, outcome.warnings) == (["staging", 1], ["from a thread"])


def test_a_context_cannot_be_changed():
    with pytest.raises(AttributeError):
        CallContext().interceptors = ()


def test_a_warning_names_the_tool_as_it_was_called(project):
    service = project.service()
    Functions(service, runs=lambda: warn("runs: there may be more"))
    assert service.execute("jobs()", "jobs=runs").warnings == ["jobs: there may be more"]


def test_the_time_that_a_person_takes_counts_toward_no_deadline(project):
    service = project.service()
    service.environment.notices.confirm = lambda question: time.sleep(1.2) or True
    Functions(service, ask=lambda: current_call().confirm("Go on?"))
    with CallContext(settings={"timeout": 1}).active():
        assert service.toolbox.get("ask")() is True
