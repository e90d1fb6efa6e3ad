from lackpy_cli.program.signatures import definition, first_sentence, signature
from lackpy_cli.spec.specs import ArgSpec, ToolSpec

STATE = {"type": "object", "properties": {"any_": {"type": "array", "items": {"enum": ["A", "B"]}}}}
FILTER = {
    "properties": {"state": STATE, "x-id": {"type": ["integer", "null"]}},
    "required": ["x-id"],
}
RUNS = ToolSpec(
    "runs",
    "rest",
    description="List runs.",
    args=[
        ArgSpec("where", "dict | None", "Which ones", required=False, schema=FILTER),
        ArgSpec("from", "str", enum=["new", "old"]),
        ArgSpec("limit", "int", default=5),
    ],
    returns="list[Run]",
    types={"Run": {"id": "int", "by": "User", "for": "User | None"}, "User": {"login": "str"}},
)


def test_nested_types_are_spelled_out():
    assert signature(RUNS) == (
        'runs(from_: "new"|"old", where: {state?: {any_?: list["A"|"B"]}, "x-id": int|None} = None,'
        " limit: int = 5) -> list[Run{id: int, by: User{login: str}, for: User|None}]"
    )
    assert definition(RUNS).endswith('"""List runs.\n    where: Which ones"""')


def test_a_limit_closes_the_inner_levels_first():
    assert signature(RUNS, 65, 25) == (
        'runs(from_: "new"|"old", where: {state, "x-id"} = None, limit: int = 5)'
        " -> list[Run{id, by, for}]"
    )
    assert signature(RUNS, 0).endswith("where: dict = None, limit: int = 5) -> list[Run]")


def test_first_sentence():
    assert first_sentence("Find one, e.g. Bob,\nby name. Slow.") == "Find one, e.g. Bob, by name."
    assert first_sentence("List users\n\nAll of them") == "List users"
