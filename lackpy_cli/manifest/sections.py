"""Read `profiles` and `access`, to which several files may each add their part."""

import re
from typing import Any

from lackpy_cli.manifest.parsed import Names, ParsedManifest, Place
from lackpy_cli.profiles import Setting
from lackpy_cli.spec.provider import KeyPath
from lackpy_cli.text.values import to_text

_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")


class ProfilesSection:
    def __init__(self) -> None:
        self.settings: dict[str, dict[str, Setting]] = {}
        self.places: dict[tuple[str, str], Place] = {}
        """By profile and variable."""
        self._names = Names()

    def read(self, manifest: ParsedManifest) -> None:
        for profile, variables in manifest.section("profiles").items():
            settings = self.settings.setdefault(profile, {})
            for name, value in (variables or {}).items():
                place = Place(manifest, ("profiles", profile, name), f'profile "{profile}"')
                if not _VARIABLE_NAME.fullmatch(name):
                    message = f'"{name}" cannot name a variable'
                    hint = "use letters, digits and _, with no $ or braces"
                    place.report((), "invalid-name", message, hint, key=True)
                elif self._names.claim("variable", name, place, within=profile):
                    settings[name] = _setting(value, place)
                    self.places[profile, name] = place


def _setting(value: Any, place: Place) -> Setting:
    folder = str(place.manifest.path.parent)
    match value:
        case None:
            return Setting("unset", None, folder)
        case {"command": argv}:
            texts = [_text(item, place, ("command", index)) for index, item in enumerate(argv)]
            return Setting("command", texts, folder)
        case {"file": path}:
            return Setting("file", path, folder)
        case {"env": name}:
            return Setting("text", f"${{{name}}}", folder)
    return Setting("text", _text(value, place, ()), folder)


def _text(value: Any, place: Place, path: KeyPath) -> str:
    """Return a value as the file spells it, so that `1.10` and `007` are not read as numbers."""
    if isinstance(value, str):
        return value
    span = place.manifest.locate((*place.path, *path)).value
    written = place.manifest.lines[span.line - 1][span.column - 1 : span.end_column - 1]
    if written.startswith(("*", "&", "!")):  # An alias, an anchor or a tag.
        return to_text(value)
    return written


class AccessSection:
    def __init__(self) -> None:
        self.settings: dict[str, Any] | None = None
        """As written, with no variable read. Roles keep their order, since the first one wins."""
        self._places: dict[KeyPath, Place] = {}
        self._names = Names()

    def read(self, manifest: ParsedManifest) -> None:
        if "access" not in manifest.data:
            return
        written = manifest.data["access"]
        if self.settings is None:
            self.settings = {}
        self._places.setdefault((), Place(manifest, ("access",), "`access`"))
        if "oidc" in written:
            place = Place(manifest, ("access", "oidc"), "`oidc`")
            if self._names.claim("setting", "oidc", place):
                self.settings["oidc"] = written["oidc"]
                self._places["oidc",] = place
        for kind in ("token", "role"):
            section = f"{kind}s"
            for name, entry in written.get(section, {}).items():
                place = Place(manifest, ("access", section, name), f'{kind} "{name}"')
                if self._names.claim(kind, name, place):
                    self.settings.setdefault(section, {})[name] = entry
                    self._places[section, name] = place

    def place_of(self, path: KeyPath) -> tuple[Place, KeyPath]:
        """Split a path within `settings` into the part of a file that holds it, and the rest."""
        for length in (2, 1):
            if place := self._places.get(path[:length]):
                return place, path[length:]
        return self._places[()], path
