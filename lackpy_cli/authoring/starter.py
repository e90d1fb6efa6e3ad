"""What `lackpy init` writes."""

import os
from contextlib import suppress
from pathlib import Path

from lackpy_cli.errors import UsageError
from lackpy_cli.manifest.finding import MAIN_FILE
from lackpy_cli.manifest.schema import bundled_parts, editor_schema
from lackpy_cli.providers import plugins
from lackpy_cli.service import LackpyService
from lackpy_cli.system.files import create_file
from lackpy_cli.text.values import dumps

SCHEMA_FILE = "lackpy.schema.json"
NAMES = ("count_lines", "github_repository", "starter")
STARTER = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
version: 1
tools:
  - name: count_lines
    provider: program
    description: Count the lines of a text file
    args:
      - {{name: path, description: File path, default: {MAIN_FILE}}}
    returns: int
    provider_config:
      kit: [read_file]
      code: len(read_file(path).splitlines())
    tests:
      - {{args: {{path: no-such-file}}, error: No such file}}

  - name: github_repository
    provider: rest
    description: Get the description and stars of a public GitHub repository
    args:
      - {{name: owner, description: A user or an organisation}}
      - {{name: repo, description: The repository's name}}
    returns: dict
    grade_w: 1  # It only reads, so `delegate` may call it without asking.
    provider_config:
      url: https://api.github.com/repos/{{owner}}/{{repo}}
      headers: {{Authorization: "Bearer ${{GITHUB_TOKEN:-}}"}}
      select: "{{description: description, stars: stargazers_count}}"

kits:
  starter: [count_lines, find_files]
"""
NEXT_STEPS = f"""\
  lackpy tools list
  lackpy call count_lines --path {MAIN_FILE}
  lackpy delegate "find all yaml files" --kit starter"""


def schema_text() -> str:
    return dumps(editor_schema(plugins.schema_parts() | bundled_parts()), indent=2) + "\n"


def write_starter(service: LackpyService, folder: Path) -> list[Path]:
    manifest, schema = folder / MAIN_FILE, folder / SCHEMA_FILE
    for path in (manifest, manifest.with_suffix(".yml")):
        if os.path.lexists(path):
            raise UsageError(f"{path.name} exists already, and is left as it is")
    for name in NAMES:
        if name in service.project.tools or name in service.project.kits:
            raise UsageError(f'the name "{name}" is in use, so nothing was written')
    create_file(manifest, STARTER.encode())
    with suppress(FileExistsError):
        create_file(schema, schema_text().encode())
        return [manifest, schema]
    return [manifest]
