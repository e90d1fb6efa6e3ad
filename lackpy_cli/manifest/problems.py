"""A mistake in a manifest, as a value, and the table of their codes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lackpy_cli.errors import UsageError

ERROR, WARNING = "error", "warning"
ADVICE = "advice"
"""The code of every warning that only `validate --advice` shows, a provider's too."""

CODES: dict[str, tuple[str, str]] = {
    "no-manifest": (ERROR, "A path matches no manifest."),
    "unreadable": (ERROR, "The file cannot be read, or is not UTF-8."),
    "empty": (ERROR, "The file holds nothing."),
    "syntax": (ERROR, "The text is not YAML."),
    "limit": (ERROR, "The file is past a limit on size, nesting or aliases."),
    "duplicate-key": (ERROR, "A mapping has the same key twice."),
    "unknown-key": (ERROR, "No setting has this name."),
    "missing-key": (ERROR, "A required setting is absent."),
    "invalid-value": (ERROR, "A setting cannot have this value."),
    "invalid-name": (ERROR, "A name is not a Python identifier of at most 64 characters."),
    "duplicate-name": (ERROR, "Two tools, arguments, sources or kits have one name."),
    "unknown-type": (ERROR, "A type is neither built in nor declared under `types`."),
    "bad-default": (ERROR, "A default or an enum value does not fit its argument."),
    "unknown-provider": (ERROR, "No provider has this name, or it cannot serve here."),
    "bad-kit": (ERROR, "A kit names something unknown, or includes itself."),
    "unknown-argument": (ERROR, "A placeholder, SQL parameter or test names no argument."),
    "unused-argument": (ERROR, "Nothing in a query or command uses this argument."),
    "bad-include": (ERROR, "An include is missing, unpinned or circular, or takes over a name."),
    "bad-rename": (ERROR, "A rename hits nothing, or collides."),
    "bad-program": (ERROR, "A saved program or an example does not fit its tools."),
    "bad-access": (ERROR, "A role, a token or the issuer cannot work as it is written."),
    "unresolved": (ERROR, "With `--resolve`: it cannot be imported, started or reached."),
    "signature-mismatch": (ERROR, "With `--resolve`: a function differs from its declaration."),
    "unmatched-pattern": (WARNING, "With `--resolve`: a filter or override matches no tool."),
    "not-included": (WARNING, "An included manifest's `access` or `profiles` does not apply."),
    "literal-secret": (WARNING, "A credential is written in the file."),
    "missing-description": (WARNING, "A tool does not say what it does."),
    "missing-grade": (WARNING, "A tool has no `grade_w`, so it counts as changing things."),
    "shared-credential": (WARNING, "A credential in `defaults` would go to two origins."),
    "unsafe-grade": (WARNING, "A POST, PUT, PATCH or DELETE is graded read-only."),
    ADVICE: (WARNING, "With `--advice`: it works, but could be safer or clearer."),
}


class Problem(NamedTuple):
    file: str
    line: int
    column: int
    code: str
    message: str
    hint: str
    width: int = 1
    excerpt: str = ""
    """The line's text, with secrets masked."""

    @property
    def severity(self) -> str:
        return CODES.get(self.code, (ERROR,))[0]

    def to_record(self) -> dict[str, Any]:
        keys = ("file", "line", "column", "severity", "code", "message", "hint")
        return {key: getattr(self, key) for key in keys}

    def __str__(self) -> str:
        head = (
            f"{self.file}:{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}"
        )
        if not self.excerpt.strip():
            return f"{head}\n      = {self.hint}"
        marker = " " * (self.column - 1) + "^" * self.width
        return f"{head}\n{self.line:>5} | {self.excerpt}\n      | {marker} {self.hint}"


class ManifestError(UsageError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(["the manifests cannot be loaded", *map(str, problems)]))
        self.problems = list(problems)
