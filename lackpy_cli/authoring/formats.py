"""Problems as text for people, scripts, GitHub and code scanners."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

from lackpy_cli.manifest.problems import CODES, Problem
from lackpy_cli.text.values import dumps
from lackpy_cli.version import __version__

SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def _text(problems: Sequence[Problem]) -> str:
    return "".join(f"{problem}\n" for problem in problems)


def _json(problems: Sequence[Problem]) -> str:
    return dumps([problem.to_record() for problem in problems], indent=2) + "\n"


def _github(problems: Sequence[Problem]) -> str:
    def command(problem: Problem) -> str:
        file = problem.file.translate(str.maketrans(_IN_PROPERTY))
        end = problem.column + problem.width
        place = f"file={file},line={problem.line},col={problem.column},endColumn={end}"
        message = f"{problem.message}; {problem.hint}".translate(str.maketrans(_IN_MESSAGE))
        return f"::{problem.severity} {place},title={problem.code}::{message}\n"

    return "".join(map(command, problems))


def _sarif(problems: Sequence[Problem]) -> str:
    def result(problem: Problem) -> dict[str, Any]:
        region = {
            "startLine": problem.line,
            "startColumn": problem.column,
            "endColumn": problem.column + problem.width,
        }
        place = {"artifactLocation": {"uri": quote(problem.file)}, "region": region}
        message = {"text": f"{problem.message}; {problem.hint}"}
        return {
            "ruleId": problem.code,
            "level": problem.severity,
            "message": message,
            "locations": [{"physicalLocation": place}],
        }

    rules = [
        {
            "id": code,
            "shortDescription": {"text": meaning},
            "defaultConfiguration": {"level": severity},
        }
        for code, (severity, meaning) in CODES.items()
    ]
    driver = {"name": "lackpy", "version": __version__, "rules": rules}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": list(map(result, problems)),
    }
    return dumps({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


FORMATS: dict[str, Callable[[Sequence[Problem]], str]] = {
    "text": _text,
    "json": _json,
    "github": _github,
    "sarif": _sarif,
}
