"""The result of a test case, as text and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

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
