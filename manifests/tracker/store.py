"""The sample tracker's functions. Its data, a made-up photo app's issues, is in issues.json."""

import json
from pathlib import Path
from typing import Any

Issue = dict[str, Any]
FILE = Path(__file__).with_name("issues.json")


def list_issues(state: str = "all", label: str | None = None) -> list[Issue]:
    issues = json.loads(FILE.read_bytes())
    return [i for i in issues if state in ("all", i["state"]) and label in (None, *i["labels"])]


def search_issues(query: str) -> list[Issue]:
    return [
        i for i in list_issues() if query.lower() in " ".join([i["title"], *i["labels"]]).lower()
    ]


def get_issue(number: int) -> Issue:
    for issue in list_issues():
        if issue["number"] == number:
            return issue
    raise LookupError(f"there is no issue {number}")


def close_issue(number: int) -> bool:
    closing = get_issue(number)
    lines = [json.dumps(i | {"state": "closed"} if i == closing else i) for i in list_issues()]
    FILE.write_text("[\n  " + ",\n  ".join(lines) + "\n]\n")
    return True
