"""The SKILL.md that teaches a coding agent to use a catalog from its shell."""

from collections import Counter
from collections.abc import Mapping, Sequence

from lackpy_cli.catalog.search import split_words
from lackpy_cli.program.signatures import one_line
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.specs import ToolSpec
from lackpy_cli.text.values import dumps

# In bytes. With these limits the whole text stays under 1,000 tokens, however large the catalog.
MAX_CATALOG = 420
MAX_GLOSSARY = 450
MAX_DESCRIBED = 80

_TEXT = """\
---
name: lackpy
description: {description}
---
# lackpy

{catalog}{glossary}{options}
## Find a tool, then read its signature

```sh
lackpy tools search "a few words" --brief
lackpy tools show NAME --brief   # `--arg A` opens one argument further
```

Try other words before you conclude that no tool does it. Then say so: do nothing else in its place.

## Read

```sh
lackpy call NAME --an-arg text --filter '{{"a": 1}}' --select '[].name'
```

Results can be large, so pick what you need with `--select` (JMESPath). To count, join or filter,
run Python, where each tool is a function and the last expression is printed:

```sh
lackpy run - <<'EOF'
items = some_tool(state="open")
[item["name"] for item in items if item["size"] > 3]
EOF
```

It may `import` json, re, datetime, collections or math. It has no files or network.

If a warning says there "may be more", use `call --all NAME`, or in Python
`every(some_tool, state="open")`, which reads all the pages.
A tool that answers in text may stop at its default limit with no warning: raise that limit.

## Change

Tools marked `[changes]` change things. Write a plan, which changes nothing, and give its path
to a person, who reviews it and runs `lackpy apply FILE`. Never apply it or give `--yes` yourself.

```sh
lackpy call --plan plan.json NAME --an-arg text
lackpy run - --plan plan.json < several_changes.py
```

Exit 1: the tool failed. Exit 2: wrong usage. Exit 3: a change was refused, so write a plan.
"""


def skill_text(
    specs: Sequence[ToolSpec], glossary: Mapping[str, str], options: Sequence[str]
) -> str:
    """Return the skill. `options` are sentences on the flags that choose this catalog."""
    groups: dict[str, list[ToolSpec]] = {}
    for spec in specs:
        if spec.source or spec.origin:  # The file tools add nothing to a shell.
            groups.setdefault(spec.source.name if spec.source else "", []).append(spec)
    groups = groups or {"": list(specs)}
    subjects = [spec.name for spec in groups.get("", ())]
    named = _fitted(", ".join([*filter(None, groups), *subjects]), MAX_DESCRIBED)
    return _TEXT.format(
        description=dumps(f"Use to look up or change anything in: {named}"),
        catalog=_catalog(groups),
        glossary=_glossary(glossary) if glossary else "",
        options="".join(f"\n{sentence}\n" for sentence in options),
    )


def service_options(service: LackpyService) -> list[str]:
    """Return the global options with which a later command gets this same catalog."""
    options = [word for path in service.manifests.chosen for word in ("--manifest", str(path))]
    profile = service.environment.profile
    return [*options, "--profile", profile] if profile else options


def _catalog(groups: Mapping[str, list[ToolSpec]]) -> str:
    """Return a line for each source, with its tools' names or else their commonest words."""
    room = max(MAX_CATALOG // len(groups), 60)
    lines = []
    for source, specs in list(groups.items())[: MAX_CATALOG // room]:
        names = ", ".join(spec.name for spec in specs)
        if len(names.encode()) > room:
            words = Counter(word for spec in specs for word in split_words(spec.name))
            names = "names have " + ", ".join(word for word, _ in words.most_common(40) if word[2:])
        changing = sum(not spec.read_only for spec in specs)
        line = f"{source or 'declared'}, {len(specs)} tools ({changing} change things): {names}"
        lines.append(f"- {_fitted(line, room)}\n")
    if left_out := len(groups) - len(lines):
        lines.append(f"- and {left_out} more sources\n")
    return "".join(lines)


def _glossary(glossary: Mapping[str, str]) -> str:
    """A meaning that is cut short would mislead, so a term that does not fit is only named."""
    lines, left_out, room = [], [], MAX_GLOSSARY
    for term, meaning in glossary.items():
        line = " ".join(f"- {term}: {meaning}".split())
        if len(line.encode()) < room:
            lines.append(line)
            room -= len(line.encode()) + 1
        else:
            left_out.append(term)
    if left_out:
        lines.append(f"- see `glossary` in the manifests for {_fitted(', '.join(left_out), 80)}")
    return "\n".join(["", "This team's terms:", *lines, ""])


def _fitted(text: str, size: int) -> str:
    """Cut a text by its bytes, since a letter that takes several also takes more tokens."""
    return one_line(text, len(text.encode()[:size].decode(errors="ignore")) or size)
