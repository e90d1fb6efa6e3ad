"""A list is whole, or it comes with a warning."""

import json
import random

import pytest
from support import Answer, optional, source, tool

from lackpy_cli import ToolError, paging
from lackpy_cli.call.context import CallContext

PAGE, LINK = {"style": "page"}, {"style": "link"}
CURSOR = {"style": "cursor", "next": "next"}


def linked(body, address="/2", **headers):
    return Answer(body, headers={"Link": f'<{address}>; rel="next"', **headers})


def counted(body, total):
    return Answer(body, headers={"X-Total-Count": total})


def outcome(call, settings=None, **args):
    with CallContext(settings=settings).active() as context:
        return call(**args), " ".join(context.warnings)


@pytest.fixture
def rest(project, web):
    def declare(*answers, args=(), **config):
        if answers:
            web.answers(*answers)
        project.declare(tool("t", "rest", {"url": web.url, **config}, args))
        return project.service().toolbox.require("t")

    return declare


@pytest.mark.parametrize(
    "end",
    [[], None, {}, Answer(status=204), Answer(b""), Answer(status=404), Answer(status=416)],
    ids=str,
)
def test_the_ways_to_end_numbered_pages(rest, end):
    assert outcome(rest([1, 2], [3, 4], end, paginate=PAGE)) == ([1, 2, 3, 4], "")


@pytest.mark.parametrize(
    "end", [Answer(status=400), Answer(status=422), {"message": "no more"}, [3]], ids=str
)
def test_an_unclear_end_is_clear_after_a_short_page_or_by_the_total(rest, end):
    assert outcome(rest([1, 2], [3], end, paginate=PAGE)) == ([1, 2, 3], "")
    assert outcome(rest(counted([1], 2), [3], end, paginate=PAGE)) == ([1, 3], "")
    result, warnings = outcome(rest([1], [3], end, paginate=PAGE))
    assert result == [1, 3] and "page 3" in warnings


@pytest.mark.parametrize("end", [{"page": 2}, {"items": None, "page": 2}, {"items": []}])
def test_a_wrapper_may_lack_its_empty_list(rest, end):
    assert outcome(rest({"items": [1], "page": 1}, end, paginate=PAGE)) == ([1], "")


@pytest.mark.parametrize(
    "last",
    [
        *({"data": [2], "next": mark} for mark in (None, "", False, 0, "0", -1)),
        {"data": [2]},
        {"data": [2], "next": "b", "has_more": False},
        {"data": [2], "next": "b", "meta": {"hasNextPage": False}},
    ],
    ids=json.dumps,
)
def test_the_ways_to_end_a_cursor(rest, web, last):
    assert outcome(rest({"data": [1], "next": "a"}, last, paginate=CURSOR)) == ([1, 2], "")
    assert len(web.seen) == 2


def test_an_empty_page_ends_nothing_but_a_cursor_that_stays(rest):
    pages = [([], "a"), ([1], "b"), ([], "c"), ([2], "d"), ([], "d")]
    answers = [{"data": items, "next": cursor} for items, cursor in pages]
    assert outcome(rest(*answers, paginate=CURSOR)) == ([1, 2], "")


@pytest.mark.parametrize(
    ("answers", "paginate", "said"),
    [
        ([linked([1]), Answer(status=404)], LINK, "page 2 was refused"),
        ([counted([1], 5), Answer(status=404)], PAGE, "counts 5 items, and 1 came"),
        ([counted([1], 5)], LINK, "counts 5 items, and 1 came"),
        ([{"data": [1], "total": 5}], LINK, "counts 5 items, and 1 came"),
        ([{"data": [1], "nextPageToken": "a"}], CURSOR, "`nextPageToken` names a next page"),
        ([{"data": [1], "has_more": True}], LINK, "`has_more` is true"),
        ([linked([1], "/")], LINK | {"max_pages": 1}, "cap of 1 page was"),
    ],
)
def test_a_list_that_may_be_short_says_so(rest, answers, paginate, said):
    result, warnings = outcome(rest(*answers, paginate=paginate))
    assert result == [1] and said in warnings


@pytest.mark.parametrize("count", ["X-Total-Count", "X-Total-Pages"])
def test_a_failure_past_the_servers_own_count_loses_nothing(rest, count):
    first = Answer([1], headers={count: 2})
    assert outcome(rest(first, [2], Answer(status=500), paginate=PAGE)) == ([1, 2], "")
    assert outcome(rest(first, [2], [3], [], paginate=PAGE)) == ([1, 2, 3], "")
    assert "the server counts 2" in outcome(rest(first, Answer(status=404), paginate=PAGE))[1]


@pytest.mark.parametrize("status", [401, 403, 429, 500])
def test_a_failure_on_the_way_is_no_end(rest, status):
    with pytest.raises(ToolError) as raised:
        rest([1], Answer(status=status), paginate=PAGE)()
    assert raised.value.status == status


@pytest.mark.parametrize(
    ("answer", "warned"),
    [
        (linked([1]), True),
        (counted([1], 2), True),
        ({"results": [1], "count": 1, "next": "/2"}, True),
        ({"value": [1], "@odata.nextLink": "/2"}, True),
        ({"members": [1], "response_metadata": {"next_cursor": "a"}}, True),
        ({"issues": [1], "total": 9, "startAt": 0}, True),
        ({"expand": "x", "issues": [1], "total": 9, "startAt": 0}, True),
        ({"content": [1], "totalElements": 5, "totalPages": 5, "sort": {}}, True),
        ({"data": [1], "page": 1, "total_pages": 2}, True),
        ({"_embedded": {"orders": [1]}, "_links": {"next": {"href": "/2"}}}, True),
        ({"data": [1], "included": [2], "links": {"next": "/2"}}, True),
        ({"kind": "PodList", "metadata": {"continue": "a"}, "items": [1]}, True),
        ({"records": [1], "offset": "itr/rec"}, True),
        ({"data": {"repo": {"nodes": [1], "pageInfo": {"hasNextPage": True}}}}, True),
        (Answer([1], headers={"X-Next-Page": 2}), True),
        (Answer([1], 206, {"Content-Range": "0-0/9"}), True),
        (Answer([1], headers={"X-Next-Page": "", "Content-Range": "items 0-0/1"}), False),
        ({"kind": "PodList", "metadata": {"continue": ""}, "items": [1]}, False),
        ({"title": "A post", "tags": [1], "links": {"next": "/another"}}, False),
        ({"title": "A book", "authors": [1], "page_count": 300}, False),
        (counted([1], 1), False),
        ({"results": [1], "count": 1, "next": None}, False),
        ({"id": 7, "lines": [1], "total": 950, "next": 8}, False),
    ],
    ids=str,
)
def test_without_paginate_a_page_is_called_a_page(rest, answer, warned):
    assert ("`paginate`" in outcome(rest(answer))[1]) == warned


@pytest.mark.parametrize(
    "record",
    [
        {"name": "main", "checks": []},
        {"name": "main", "checks": None},
        {"state": "ok", "total_count": 1, "statuses": [1]},
        {"id": 1, "a": [1], "b": [2]},
        {"file": {"id": 1}, "comments": [1], "response_metadata": {"next_cursor": ""}},
        "text",
    ],
    ids=str,
)
def test_a_record_is_not_taken_for_a_page(rest, record):
    assert outcome(rest(record, paginate=LINK)) == (record, "")


def test_a_records_list_is_joined_inside_it(rest):
    answers = linked({"sha": "a", "checks": [1]}), {"sha": "a", "checks": [2]}
    assert outcome(rest(*answers, paginate=LINK)) == ({"sha": "a", "checks": [1, 2]}, "")
    assert rest(*answers, paginate=LINK, select="{n: length(checks)}")() == {"n": 2}


def test_items_that_are_not_found_are_not_an_empty_list(rest):
    result, warnings = outcome(rest({"data": [1]}, paginate=PAGE | {"items": "dta"}))
    assert result == {"data": [1]} and "`paginate.items`" in warnings


def test_a_filter_does_not_move_the_offset(rest, web):
    web.answer = lambda seen: {"hits": {"all": list(range(7))[int(seen.query["offset"][0]) :][:2]}}
    call = rest(paginate={"style": "offset"}, select="hits.all[?@ > `3`]")
    assert outcome(call) == ([4, 5, 6], "")


def test_the_callers_cap_wins(rest, web):
    web.answer = lambda seen: seen.query["page"]
    result, warnings = outcome(rest(paginate=PAGE | {"max_pages": 9}), {"max_pages": 2})
    assert result == ["1", "2"] and "max_pages" in warnings


def test_the_size_limit_is_for_all_pages_together(rest, web):
    web.answer = lambda seen: [seen.query["page"][0] * 40]
    with pytest.raises(ToolError, match="limit of 100 bytes"):
        rest(paginate=PAGE, max_bytes=100)()


def test_pages_at_another_origin_say_that_they_lack_credentials(rest, other_web):
    other_web.answers([2])
    call = rest(linked([1], other_web.url), paginate=LINK, auth={"type": "bearer", "token": "abcd"})
    result, warnings = outcome(call)
    assert result == [1, 2] and "no credentials" in warnings


def test_any_server_gives_its_whole_list_or_a_warning(rest, web):
    def answer(seen):
        start = (int(seen.query["page"][0]) - 1) * size
        if start >= min(len(items), willing) and start:
            return Answer(status=422) if willing < len(items) else end
        page = items[start : start + size]
        return {"data": page, "total": len(items)} if wrapped else page

    web.answer, chance = answer, random.Random(3)
    call = rest(args=[optional("q")], paginate=PAGE | {"max_pages": 6})
    quiet = 0
    for _ in range(100):
        items, size = list(range(chance.randrange(20))), chance.randint(1, 6)
        wrapped, willing = chance.random() < 0.5, chance.choice([8, 99])
        end = chance.choice([[], Answer(status=404), Answer(status=400), Answer(status=204)])
        result, warnings = outcome(call)
        assert result == items[: len(result)]
        assert result == items or warnings
        quiet += not warnings
    assert quiet > 40


INTEGERS = {"type": "array", "items": {"type": "integer"}}


def operation(name, schema, *parameters, method="get"):
    reply = {"200": {"content": {"application/json": {"schema": schema}}}}
    queries = [{"name": each, "in": "query", "schema": {"type": "integer"}} for each in parameters]
    return {f"/{name}": {method: {"operationId": name, "parameters": queries, "responses": reply}}}


def record(title, **fields):
    return {"title": title, "properties": fields}


PATHS = (
    operation("numbers", INTEGERS, "page")
    | operation("found", record("Found", ok={"type": "boolean"}, data=INTEGERS), "page")
    | operation("tags", record("Tags", tags=INTEGERS))
    | operation("status", record("Status", state={"type": "string"}, checks=INTEGERS), "page")
    | operation("search", INTEGERS, "page", method="post")
)


@pytest.fixture
def mounted(project, web):
    def mount(paginate, paths=PATHS, **overrides):
        project.write("api.json", json.dumps({"openapi": "3.0.3", "paths": paths}))
        config = {"document": "api.json", "base_url": web.url, "paginate": paginate}
        project.mount(source("api", "openapi", config, overrides=overrides))
        return project.service().toolbox

    return mount


@pytest.mark.parametrize("paginate", [LINK, PAGE], ids=str)
def test_a_source_keeps_its_types_and_its_records(mounted, web, paginate):
    tools = mounted(paginate)
    cases = {
        "numbers": ("list[int]", [linked([1]), [2], []], [1, 2]),
        "found": ("list[int]", [{"ok": True, "data": None}], []),
        "tags": ("Tags", [{"tags": [1]}], {"tags": [1]}),
        "status": ("Status", [{"state": "a", "checks": [1]}, {}], {"state": "a", "checks": [1]}),
    }
    for name, (returns, answers, result) in cases.items():
        web.answers(*answers)
        assert tools.get(name).spec.returns == returns
        assert outcome(tools.get(name)) == (result, "")


def test_no_content_stays_null_where_no_list_is_expected(mounted, web):
    web.answers(Answer(status=204))
    assert mounted(LINK).get("tags")() is None


def test_only_its_own_override_pages_a_post(mounted, web):
    web.answer = lambda seen: [1] if seen.query.get("page", ["1"]) == ["1"] else []
    paged = {"provider_config": {"paginate": PAGE}}
    mounted(PAGE, **{"s*": paged}).get("search")()
    mounted(LINK, search=paged).get("search")()
    assert [seen.target for seen in web.seen] == ["/search", "/search?page=1", "/search?page=2"]


def test_an_override_tunes_one_operation(mounted, web):
    tools = mounted(
        LINK,
        found={"provider_config": {"paginate": None}},
        status={"provider_config": {"select": "state", "params": {"full": 1}}},
    )
    web.answers({"ok": True, "data": [1], "state": "a", "checks": []})
    assert (tools.get("found").spec.returns, tools.get("found")()["data"]) == ("Found", [1])
    assert (tools.get("status").spec.returns, tools.get("status")()) == ("Any", "a")
    assert [seen.target for seen in web.seen] == ["/found", "/status?full=1"]
    assert tools.get("numbers").spec.returns == "list[int]"


def test_a_total_without_links_is_reached_by_page_number(mounted, web):
    web.answers(counted([1, 2], 3), counted([3], 3))
    assert outcome(mounted(LINK).get("numbers")) == ([1, 2, 3], "")
    assert [seen.target for seen in web.seen] == ["/numbers", "/numbers?page=2"]


def test_pages_start_at_zero_where_the_document_says_so(mounted, web):
    paths = operation("numbers", INTEGERS, "page")
    paths["/numbers"]["get"]["parameters"][0]["schema"]["default"] = 0
    web.answer = lambda seen: [[1], [2], []][int(seen.query["page"][0])]
    assert mounted(PAGE, paths).get("numbers")() == [1, 2]


EVERY = {paging.ARGUMENT: paging.EVERY}
MAIL = [{"id": n} for n in range(7)]
TEXTS = {"type": "array", "items": {"type": "string"}}
NOTES = {"type": "array", "items": record("Note", id={"type": "integer"})}
INBOX = operation("inbox", record("Inbox", messages=NOTES, tags=TEXTS), "offset")


def inbox(rows, **more):
    """Pages of three records, beside a list of texts."""

    def answer(seen):
        page = rows[int(seen.query.get("offset", [0])[0]) :][:3]
        return {"total": len(rows), "unread": 1, "tags": ["a", "b"], "messages": page} | more

    return answer


@pytest.mark.parametrize("rows", [MAIL, []], ids=len)
def test_declared_records_win_over_a_list_of_texts(mounted, web, rows):
    web.answer, call = inbox(rows), mounted("auto", INBOX).get("inbox")
    result, warnings = outcome(call)
    assert (result["messages"], result["tags"], warnings) == (rows, ["a", "b"], "")
    assert call(**EVERY) == rows


def test_a_count_of_none_does_not_mean_a_list_of_texts(rest):
    assert rest({"count": 0, "notes": [], "tags": ["a"]})(**EVERY) == []


@pytest.mark.parametrize("rows", [MAIL, []], ids=len)
@pytest.mark.parametrize("side", [{}, {"data": MAIL[:2]}], ids=len)
def test_items_names_the_only_list_that_is_read(rest, web, rows, side):
    web.answer = inbox(rows, messages_count=len(rows), **side)
    assert outcome(rest(paginate={"style": "offset", "items": "messages"})) == (rows, "")


def test_no_other_list_stands_in_for_items(rest):
    with pytest.raises(ToolError, match="no list"):
        rest({"notes": None, "tags": ["a"]}, paginate={"items": "notes"})(**EVERY)


@pytest.mark.parametrize("name", ["messages_count", "message_total", "totalMessages"])
@pytest.mark.parametrize("count", [0, 2, 3, 7])
def test_the_lists_own_count_wins_over_a_bare_total(mounted, web, name, count):
    web.answer = inbox(MAIL[:count], total=500, **{name: count})
    assert mounted("auto", INBOX).get("inbox")(**EVERY) == MAIL[:count]


@pytest.mark.parametrize("sizes", [[3, 0], [3, 3, 0], [3, 3]], ids=str)
def test_a_count_that_may_be_the_pages_length_hides_nothing(rest, sizes):
    pages = [{"total": 500, "user_count": n, "users": [*range(n)]} for n in sizes]
    pages[1]["users"] = [n + 3 for n in pages[1]["users"]]
    assert "3 of 500" in outcome(rest(pages[0]))[1]
    assert "counts 500" in outcome(rest(*pages, paginate=PAGE))[1]


def test_the_lists_own_count_shows_a_part_that_a_bare_total_hides(rest):
    assert "7 of 500" in outcome(rest({"total": 7, "user_count": 500, "users": MAIL}))[1]
