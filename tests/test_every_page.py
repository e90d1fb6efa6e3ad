"""Paging with no settings: the signs of a part, and the way to the next page, for any tool."""

import json
import random

import pytest
from support import Answer, optional, tool

from lackpy_cli import ToolError, paging
from lackpy_cli.call.context import CallContext
from lackpy_cli.errors import UsageError
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

ROWS = [{"id": n} for n in range(1, 8)]
TEN = [{"id": n} for n in range(10)]


def outcome(call):
    with CallContext().active() as context:
        return call(), " ".join(context.warnings)


@pytest.fixture
def rest(project, web):
    def declare(answer, args=(), **config):
        web.answer = answer
        project.declare(tool("t", "rest", {"url": web.url, **config}, args))
        return project.service().toolbox.require("t")

    return declare


def at(seen, name, usual=0):
    return int(seen.query.get(name, [usual])[0])


def part(start):
    """Three rows, and where the next three start."""
    return ROWS[start : start + 3], start + 3 if start + 3 < len(ROWS) else None


def github(seen):
    rows, after = part(3 * at(seen, "page", 1) - 3)
    return Answer(rows, headers={"Link": f'</?page={after // 3 + 1}>; rel="next"'} if after else {})


def gitlab(seen):
    rows, after = part(3 * at(seen, "page", 1) - 3)
    return Answer(rows, headers={"X-Next-Page": after // 3 + 1 if after else ""})


def kinto(seen):
    rows, after = part(at(seen, "_token"))
    return Answer({"data": rows}, headers={"Next-Page": f"/?_token={after}"} if after else {})


def stripe(seen):
    rows, after = part(at(seen, "starting_after"))
    return {"object": "list", "url": "/v1/charges", "data": rows, "has_more": bool(after)}


def openai(seen):
    rows, after = part(at(seen, "after"))
    return {"data": rows, "last_id": rows[-1]["id"], "has_more": bool(after)}


def slack(seen):
    rows, after = part(at(seen, "cursor"))
    return {"ok": True, "messages": rows, "response_metadata": {"next_cursor": str(after or "")}}


def jira(seen):
    start = at(seen, "startAt")
    return {"expand": "x", "startAt": start, "maxResults": 3, "total": 7, "issues": part(start)[0]}


def google(seen):
    if "pageToken" not in seen.query:  # Any page may be empty, and an empty list is left out.
        return {"nextPageToken": "t0"}
    rows, after = part(int(seen.query["pageToken"][0][1:]))
    return {"files": rows} | ({"nextPageToken": f"t{after}"} if after else {})


def graph(seen):
    rows, after = part(at(seen, "$skiptoken"))
    link = {"@odata.nextLink": f"/?$skiptoken={after}"} if after else {}
    return {"@odata.context": "x", "value": rows} | link


def kubernetes(seen):
    rows, after = part(at(seen, "continue"))
    metadata = {"resourceVersion": "9"} | ({"continue": str(after)} if after else {})
    return {"kind": "PodList", "apiVersion": "v1", "metadata": metadata, "items": rows}


def spring(seen):
    number = at(seen, "page")
    rows, after = part(3 * number)
    return {
        "content": rows,
        "number": number,
        "totalElements": 7,
        "last": not after,
        "empty": False,
    }


def scim(seen):
    start = at(seen, "startIndex", 1)
    rows = part(start - 1)[0]
    return {"schemas": ["x"], "totalResults": 7, "startIndex": start, "Resources": rows}


def nested(seen):
    rows, after = part(at(seen, "pageToken"))
    return {"code": 0, "data": {"items": rows, "nextPageToken": after and str(after)}}


def hubspot(seen):
    rows, after = part(at(seen, "after"))
    return {"results": rows} | ({"paging": {"next": {"after": str(after)}}} if after else {})


def counted_from_zero(seen):
    return Answer(part(3 * at(seen, "page"))[0], headers={"X-Total-Count": 7})


def counted_from_one(seen):
    return Answer(part(3 * at(seen, "page", 1) - 3)[0], headers={"X-Total-Count": 7})


def jira_by_token(seen):
    rows, after = part(at(seen, "nextPageToken"))
    return {"issues": rows, "isLast": not after} | ({"nextPageToken": str(after)} if after else {})


def snake_token(seen):
    rows, after = part(at(seen, "page_token"))
    return {"books": rows, "unreachable": [], "next_page_token": str(after or "")}


def slack_users(seen):
    rows, after = part(at(seen, "cursor"))
    metadata = {"next_cursor": str(after or "")}
    return {"ok": True, "members": rows, "cache_ts": 1, "response_metadata": metadata}


def repeats_its_cursor(seen):
    rows, after = part(at(seen, "cursor"))
    return {"items": rows, "cursor": f"{at(seen, 'cursor')}", "next_cursor": after and str(after)}


def states_its_limit(seen):
    return {"items": part(at(seen, "offset"))[0], "offset": at(seen, "offset"), "limit": 3}


STYLES = [
    *(jira_by_token, snake_token, slack_users, repeats_its_cursor, states_its_limit),
    *(github, gitlab, kinto, stripe, openai, slack, jira, google, graph, kubernetes, spring),
    *(scim, nested, hubspot, counted_from_zero, counted_from_one),
]


@pytest.mark.parametrize("style", STYLES)
def test_each_style_is_followed_or_named_a_part(rest, style):
    assert outcome(rest(style, paginate="auto")) == (ROWS, "")
    assert paging.is_cut_short(outcome(rest(style))[1])


@pytest.mark.parametrize(
    "query",
    [
        "query($c: String) { repo { issues(first: 3, after: $c) { nodes { id } } } }",
        "{ repo { issues(first: 3) { nodes { id } } } }",
    ],
)
def test_a_graphql_connection_is_followed(rest, query):
    def answer(seen):
        sent = json.loads(seen.body)
        written = sent["query"].partition('after: "')[2].partition('"')[0]
        rows, after = part(int(sent.get("variables", {}).get("c") or written or 0))
        info = {"hasNextPage": bool(after), "endCursor": str(after or 7)}
        return {"data": {"repo": {"issues": {"nodes": rows, "pageInfo": info}}}}

    call = rest(answer, method="POST", body={"query": query}, paginate="auto")
    assert outcome(call) == (ROWS, "")


def test_graphql_edges_carry_their_own_cursor(rest):
    def answer(seen):
        rows, after = part(int(seen.json["query"].partition('after: "')[2][:1] or 0))
        edges = [{"cursor": str(row["id"]), "node": row} for row in rows]
        return {"data": {"issues": {"edges": edges, "pageInfo": {"hasNextPage": bool(after)}}}}

    query = "{ issues(first: 3) { edges { cursor node { id } } pageInfo { hasNextPage } } }"
    edges, warning = outcome(rest(answer, method="POST", body={"query": query}, paginate="auto"))
    assert [edge["node"] for edge in edges] == ROWS and not warning


def test_a_connection_as_long_as_its_first_may_be_a_part(rest):
    body = {"query": "{ issues(first: 7) { nodes { id } } }"}
    call = rest(lambda _: {"data": {"issues": {"nodes": ROWS}}}, method="POST", body=body)
    assert "exactly 7 items" in outcome(call)[1]


@pytest.mark.parametrize(
    "reply",
    [
        {"kind": "drive#fileList", "incompleteSearch": False},
        {"resultSizeEstimate": 0},
        {"startAt": 0, "maxResults": 50, "total": 0, "issues": [], "warningMessages": []},
        {"ok": True, "files": [], "paging": {"count": 100, "total": 0, "page": 1, "pages": 1}},
    ],
    ids=lambda reply: "-".join(reply),
)
def test_an_empty_list_has_the_shape_of_any_other(rest, reply):
    assert outcome(rest(lambda _: reply, [optional("cursor")], paginate="auto")) == ([], "")


def test_the_errors_of_a_refusal_are_not_its_records(rest):
    refusal = {"success": False, "errors": [{"code": 7003}], "result": None}
    assert rest(lambda _: refusal, paginate="auto")() == refusal


def test_the_last_page_that_a_caller_asks_for_has_nothing_after_it(rest):
    call = rest(jira, [optional("startAt", "int")])
    assert outcome(lambda: call(startAt=6))[1] == "" and outcome(lambda: call(startAt=3))[1]


def test_an_offset_in_a_body_needs_no_stated_limit(rest):
    def answer(seen):
        return ROWS[json.loads(seen.body).get("offset", 0) :][:3]

    call = rest(answer, [optional("offset", "int")], method="POST", paginate="auto")
    assert outcome(call) == (ROWS, "")


def test_the_callers_own_page_is_honoured_in_the_same_shape(rest, web):
    call = rest(slack, [optional("cursor")], paginate="auto")
    result, warnings = outcome(lambda: call(cursor="3"))
    assert result == ROWS[3:6] and "may be more" in warnings and len(web.seen) == 1


def test_a_guess_that_the_server_ignores_is_reported(rest):
    result, warnings = outcome(rest(lambda _: {"data": TEN, "has_more": True}, paginate="auto"))
    assert result == TEN and "page 2 repeats" in warnings and "may be more" in warnings


@pytest.mark.parametrize("paginate", [{"param": "from"}, {"style": "cursor", "param": "from"}])
def test_a_header_may_hold_the_cursor(rest, paginate):
    def answer(seen):
        rows, after = part(at(seen, "from"))
        return Answer(rows, headers={"X-Resume": after} if after else {})

    assert outcome(rest(answer, paginate=paginate | {"next_header": "x-resume"})) == (ROWS, "")


def call_of(function, *args, pages=None, grade=1, description="", **given):
    """A call of a tool that is no HTTP request, as the end of the chain makes it."""
    spec = ToolSpec("t", "python", args=list(args), grade_w=grade, description=description)
    defaults = {arg.name: arg.default for arg in args if isinstance(arg.default, int)}
    sent = defaults | given | ({paging.ARGUMENT: pages} if pages else {})
    return outcome(
        lambda: paging.call(spec, spec, sent, lambda a: function(**a), by_provider=False)
    )


def number(name, **more):
    return ArgSpec(name, "int", required=False, **more)


@pytest.mark.parametrize(
    "reply",
    [
        {"code": 0, "data": {"total": 500, "has_more": True, "items": TEN}},
        {"took": 3, "hits": {"total": {"value": 500, "relation": "eq"}, "hits": TEN}},
        {"errors": [], "messages": [], "result": TEN, "result_info": {"total_count": 500}},
        {"droplets": TEN, "links": {"pages": {"next": "/?page=2"}}},
        {"values": TEN, "isLast": False},
        {"records": TEN, "done": False},
        {"items": [{"rank": n} for n in range(1, 6)], "total": 15},
        {"items": TEN, "hasMore": "true"},
        {"DBInstances": TEN, "Marker": "abc"},
        {"users": TEN, "user_count": 500},
        {"commits": TEN[:2], "total_commits": 500, "files": TEN},
        {"data": TEN, "info": {"more_records": True}},
        {"hydra:member": TEN, "hydra:totalItems": 500},
        {"data": {"1": {"n": 1}, "2": {"n": 2}}, "next_cursor": "abc"},
        {"data": {"a": {"nodes": TEN, "totalCount": 10}, "b": {"nodes": ROWS, "totalCount": 9}}},
        {"Items": TEN, "Count": 10, "LastEvaluatedKey": {"id": {"N": "9"}}},
        {"query": "bug", "total": "500", "issues": TEN},
        {"sha": "a", "tree": TEN, "truncated": True},
        {"users": TEN, "groups": TEN, "has_more": True},
        {"users": TEN, "groups": TEN[:2], "total_count": 500},
        {"id": "in_1", "taxes": TEN, "lines": {"data": TEN, "has_more": True}},
        {"entry": TEN, "link": [{"relation": "next", "url": "https://example.com/2"}]},
        {"response": {"numFound": 500, "start": 0, "docs": TEN}},
        {"status": "success", "data": ["a"], "warnings": ["results truncated due to limit"]},
        {"data": {"a": {"nodes": [{"b": {"pageInfo": {"hasNextPage": True}}}]}}},
    ],
    ids=lambda reply: "-".join(reply),
)
def test_a_sign_counts_wherever_it_stands(reply):
    assert paging.is_cut_short(call_of(lambda: reply)[1])
    with pytest.raises(ToolError, match="cut short"):
        call_of(lambda: reply, pages=paging.EVERY)


@pytest.mark.parametrize(
    "reply",
    [
        {"total": 42, "groups": [{"state": "open", "n": 30}, {"state": "done", "n": 12}]},
        {"order_id": 1, "lines": TEN, "total": 950},
        {"items": [{"price": 5, "qty": 2}, {"price": 7, "qty": 4}], "total": 38},
        {"days": [0, 3, 26], "total": 29},
        {"zones": ["a"], "offset": "+02:00"},
        {"messages": TEN, "pin_count": 500},
        {"items": TEN, "total": 950, "currency": "EUR"},
        {"_shards": {"total": 50}, "hits": {"total": {"value": 10}, "hits": TEN}},
        {"data": TEN, "has_more": False, "next_cursor": "abc"},
        {"name": "nightly", "next_run": "noon", "tags": ["a"]},
        {"id": 1, "title": "Chapter 1", "next_page": 12},
    ],
    ids=lambda reply: "-".join(reply),
)
def test_what_only_looks_like_a_sign_is_none(reply):
    assert call_of(lambda: reply) == (reply, "")


def test_a_page_as_long_as_the_limit_may_be_a_part():
    def rows(limit=None, offset=0):
        return list(range(340))[offset:][: limit or 200]

    assert "exactly 7 items" in call_of(rows, number("limit", default=7))[1]
    assert "exactly 200" in call_of(rows, description="Gives at most 200 rows")[1]
    assert "exactly 200" in call_of(rows, number("limit"), number("offset"))[1]
    assert call_of(rows, number("limit"), number("offset"), limit=20)[1] == ""


def test_a_list_that_ends_at_the_callers_limit_is_told_apart():
    warning = call_of(lambda limit: {"data": ROWS[:limit], "total": 7}, number("limit"), limit=2)[1]
    assert paging.is_cut_short(warning) and "as many items as were asked for" in warning


def test_a_tool_with_only_a_limit_is_asked_for_more():
    for count in (3, 5, 6, 1500):
        rows = list(range(count))
        limit = number("limit", default=5)
        assert call_of(lambda limit, r=rows: r[:limit], limit, pages=paging.EVERY) == (rows, "")
    capped = number("limit", default=5, schema={"maximum": 6})
    with pytest.raises(ToolError, match="cut short after 6"):
        call_of(lambda limit: ROWS[:limit], capped, pages=paging.EVERY)


def test_an_address_gives_the_arguments_for_the_next_page():
    def rows(skip_token="0"):
        found, after = part(int(skip_token))
        return {"value": found, "@odata.nextLink": after and f"https://x.test/?$skiptoken={after}"}

    assert call_of(rows, ArgSpec("skip_token", required=False), pages=paging.EVERY) == (ROWS, "")


def test_the_first_items_take_as_few_pages_as_they_can():
    asked = []

    def rows(offset=0, limit=3):
        asked.append((offset, limit))
        return ROWS[offset:][:limit]

    assert call_of(rows, number("offset"), pages={"max_items": 4}) == (ROWS[:4], "")
    size = number("limit", schema={"maximum": 50})
    assert call_of(rows, number("offset"), size, pages={"max_items": 5}) == (ROWS[:5], "")
    assert asked == [(0, 3), (3, 3), (0, 5)]


def test_a_change_is_never_repeated_for_its_pages():
    with pytest.raises(UsageError, match="may change things"):
        call_of(pytest.fail, number("page"), pages=paging.EVERY, grade=3)
    result, warning = call_of(lambda: TEN, number("page"), pages={"all": True}, grade=3)
    assert result == TEN and "may change things" in warning


def test_one_record_is_no_list():
    with pytest.raises(ToolError, match="no list"):
        call_of(lambda: {"id": 1, "labels": TEN}, pages=paging.EVERY)


def test_any_counting_tool_gives_every_record():
    chance = random.Random(5)
    for _ in range(200):
        rows, size = [{"id": n} for n in range(chance.randrange(60))], chance.randint(1, 25)
        first, name = chance.randint(0, 1), chance.choice(["page", "offset"])
        wrap = chance.choice([list, lambda found: {"items": found}])

        def listed(page=first, offset=0, rows=rows, size=size, first=first, wrap=wrap):
            return wrap(rows[offset + (page - first) * size :][:size])

        assert call_of(listed, number(name), pages=paging.EVERY) == (rows, "")


def test_a_declared_page_is_found_beside_a_list_of_unknown_items():
    fields = {"ok": "bool", "has_more": "bool", "messages": "list[Note]", "times": "list[Any]"}
    types = {"History": fields, "Note": {"text": "str"}}
    expectation, returns = paging.expected("History", types, is_paged=True, is_list=False)
    assert expectation.layout == ("messages", True) and returns == "list[Note]"


def test_paging_arguments_are_told_from_filters():
    names = ["state", "perPage", "page_token", "start", "token", "size"]
    spec = ToolSpec("t", "python", args=[ArgSpec(name, required=False) for name in names])
    assert paging.roles(spec) == {"perPage": "size", "page_token": "cursor"}


def test_a_total_that_counts_one_page_ends_nothing():
    def rows(offset=0):
        return {"items": part(offset)[0], "total": len(part(offset)[0])}

    assert call_of(rows, number("offset"), pages=paging.EVERY) == (ROWS, "")


def test_a_flag_that_every_page_has_yields_to_the_total():
    def rows(page=1):
        return {"tree": part(3 * page - 3)[0], "truncated": True, "page": page, "total_count": 7}

    assert call_of(rows, number("page"), pages=paging.EVERY) == (ROWS, "")


def test_a_bare_list_goes_on_after_its_last_id():
    def rows(starting_after=0):
        return part(starting_after)[0]

    assert call_of(rows, number("starting_after"), pages=paging.EVERY) == (ROWS, "")


def test_a_list_that_shifts_between_pages_is_not_called_whole():
    with pytest.raises(ToolError, match="record 3 came on two pages"):
        call_of(
            lambda offset=0: ROWS[max(offset - 1, 0) :][:3], number("offset"), pages=paging.EVERY
        )


def test_a_failure_with_a_200_is_no_empty_list(rest):
    failure = {"ok": False, "error": "invalid_auth"}
    assert rest(lambda _: failure, paginate={"items": "members"})() == failure


def test_a_larger_limit_is_tried_where_a_guess_fails(rest):
    def answer(seen):
        return {"data": ROWS[: at(seen, "limit", 3)], "total": 7}

    assert outcome(rest(answer, [optional("limit", "int")], paginate="auto")) == (ROWS, "")


def test_a_saved_programs_summary_is_no_page(project):
    project.declare(tool("t", "program", {"code": '{"count": 50, "examples": [1, 2]}', "kit": []}))
    assert outcome(project.service().toolbox.require("t"))[1] == ""


def reddit(seen):
    rows, after = part(int(seen.query.get("after", ["t3_0"])[0].removeprefix("t3_")))
    listing = {"after": after and f"t3_{after}", "dist": len(rows), "modhash": "", "before": None}
    return {"kind": "Listing", "data": listing | {"children": rows}}


def world_bank(seen):
    page = at(seen, "page", 1)
    facts = {"page": page, "pages": 3, "per_page": "3", "total": 7, "lastupdated": "2025-07-01"}
    return [facts, part(3 * page - 3)[0]]


@pytest.mark.parametrize(
    ("answer", "config"), [(reddit, {}), (world_bank, {}), (world_bank, {"select": "[1]"})]
)
def test_pages_in_a_listing_or_after_their_facts(rest, answer, config):
    call = rest(answer, **config)
    assert "may be more" in outcome(call)[1]
    assert outcome(lambda: call(**{paging.ARGUMENT: paging.EVERY})) == (ROWS, "")
