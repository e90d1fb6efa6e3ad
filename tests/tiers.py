"""The two tiers of tests. `make test` is `pytest --quick`, and `make test-all` runs everything.

A test is marked `model` or `external` by what it reaches, through its own code, its fixtures and
the functions that those call. So nobody has to remember a marker.
"""

import inspect
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import CodeType

import pytest
import support

MARKERS = {"real_cache": "model", "program": "external", "data": "external"}
"""The fixture or the function of `support` that gives a test each marker."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out `model` and `external` tests")


def pytest_configure(config):
    support.QUICK = config.getoption("quick")


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses.
def pytest_collection_modifyitems(config, items):
    plugins = [each for each in config.pluginmanager.get_plugins() if _is_ours(each)]
    for item in items:
        modules = [item.module, *plugins]
        fixtures = [vars(module).get(name) for name in item.fixturenames for module in modules]
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        for start in filter(_is_ours, [item.function, *fixtures, *values]):
            for marker in _markers_of(start):
                item.add_marker(marker)
    if support.QUICK:
        slow = {item for item in items if any(map(item.get_closest_marker, MARKERS.values()))}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def _is_ours(thing):
    """Whether it is a module, class, function or fixture of the tests."""
    if not (inspect.ismodule(thing) or inspect.isclass(thing) or callable(thing)):
        return False
    file = getattr(inspect.getmodule(inspect.unwrap(thing)), "__file__", None)
    return bool(file) and Path(file).parent == Path(__file__).parent


@cache
def _markers_of(start):
    reached = [inspect.unwrap(start)]
    for thing in reached:
        for used in map(inspect.unwrap, filter(_is_ours, _used_by(thing))):
            if used not in reached:
                reached.append(used)
    shared = [
        each for each in reached if getattr(each, "__module__", "") in ("support", "conftest")
    ]
    return {MARKERS.get(getattr(each, "__qualname__", "")) for each in shared} - {None}


def _used_by(thing):
    if inspect.isclass(thing):
        return list(vars(thing).values())
    if not inspect.isfunction(thing):
        return []
    names = _names_in(thing.__code__)
    found = [thing.__globals__.get(name) for name in names]
    modules = [each for each in found if inspect.ismodule(each) and _is_ours(each)]
    return found + [vars(module).get(name) for module in modules for name in names]


def _names_in(code):
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(*inner)


@pytest.fixture(scope="session", autouse=True)
def _fork_server(tmp_path_factory):
    """Most of a command's time is imports. In the quick tier, `Project.run` forks to spare them."""
    if not support.QUICK:
        yield
        return
    folder = tmp_path_factory.mktemp("forks")
    variables = os.environ | {"LACKPY_CACHE_DIR": str(folder)}
    subprocess.run([*support.LACKPY, "daemon", "start"], env=variables, check=True)
    support.FORKING = [sys.executable, str(Path(__file__).with_name("forking.py")), str(folder)]
    yield
    subprocess.run([*support.LACKPY, "daemon", "stop"], env=variables, cwd="/", check=True)
