"""The lock file is small, and loses nothing by it."""

import hashlib
import json
import random

import pytest
from support import tool

from lackpy_cli.authoring.lock import Lock, differences, read_lock, snapshot, write_lock
from lackpy_cli.errors import LackpyError


def entry(schema, returns="Any", types=None):
    return {
        "provider": "rest",
        "description": "",
        "returns": returns,
        "grade_w": 1,
        "effects_ceiling": 0,
        "input_schema": {"type": "object", "properties": {"filter": schema}},
        "types": types or {},
    }


def filter_of(states):
    state = {"type": "string", "enum": states, "description": "Which state. " * 20}
    return {"type": "object", "properties": dict.fromkeys("abcdefgh", state)}


def test_what_repeats_is_stored_once_and_still_checked(tmp_path):
    path = tmp_path / "lackpy.lock"
    tools = {
        f"t{n}": entry(filter_of(["on", "off"]), "Run", {"Run": {"id": "str"}}) for n in range(50)
    }
    write_lock(path, Lock(tools))
    assert path.read_text().count('"off"') == path.read_text().count('"id"') == 1
    narrowed = tools | {"t7": entry(filter_of(["on"]), "Run", {"Run": {}})}
    assert differences(read_lock(path), Lock(narrowed)) == [
        'changed  t7: the field "id" of Run is removed  [BREAKING]',
        'changed  t7: argument "filter" differs in properties  [BREAKING]',
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_catalog_is_read_as_it_was_written(tmp_path, seed):
    chance, made = random.Random(seed), [{"$shared": "x"}, {"const": "é" * 200}, [1, True, None]]
    for _ in range(12):
        made.append({key: chance.choice(made) for key in chance.sample(["$shared", *"abc"], 2)})
    tools = {}
    for name in "abcdef":
        types = {"A": {"b": "B"}, "B": {"n": chance.choice(["int", "str"])}}
        tools[name] = entry(chance.choice(made), *chance.choice([(), ("list[A]", types)]))
    write_lock(tmp_path / "lock", Lock(tools))
    assert read_lock(tmp_path / "lock").tools == tools


@pytest.mark.parametrize("schemas", [{}, {"x": {"items": {"$shared": "x"}}}])
def test_a_reference_that_leads_nowhere_is_damage(tmp_path, schemas):
    stored = {"format_version": 2, "schemas": schemas, "tools": {"t": entry({"$shared": "x"})}}
    (tmp_path / "lock").write_text(json.dumps(stored))
    with pytest.raises(LackpyError, match="damaged"):
        read_lock(tmp_path / "lock")


def test_a_new_pin_is_a_change_though_the_tools_look_the_same(project, web):
    locks, pins = [], []
    for program in ("true", "false"):
        text = json.dumps({"tools": [tool("t", "command", {"argv": [program]})]}).encode()
        web.answers(json.loads(text))
        pins.append(hashlib.sha256(text).hexdigest())
        project.declare(include=[{"url": f"{web.url}/ops.yaml", "sha256": pins[-1]}])
        write_lock(project.folder / "lock", snapshot(project.service()))
        locks.append(read_lock(project.folder / "lock"))
    assert "t" in locks[0].tools
    assert differences(*locks) == [
        f"removed  include {web.url}/ops.yaml {pins[0]}",
        f"added    include {web.url}/ops.yaml {pins[1]}",
        "changed  included tool t: what it runs or sends",
    ]
