import asyncio
import json
import subprocess
import sys

import pytest
from support import source, tool

from lackpy import LackpyService
from lackpy.kit.toolbox import ArgSpec, ToolSpec
from lackpy_cli import BaseProvider, Stamp, ToolError


def test_sync_and_async_functions_beside_their_own_manifests(project):
    for folder, text in (
        ("a", "def f(): print('noise'); return 'a'"),
        ("b", "async def f(): return {'b'}"),
    ):
        project.write(f"{folder}/tools.py", text)
        project.write(
            f"{folder}/m.yaml",
            {"tools": [tool(folder, "python", {"module": "tools", "function": "f"})]},
        )
    done = project.run(
        "--manifest", "a", "--manifest", "b/m.yaml", "run", "-", stdin="[a(), b(), a()]"
    )
    assert done.json == ["a", ["b"], "a"] and "noise" in done.err


def test_a_broken_module_costs_only_its_own_tools(project):
    project.write("bad.py", "raise SystemExit('no')")
    project.declare(
        tool("bad", "python", {"module": "bad", "function": "f"}),
        tool("ok", "python", {"module": "os", "function": "getcwd"}),
    )
    assert 'cannot import "bad"' in project.run("call", "bad", code=1).err
    assert project.run("call", "ok").out == str(project.folder)


def test_a_whole_module(project):
    project.write(
        "maths.py",
        '''
        from os.path import join
        from typing import Literal

        def scale(
            values: list[float], by: int = 2, mode: Literal["up", "down"] = "up"
        ) -> list[float]:
            """Scale numbers.

            Args:
                by: The factor
            """
            return [value * by for value in values]

        def _hidden(): ...
        ''',
    )
    project.mount(source("m", "python", {"module": "maths"}))
    assert project.names() == ["scale"]
    shown = project.run("tools", "show", "scale").json
    assert (shown["description"], shown["returns"], shown["grade_w"]) == (
        "Scale numbers.",
        "list[float]",
        3,
    )
    assert shown["input_schema"]["properties"]["by"] == {
        "type": "integer",
        "description": "The factor",
        "default": 2,
    }
    assert shown["args"][2]["enum"] == ["up", "down"]
    assert project.run("call", "scale", "--values", "1.5", "--values", "2").json == [3, 4]


def test_skills_are_live(project):
    project.write(
        "skills/a/SKILL.md",
        "\ufeff---\r\nname: tidy-up\r\ndescription: >\r\n  Tidy ${HOME}\r\n"
        "---\r\n\r\nDo it.\r\n---\r\n",
    )
    project.write("skills/bad/SKILL.md", "no front matter")
    project.mount(source("s", "skills", {"folder": "skills"}))
    assert "bad/SKILL.md is skipped" in project.run("tools", "list").err
    toolbox = project.service().toolbox
    assert (toolbox.get("tidy_up")(), toolbox.get("tidy_up").spec.description) == (
        "Do it.\n---\n",
        "Tidy ${HOME}",
    )
    project.write("skills/a/SKILL.md", "---\nname: tidy-up\ndescription: Other\n---\n")
    project.write("skills/bad/SKILL.md", "---\nname: mended\ndescription: Fine\n---\n")
    (event,) = toolbox.drain_catalog_events()
    assert (event.added, event.changed) == (["mended"], ["tidy_up"])


def test_an_installed_plugin(project, tmp_path):
    project.write(
        "plugin/pyproject.toml",
        """
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [project]
        name = "shouting"
        version = "1"
        entry-points."lackpy.providers" = {shout = "shouting:Shout", broken = "shouting.absent:X"}
        """,
    )
    project.write(
        "plugin/shouting/__init__.py",
        """
        class Shout:
            name = "shout"
            def available(self): return True
            def resolve(self, spec): return lambda text: text.upper() + spec.provider_config["end"]
        """,
    )
    project.write(
        "plugin/shouting/shout.tool.json",
        json.dumps({"properties": {"end": {"type": "string"}}, "additionalProperties": False}),
    )
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-build-isolation",
        "--no-index",
        "--target",
        tmp_path / "site",
        "./plugin",
    ]
    subprocess.run(install, check=True)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    project.declare(tool("loud", "shout", {"end": "!"}, ["text"]), tool("bad", "broken", {}))
    assert project.run("call", "loud", "--text", "hi", env=env).out == "HI!"
    assert "is broken" in project.run("call", "bad", env=env, code=1).err
    project.run("validate", env=env)
    project.declare(tool("loud", "shout", {"ned": "!"}))
    assert 'did you mean "end"' in project.run("validate", env=env, code=1).out


class Tracker:
    name = "rest"
    ready = True

    def available(self):
        return self.ready

    def resolve(self, tool_spec):
        return lambda **kwargs: [{"title": kwargs["query"]}]


def with_own_provider(provider):
    service = LackpyService()
    service.toolbox.register_provider(provider)
    service.toolbox.register_tool(
        ToolSpec(
            name="search_issues",
            provider="rest",
            provider_config={"url": "…", "method": "GET"},
            description="Search issues by query string",
            args=[ArgSpec(name="query", type="str", description="Search query")],
            returns="list[dict]",
            grade_w=1,
            effects_ceiling=0,
        )
    )
    return service


def test_an_unavailable_provider_fails_only_its_own_tools(project):
    service = with_own_provider(provider := Tracker())
    assert asyncio.run(service.call("search_issues", query="x")) == [{"title": "x"}]
    provider.ready = False
    with pytest.raises(ToolError, match="not available"):
        asyncio.run(service.call("search_issues", query="x"))
    assert asyncio.run(service.call("find_files", pattern="*")) == []


@pytest.mark.model
def test_delegate_from_python_leaves_the_loop_free(default_model):
    async def main():
        ticks = 0
        asking = asyncio.create_task(
            with_own_provider(Tracker()).delegate(
                "search for open bugs", kit=["search_issues"], fresh=True
            )
        )
        while not asking.done():
            ticks += await asyncio.sleep(0.01, 1)
        return ticks, asking.result()

    ticks, result = asyncio.run(main())
    assert ticks > 10 and "bug" in result["output"][0]["title"], result


def test_a_provider_that_is_loaded_late_brings_its_sources_tools(project):
    class Late(Tracker):
        name = "late"

        def discover(self, source):
            return [ToolSpec("found", "late")]

    project.mount(source("s", "late", {}, prefix="s"))
    toolbox = project.service().toolbox
    assert toolbox.get("s_found") is None
    toolbox.register_provider(Late())
    assert [list(event.added) for event in toolbox.drain_catalog_events()] == [["s_found"]]


def test_an_edit_counts_in_a_process_that_lives_on(project):
    project.write("mine.py", "def word():\n    import words\n    return words.WORD")
    project.write("words.py", "WORD = 'one'")
    project.mount(source("mine", "python", {"module": "mine"}))
    toolbox = project.service().toolbox
    word = toolbox.require("word")
    assert word() == "one"
    project.write("words.py", "WORD = 'two'")
    assert word() == "two"
    project.write("mine.py", "def word(): return 'six'\ndef other(): return 1")
    assert word() == "six" and toolbox.require("other")() == 1


def test_a_subclass_may_define_stamp_in_place_of_fingerprint():
    class Stamped(BaseProvider):
        def stamp(self, source):
            return Stamp("new")

    assert Stamped().fingerprint(None).digest == "new"
