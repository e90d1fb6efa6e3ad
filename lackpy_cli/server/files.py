"""What the builtin file tools may not touch when an agent holds them."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from lackpy_cli.core.call.templates import fill, strings_in
from lackpy_cli.core.errors import LackpyError
from lackpy_cli.core.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.manifest.finding import FOLDER, MAIN_FILE, SUFFIXES
from lackpy_cli.service import LackpyService

_IMPORTABLE = (".py", ".pyc", ".pth", ".so")


def objection(service: LackpyService, path: Path, writing: bool) -> str | None:
    """A manifest can name programs, so whoever can write one can run anything."""
    if any(part.startswith(".") for part in path.parts):
        return "dotfiles are out of an agent's reach"
    if not writing:
        return None
    file = path.absolute()
    if _is_manifest(service, file):
        return "it would be a manifest"
    specs: list[ToolSpec | SourceSpec] = [*service.project.tools.values(), *service.project.sources]
    if any(_is_module(spec, file) or _is_named(spec, file) for spec in specs):
        return "a manifest names it, or could import it"
    return None


def _is_manifest(service: LackpyService, file: Path) -> bool:
    if file in (Path(os.path.realpath(each.path)) for each in service.manifests.files()):
        return True
    searched = [path.resolve() for path in service.manifests.paths]
    usual = file.stem.lower() == Path(MAIN_FILE).stem or file.parent.name.lower() == FOLDER
    return file in searched or (
        file.suffix.lower() in SUFFIXES and (usual or file.parent in searched)
    )


def _is_module(spec: ToolSpec | SourceSpec, file: Path) -> bool:
    folder = spec.folder.resolve()
    if spec.provider != "python" or file.suffix not in _IMPORTABLE:
        return False
    if not file.is_relative_to(folder):
        return any(
            file.is_relative_to(entry) for entry in sys.path if entry and Path(entry) != Path.cwd()
        )
    top, *rest = file.relative_to(folder).parts
    named = str(spec.provider_config.get("module", "")).replace("/", ".").partition(".")[0]
    return (
        not rest or top in (named, "__pycache__") or top in sys.modules or file.stem == "__init__"
    )


def _is_named(spec: ToolSpec | SourceSpec, file: Path) -> bool:
    config = spec.provider_config
    for key in ("argv", "command", "args", "document", "folder"):
        for template in strings_in(config.get(key)):
            with suppress(LackpyError, ValueError):
                for text in {(whole := fill(template)), *whole.split()}:
                    for start in (
                        spec.folder / fill(config.get("cwd", "")),
                        spec.folder,
                        Path.cwd(),
                    ):
                        named = Path(os.path.realpath(start / text))
                        if file == named or (key == "folder" and file.is_relative_to(named)):
                            return True
    return False
