import pytest
from support import optional, tool

from lackpy_cli.access import checks, review
from lackpy_cli.access.claims import satisfies
from lackpy_cli.access.rates import Rate, RateLimiter
from lackpy_cli.access.roles import Roles
from lackpy_cli.call.context import CallContext, Caller
from lackpy_cli.catalog.tool import invoke
from lackpy_cli.errors import AccessDenied, LackpyError

FUNCTIONS = """
def echo(**args): return args
def refund(order):
    open("refunded", "a").write(order)
    return order
"""
ANN = {"sub": "ann", "groups": ["staff"]}
MINE = {"list_orders": {"seller": "${caller.sub}"}}


def echo(name, *args, **rest):
    return tool(name, "python", {"module": "shop", "function": "echo"}, args, **rest)


def saved(name, code, *kit):
    return tool(name, "program", {"code": code, "kit": list(kit)})


TOOLS = [
    echo("list_orders", optional("seller"), optional("state")),
    echo("list_invoices", {"name": "customer", "type": "int"}),
    echo("list_prices"),
    echo("payroll"),
    tool("refund", "python", {"module": "shop", "function": "refund"}, ["order"], grade_w=3),
    saved("all_orders", "everything()", "everything=list_orders"),
    saved("bobs_orders", "list_orders(seller='bob')", "list_orders"),
    saved("wages", "payroll()", "payroll"),
    saved("thrice", "[list_prices() for _ in range(3)]", "list_prices"),
]


class Gate:
    """A service, called as someone."""

    def __init__(self, service):
        self.service = service

    def permit(self, roles, claims=ANN, **options):
        toolbox, kits = self.service.toolbox, self.service.project.kits
        return Roles({"roles": roles}, toolbox, kits, **options).permit(Caller(claims))

    def call(self, permit, name, /, **args):
        found = permit.tools.get(name) or self.service.toolbox.require(name)
        with CallContext(interceptors=[permit.link]).active():
            return invoke(found, args)


@pytest.fixture
def gate(project):
    project.write("shop.py", FUNCTIONS)
    project.declare(*TOOLS, kits={"lists": ["list_*"]})
    return Gate(project.service())


@pytest.mark.parametrize(
    ("when", "claims", "expected"),
    [
        ({}, {}, True),
        ({"groups": "staff"}, {"groups": ["x", "staff"]}, True),
        ({"groups": "staff"}, {"groups": "staff"}, True),
        ({"groups": "staff"}, {"groups": "staffing"}, False),
        ({"groups": "staff"}, {}, False),
        ({"groups": None}, {}, False),
        ({"groups": "staff", "org": "a"}, {"groups": ["staff"], "org": "b"}, False),
        ({"groups": ["a", "b"]}, {"groups": ["b", "c", "a"]}, True),
        ({"groups": ["a", "b"]}, {"groups": ["a"]}, False),
        ({"admin": True}, {"admin": 1}, False),
        ({"realm_access.roles": "a"}, {"realm_access": {"roles": ["a"]}}, True),
        ({"https://x.example/roles": "a"}, {"https://x.example/roles": ["a"]}, True),
        ({"scope": "write"}, {"scp": "read write"}, True),
        ({"scope": "write"}, {"scope": "read overwrite"}, False),
    ],
)
def test_when(when, claims, expected):
    assert satisfies(claims, when) is expected


def test_a_caller_has_the_tools_of_every_matching_role_and_the_rules_of_the_first(gate):
    roles = {
        "viewer": {"when": {"groups": "staff"}, "kit": ["list_orders"], "fixed": MINE},
        "oncall": {"when": {"groups": "oncall"}, "kit": ["lists", "refund"], "changes": "allow"},
    }
    both = gate.permit(roles, {"sub": "cy", "groups": ["oncall", "staff"]})
    assert list(both.tools) == ["list_invoices", "list_orders", "list_prices", "refund"]
    assert both.tools["list_orders"].spec.arg_names == ("state",)
    assert gate.call(both, "list_orders") == {"seller": "cy"}
    oncall = gate.permit(roles, {"sub": "di", "groups": ["oncall"]})
    assert gate.call(oncall, "list_orders", seller="bob") == {"seller": "bob"}
    nobody = gate.permit(roles, {"sub": "eve"})
    assert nobody.tools == {}
    with pytest.raises(AccessDenied, match="no role of yours has the tool list_orders"):
        gate.call(nobody, "list_orders")


def test_aliases_and_saved_programs_are_held_to_the_role(gate):
    kit = ["mine=list_orders", "all_orders", "bobs_orders", "wages"]
    roles = {"viewer": {"kit": kit, "fixed": MINE}}
    permit = gate.permit(roles)
    assert gate.call(permit, "mine") == {"seller": "ann"}
    assert gate.call(permit, "all_orders") == {"seller": "ann"}
    assert gate.call(gate.permit(roles, {"sub": "bob"}), "bobs_orders") == {"seller": "bob"}
    with pytest.raises(AccessDenied, match='sets the argument "seller"'):
        gate.call(permit, "mine", seller="bob")
    with pytest.raises(LackpyError, match='sets the argument "seller"'):
        gate.call(permit, "bobs_orders")
    with pytest.raises(LackpyError, match="no role of yours has the tool payroll"):
        gate.call(permit, "wages")


@pytest.mark.parametrize("claims", [{}, {"sub": None}, {"sub": ""}, {"sub": []}])
def test_a_missing_claim_denies(gate, claims):
    permit = gate.permit({"viewer": {"kit": ["list_orders"], "fixed": MINE}}, claims)
    assert permit.tools["list_orders"].spec.arg_names == ("state",)
    with pytest.raises(AccessDenied, match='no claim "sub"'):
        gate.call(permit, "list_orders")


def test_a_claim_stays_text_and_fits_its_argument(gate, monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    fixed = {"list_*": {"seller": "${REGION}/${caller.name}", "customer": "${caller.sub}"}}
    claims = {"sub": "42", "name": "${REGION} {state}"}
    permit = gate.permit({"viewer": {"kit": ["lists"], "fixed": fixed}}, claims)
    assert gate.call(permit, "list_orders") == {"seller": "eu/${REGION} {state}"}
    assert gate.call(permit, "list_invoices") == {"customer": 42}
    assert gate.call(permit, "list_prices") == {}


@pytest.mark.parametrize(
    "fixed",
    [
        {"list_order": {"seller": "${caller.sub}"}},
        {"list_orders": {"seler": "${caller.sub}"}},
        {"list_o*": {"seler": "${caller.sub}"}},
        {"list_orders": {"seller": "{caller.sub}"}},
        {"list_orders": {"seller": "${claims.sub}"}},
        {"list_orders": {"seller": "${caller.sub:-all}"}},
    ],
)
def test_a_misspelt_restriction_closes_the_tool(gate, fixed):
    permit = gate.permit({"viewer": {"kit": ["lists"], "fixed": fixed}})
    with pytest.raises(AccessDenied, match="cannot be applied to list_orders"):
        gate.call(permit, "list_orders")
    assert gate.call(permit, "list_prices") == {}


@pytest.mark.parametrize(
    ("role", "server", "rule"),
    [
        ({}, "allow", "deny"),
        ({"changes": "allow"}, "deny", "deny"),
        ({"changes": "allow"}, "ask", "ask"),
        ({"changes": "ask"}, "allow", "ask"),
        ({"changes": "allow"}, "allow", "allow"),
    ],
)
def test_the_stricter_rule_for_changes_holds(gate, project, role, server, rule):
    permit = gate.permit({"r": {"kit": ["refund"], **role}}, changes=server)
    assert permit.changes(gate.service.toolbox.require("refund")) == rule
    assert ("refund" in permit.tools) == (rule != "deny")
    if rule == "deny":
        with pytest.raises(AccessDenied, match="allows none"):
            gate.call(permit, "refund", order="1")
        assert not (project.folder / "refunded").exists()


def test_when_takes_a_variable(gate, monkeypatch):
    roles = {"viewer": {"when": {"groups": "${GROUP:-}"}, "kit": ["list_prices"]}}
    assert gate.permit(roles, {"groups": [""]}).roles == []
    monkeypatch.setenv("GROUP", "staff")
    assert list(gate.permit(roles).tools) == ["list_prices"]


def test_a_glob_gives_no_file_tool(gate):
    assert "read_file" not in gate.permit({"all": {"kit": ["*"]}}).tools
    assert "read_file" in gate.permit({"reader": {"kit": ["read_file"]}}).tools


def test_the_servers_kit_is_the_ceiling(gate):
    roles = {"viewer": {"kit": ["*"], "fixed": MINE}}
    permit = gate.permit(roles, ceiling=gate.service.kit("orders=list_orders,list_prices"))
    assert list(permit.tools) == ["list_prices", "orders"]
    assert gate.call(permit, "orders") == {"seller": "ann"}


def test_the_rate_counts_inner_calls_for_each_caller_and_outlives_a_reload(gate):
    now = [0.0]
    rates = RateLimiter(lambda: now[0])
    roles = {"viewer": {"kit": ["thrice", "list_prices"], "rate": "4/minute"}}
    assert gate.call(gate.permit(roles, rates=rates), "thrice") == [{}, {}, {}]
    now[0] = 45
    with pytest.raises(AccessDenied, match="4/minute; try again in 15 s"):
        gate.call(gate.permit(roles, rates=rates), "list_prices")
    assert gate.call(gate.permit(roles, {"sub": "bob"}, rates=rates), "list_prices") == {}
    now[0] = 60
    assert gate.call(gate.permit(roles, rates=rates), "list_prices") == {}


def test_no_stretch_of_one_period_holds_more_than_the_rate():
    now = [0.0]
    rates = RateLimiter(lambda: now[0])
    admitted = []
    for step in range(2000):
        now[0] = step / 4
        if not rates.take("ann", Rate.parse("7/minute")):
            admitted.append(now[0])
    gaps = [later - earlier for earlier, later in zip(admitted, admitted[7:], strict=False)]
    assert set(gaps) == {60}


@pytest.mark.parametrize(
    ("role", "place", "words"),
    [
        ({"fixed": {"list_order": {"seller": "a"}}}, ("fixed", "list_order"), '"list_orders"?'),
        ({"fixed": {"list_*": {"seler": "a"}}}, ("fixed", "list_*", "seler"), '"seller"?'),
        ({"fixed": {"list_*": {"customer": "a"}}}, ("fixed", "list_*", "customer"), "integer"),
        ({"fixed": {"list_*": {"seller": "$caller.sub"}}}, ("fixed", "list_*", "seller"), "NAME"),
        ({"kit": ["wages"]}, ("kit",), "wages calls payroll"),
    ],
)
def test_mistakes_in_a_role_are_found(gate, role, place, words):
    access = {"roles": {"r": {"kit": ["lists"], **role}}}
    (finding,) = checks.findings(access, gate.service.toolbox, gate.service.project.kits)
    assert finding.path == ("roles", "r", *place)
    assert words in f"{finding.message} {finding.hint}"


def test_an_issuer_must_be_https_or_on_loopback(gate):
    def paths(issuer):
        roles = {"r": {"kit": ["all_orders", "list_orders"], "fixed": MINE}}
        access = {"oidc": {"issuer": issuer}, "roles": roles}
        return [each.path for each in checks.findings(access, gate.service.toolbox, {})]

    assert paths("http://id.example.com") == paths("id.example.com") == [("oidc", "issuer")]
    assert paths("https://id.example.com") == paths("http://[::1]:8") == paths("${ISSUER}") == []


VIEWER = {"when": {"groups": "staff"}, "kit": ["list_orders", "refund"], "fixed": MINE}
AUDITOR = {"when": {"groups": "audit"}, "kit": ["list_orders"]}


def edited(**changes):
    return {"roles": {"viewer": VIEWER | changes, "auditor": AUDITOR}}


@pytest.mark.parametrize(
    ("access", "widened"),
    [
        (edited(kit=["list_orders", "refund", "payroll"]), True),
        (edited(kit=["list_orders"]), False),
        (edited(fixed={}), True),
        (edited(fixed={"list_orders": {"seller": "bob"}}), True),
        (edited(fixed={"list_orders": MINE["list_orders"] | {"state": "open"}}), False),
        (edited(changes="ask"), True),
        (edited(rate="5/second"), False),
        (edited(when={}), True),
        (edited(when={"groups": "other"}), True),
        (edited(when={"groups": "staff", "org": "a"}), False),
        ({"roles": {"auditor": AUDITOR, "viewer": VIEWER}}, True),
        ({"roles": {"viewer": VIEWER}}, False),
        ({"roles": {"viewer": VIEWER, "auditor": AUDITOR, "new": AUDITOR}}, True),
        (edited() | {"tokens": {"bot": {"token": "t", "claims": {"groups": ["audit"]}}}}, True),
        (edited() | {"oidc": {"issuer": "https://id.example.com", "audience": "a"}}, True),
        (None, True),
    ],
)
def test_a_change_is_marked_when_it_lets_anyone_do_more(gate, access, widened):
    old = review.record(edited(), gate.service.toolbox, {})
    new = access and review.record(access, gate.service.toolbox, {})
    assert list(review.differences(old, old)) == []
    assert [each.widened for each in review.differences(old, new)] == [widened]


@pytest.mark.parametrize("viewer", [{}, {"viewer": VIEWER | {"kit": ["refund"], "fixed": {}}}])
def test_taking_a_tool_from_a_strict_role_leaves_it_to_a_looser_one(gate, viewer):
    old = review.record(edited(), gate.service.toolbox, {})
    new = review.record({"roles": viewer | {"auditor": AUDITOR}}, gate.service.toolbox, {})
    (widened,) = [each.text for each in review.differences(old, new) if each.widened]
    assert "leaves list_orders to the looser role auditor" in widened
