"""Plans that release 0.1 wrote still apply."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lackpy_cli.program.applying import ApplyOptions
from lackpy_cli.program.planfile import PlanFile


@pytest.fixture
def apply(project, web):
    shutil.copytree(Path(__file__).parent / "released_plans", project.folder, dirs_exist_ok=True)
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("CREATE TABLE notes(text TEXT); INSERT INTO notes VALUES ('old')")
    service = project.service(variables={**os.environ, "HOST": web.url.removeprefix("http://")})

    def run(name, **options):
        planned = PlanFile.parse(Path(name).read_text(), name)
        outcome = service.apply(planned, ApplyOptions(Path("journal")), approve=bool, **options)
        assert outcome.error is None
        return [seen.json for seen in web.seen]

    return run


def test_a_plan_of_declared_tools(apply):
    calls = json.loads(Path("declared.json").read_text())["calls"]
    assert apply("declared.json") == [call["args"] for call in calls if call["tool"] == "post"]
    assert {"t", "d", "w"} <= {*os.listdir()}


def test_a_plan_of_discovered_tools(apply):
    assert apply("discovered.json") == [{"name": "old"}]


def test_a_person_is_asked_about_the_rest_of_a_partial_plan(apply):
    asked = []
    sent = apply("partial.json", approve_more=lambda plan: asked.append(plan) or True)
    assert sent == [{"title": "a"}, {"title": "True"}] and len(asked) == 1


def test_a_plan_of_an_operation_that_has_gained_bounds_and_subtypes(apply):
    assert apply("bounds.json") == [{"kind": "cat", "weight": 4}]
