"""The result of a test case: whether it is as expected, as text, and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.text.values import dumps

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
_JUNIT_ELEMENTS = {FAILED: "failure", SKIPPED: "skipped"}
_NOT_IN_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Result(NamedTuple):
    tool: str
    name: str
    verdict: str
    reason: str
    seconds: float

    def __str__(self) -> str:
        line = f"{self.verdict:8}{self.tool}: {self.name}"
        return f"{line}\n{'':8}{self.reason}" if self.reason else line


def unmet(case: dict[str, Any], result: Any) -> str:
    """How the result falls short; empty if it does not."""
    if "error" in case:
        return f'expected an error with "{case["error"]}", got {_shown(result)}'
    if "equals" in case and not _equal(result, case["equals"]):
        return f"expected {_shown(case['equals'])}, got {_shown(result)}"
    if "contains" in case and not _contains(result, case["contains"]):
        return f"expected it to contain {_shown(case['contains'])}, got {_shown(result)}"
    return ""


def _shown(value: Any) -> str:
    return excerpt(dumps(value), 300)


def _equal(got: Any, wanted: Any) -> bool:
    """Unlike in Python, true is not 1."""
    return bool(got == wanted) and _holds(got, wanted)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str) and isinstance(part, str):
        return part in whole
    keys = [part] if isinstance(part, str) else part
    if isinstance(whole, dict) and isinstance(keys, list):
        return all(isinstance(key, str) and key in whole for key in keys)
    return _holds(whole, part) or _holds(whole, [part])  # One item need not be written as a list.


def _holds(whole: Any, part: Any) -> bool:
    """Whether `whole` has the keys and items of `part`, at every depth."""
    if isinstance(part, dict):
        if not isinstance(whole, dict):
            return False
        return all(key in whole and _holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        if not isinstance(whole, list):
            return False
        return all(any(_holds(item, wanted) for item in whole) for wanted in part)
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)


def junit_xml(results: Sequence[Result]) -> bytes:
    counts = Counter(result.verdict for result in results)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name="lackpy",
        tests=str(len(results)),
        failures=str(counts[FAILED]),
        errors="0",
        skipped=str(counts[SKIPPED]),
    )
    for result in results:
        name, seconds = _xml_text(result.name), f"{result.seconds:.3f}"
        case = ElementTree.SubElement(
            suite, "testcase", classname=result.tool, name=name, time=seconds
        )
        if element := _JUNIT_ELEMENTS.get(result.verdict):
            ElementTree.SubElement(case, element, message=_xml_text(result.reason))
    data: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return data


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
