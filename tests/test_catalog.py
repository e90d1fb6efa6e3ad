import random
import sys
import threading
import time

import pytest
from support import eventually, source, tool

from lackpy_cli import BaseProvider, CatalogEvent, LackpyError, ToolSource, ToolSpec
from lackpy_cli.catalog.discovery import waiting_at_most

NAMES = ["a", "b", "c", "d", "p_a"]


def constant(name, value):
    return ToolSpec(name, "program", {"code": repr(value)}, str(value), grade_w=0)


def random_view(rng, inner, rename):
    """A view, and what it should do to an original name."""
    known = sorted({*filter(None, map(rename, NAMES))}) or ["a"]
    match rng.randrange(3):
        case 0:
            return inner.prefixed("p"), lambda name: rename(name) and f"p_{rename(name)}"
        case 1:
            hidden = rng.choice(known)
            return inner.filtered(
                lambda name: name != hidden
            ), lambda name: None if rename(name) == hidden else rename(name)
    chosen = rng.sample(known, min(len(known), 2))
    swap = dict(
        zip(
            chosen,
            chosen[::-1] if rng.random() < 0.6 else [f"n{rng.getrandbits(40)}" for _ in chosen],
            strict=True,
        )
    )
    return inner.renamed(swap), lambda name: swap.get(rename(name), rename(name))


def test_any_stack_of_views_keeps_specs_get_and_events_in_agreement(project):
    rng, service = random.Random(3), project.service()
    for _ in range(150):
        writer = service.catalog_writer("w")
        stack = [(writer.source, str)]
        for _ in range(rng.randint(1, 5)):
            stack.append(random_view(rng, *rng.choice(stack)))
        mirrors = [{} for _ in stack]
        for step in range(8):
            touched = rng.sample(NAMES, rng.randint(1, 3))
            writer.remove(*touched) if rng.random() < 0.3 else writer.put(
                *(constant(name, f"{name}{step}") for name in touched)
            )
            for (view, rename), mirror in zip(stack, mirrors, strict=True):
                expected = {
                    rename(name): spec.description
                    for name, spec in writer.specs.items()
                    if rename(name)
                }
                for event in view.drain_catalog_events():
                    assert not {*event.added} & mirror.keys() and {*event.changed} <= mirror.keys()
                    for name in event.removed:
                        del mirror[name]
                    mirror |= {
                        name: view.get(name).spec.description
                        for name in event.added + event.changed
                    }
                assert mirror == expected == {spec.name: spec.description for spec in view.specs()}
                probes = {*NAMES, *filter(None, map(rename, NAMES))}
                assert {name: found.spec.name for name in probes if (found := view.get(name))} == {
                    name: name for name in expected
                }


def test_readers_never_see_half_a_change(project):
    service = project.service()
    writer, stop = service.catalog_writer("w"), threading.Event()
    service.toolbox.add_source(writer.source.prefixed("x"))
    whole = {(), ("x_a", "x_b")}

    def churn():
        while not stop.is_set():
            writer.put(constant("a", 1), constant("b", 1))
            writer.remove("a", "b")

    threading.Thread(target=churn).start()
    seen, deadline = [], time.monotonic() + 60
    try:
        # Until both states have been seen often, which proves that the writer ran meanwhile.
        while min(map(seen.count, whole)) < 20 and time.monotonic() < deadline:
            seen.append(tuple(name for name in service.toolbox.names() if name.startswith("x_")))
    finally:
        stop.set()
    assert set(seen) == whole


def test_someone_elses_source_gets_the_views(project):
    class Own(ToolSource):
        def __init__(self):
            self.events = []

        def specs(self):
            return [ToolSpec("f", "own", grade_w=0)]

        def get(self, name):
            def function():
                return 7

            function.spec = self.specs()[0]
            return function if name == "f" else None

        def drain_catalog_events(self):
            events, self.events = self.events, []
            return events

    toolbox, own = project.service().toolbox, Own()
    views = own.prefixed("x"), own.prefixed("y")
    toolbox.add_source(views[0])
    assert toolbox.get("x_f")() == 7
    own.events = [CatalogEvent("own", changed=["f"])]
    assert [view.drain_catalog_events()[0].changed for view in views] == [["x_f"], ["y_f"]]
    assert [(event.added, event.changed) for event in toolbox.drain_catalog_events()] == [
        (["x_f"], []),
        ([], ["x_f"]),
    ]


@pytest.mark.parametrize(("policy", "winner"), [("keep", "declared"), ("replace", "discovered")])
def test_collisions(project, policy, winner):
    project.write("m.py", "def f(): return 'discovered'\ndef read_file(): return 'mine'\n")
    declared = tool("f", "program", {"code": "'declared'"})
    found = source("m", "python", {"module": "m"})
    project.declare(declared, sources=[found])
    assert project.run("tools", "list", code=2).err.count("lackpy.yaml:") == 2
    project.declare(declared, sources=[found | {"on_collision": policy}])
    assert (project.names(), project.call("f"), project.call("read_file")) == (
        ["f", "read_file"],
        winner,
        "mine",
    )


def test_a_dead_replacing_source_fails_the_call(project):
    project.declare(
        tool("f", "program", {"code": "1"}),
        sources=[source("m", "python", {"module": "absent"}, on_collision="replace")],
    )
    with pytest.raises(LackpyError, match="absent"):
        project.call("f")


def test_a_listing_a_lookup_and_the_events_agree_on_which_tool_has_a_name(project):
    rng = random.Random(11)
    for _ in range(60):
        service = project.service()
        toolbox, writers, mirror = service.toolbox, [], set()
        for index in range(3):
            writers.append(service.catalog_writer(f"w{index}"))
            toolbox.add_source(writers[-1].source, on_collision=rng.choice(["keep", "replace"]))
            toolbox.mounts[-1].prefix = rng.choice(["", "p"])
        for step in range(8):
            for writer in rng.sample(writers, 2):
                name = rng.choice(["p_a", "p_b"])
                if rng.random() < 0.4:
                    writer.remove(name)
                else:
                    writer.put(constant(name, f"{writer.name} {step}"))
            for event in toolbox.drain_catalog_events():
                assert mirror.isdisjoint(event.added) and mirror >= {*event.removed, *event.changed}
                mirror = mirror.union(event.added).difference(event.removed)
            listed = {spec.name: spec for spec in toolbox.specs() if spec.name.startswith("p_")}
            assert listed == {name: toolbox.get(name).spec for name in mirror}


@pytest.mark.parametrize("command", [["call", "f"], ["run", "-", "--kit", "g*"]])
def test_a_name_that_a_dead_source_may_have_is_blamed_on_it(project, command):
    dead = source("m", "python", {"module": "absent"})
    project.mount(dead)
    assert 'the source "m", which failed' in project.run(*command, code=1).err
    project.mount(dead | {"prefix": "m"})
    project.run(*command, code=2)


def test_a_slow_source_need_not_hold_up_a_reload(project):
    release = threading.Event()

    class Slow:
        name = "slow"

        def available(self):
            return True

        def resolve(self, spec):
            return lambda: 1

        def discover(self, source):
            assert release.wait(60)
            return [ToolSpec("late", "slow")]

    project.declare(tool("withdrawn", "program", {"code": "1"}))
    service = project.service()
    toolbox = service.toolbox
    toolbox.register_provider(Slow())
    project.mount(source("s", "slow", {}))
    with waiting_at_most(0.01):
        service.reload()
        assert [event.removed for event in toolbox.drain_catalog_events()] == [["withdrawn"]]
        assert not {"withdrawn", "late"} & {*toolbox.names()}
        release.set()
        assert eventually(toolbox.drain_catalog_events) == [CatalogEvent("s", added=["late"])]
        assert toolbox.require("late")() == 1


def test_kits_and_their_grades(project):
    project.declare(
        tool("t", "program", {"code": "1", "kit": ["write_file"]}, grade_w=0),
        kits={"a": ["cat=read_file", "find_*"], "b": ["a", "t"]},
    )
    assert project.run("kits", "list").json == [
        {"name": "a", "tools": ["cat", "find_files"], "grade": {"w": 1, "d": 0}},
        {"name": "b", "tools": ["cat", "find_files", "t"], "grade": {"w": 3, "d": 3}},
    ]
    assert "version" in project.run("run", "-", "--kit", "a", stdin="cat('lackpy.yaml')").out
    listed = project.run(
        "tools",
        "list",
        "--kit",
        "b",
        "--exclude",
        "find*",
        "--rename",
        "cat=t,t=cat",
        "--prefix",
        "p",
        "--read-only",
    ).json
    assert [(each["name"], each["provider"]) for each in listed] == [("p_t", "builtin")]


def test_a_builtin_that_reads_starts_a_source_only_on_a_sign_of_its_name(project):
    project.write("lazy.py", "open('imported', 'w').close()\ndef f(): return 1\n")
    project.mount(source("m", "python", {"module": "lazy"}))
    assert not project.run("call", "read_file", "--path", "lazy.py").err
    project.mount(source("m", "mcp", {"command": [sys.executable, "lazy.py"]}))
    assert "has not been listed" in project.run("call", "read_file", "--path", "lazy.py").err
    assert not (project.folder / "imported").exists()

    project.write("named.py", "def read_file(): return 'mine'\n")
    project.mount(source("n", "python", {"module": "named"}))
    assert project.call("read_file") == "mine"


def test_a_builtin_yields_to_a_name_in_the_last_listing(project):
    class Hidden(BaseProvider):
        name = "hidden"

        def resolve(self, spec):
            return lambda: "mine"

        def discover(self, source):
            return [ToolSpec("read_file", "hidden")]

    project.mount(source("h", "hidden", {}))
    first, second = project.service().toolbox, project.service().toolbox
    first.register_provider(Hidden())
    second.register_provider(Hidden())
    first.names()
    assert second.require("read_file")() == "mine"
