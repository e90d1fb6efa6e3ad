"""How tools are ranked for a request."""

import pytest

from lackpy_cli.catalog.search import rank
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec

TYPES = {
    "Author": {"id": "int", "name": "str", "birthday": "str"},
    "Book": {"id": "int", "title": "str"},
    "Page": {"items": "list[Author]", "total": "int"},
}


def spec(name, returns="None", *args, description="", grade=1, source=None):
    listed = [ArgSpec(arg) for arg in args]
    mounted = source and SourceSpec(source, "rest")
    return ToolSpec(
        name, "rest", {}, description, listed, returns, grade, types=TYPES, source=mounted
    )


LIBRARY = [
    spec("read_books", "list[Book]"),
    spec("read_book", "Book", "id"),
    spec("count_books", "int"),
    spec("burn_book", "None", "id", grade=3, description="Burn it, for which there is no undo."),
    spec("add_author", "Author", "name", grade=3),
    spec("look_up", "Page", "query"),
    spec("awards", "list[str]", "author_id"),
]


def found(specs, text, *more):
    return [each.name for _, each in rank(specs, text, *more)]


def test_what_a_tool_returns_counts():
    assert found(LIBRARY, "list books")[0] == "read_books"
    assert set(found(LIBRARY, "birthday")) == {"add_author", "look_up"}


def test_the_tool_that_gives_an_id_follows_the_one_that_takes_it():
    assert found(LIBRARY, "awards of Ursula Le Guin")[:2] == ["awards", "look_up"]
    assert found(LIBRARY, "burn Dune")[:2] == ["burn_book", "read_books"]


def test_a_tool_with_no_declared_result_gives_what_it_is_named_for():
    specs = [spec("close", "Any", "ticket_id", grade=3), spec("tickets", "Any"), spec("x", "Any")]
    assert found(specs, "close") == ["close", "tickets"]


def test_ids_do_not_pass_between_sources():
    specs = [
        spec("awards", "int", "author_id", source="a"),
        spec("all", "list[Author]", source="b"),
    ]
    assert found(specs, "awards") == ["awards"]


def test_words_that_only_prose_has_count_for_little():
    assert found(LIBRARY, "for which is there no count?")[0] == "count_books"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Welche Rechnungen sind offen?", "a"),
        ("U\u0308BERWEISUNG", "b"),
        ("顧客を探す", "c"),
    ],
)
def test_any_language(text, name):
    descriptions = {"a": "Liest eine Rechnung.", "b": "Eine Überweisung.", "c": "顧客の一覧"}
    specs = [spec(key, description=value) for key, value in descriptions.items()]
    assert found(specs, text) == [name]


def test_meaning_finds_what_shares_no_word():
    def similarities(text, candidates):
        return [0.6 if "burn" in candidate else -0.1 for candidate in candidates]

    assert found(LIBRARY, "incinerate") == []
    assert found(LIBRARY, "incinerate", similarities)[:2] == ["burn_book", "read_books"]


@pytest.mark.parametrize("text", ["", "?!", "id"])
def test_little_to_go_on(text):
    assert found([], text) == []
    odd = [spec("_", "Any", "id"), spec("__", "Any"), spec("___", "Any", "_")]
    assert found(odd, text) == (["_"] if text == "id" else [])


def test_a_summary_that_says_just_what_was_asked_beats_a_word_said_in_passing():
    passing = [spec(f"book_{n}", description=f"Shelf {n}.\n\nAs created.") for n in range(6)]
    meant = spec("post_books", description="Create a book.")
    assert found([*passing, meant], "create a book")[0] == "post_books"
