"""Read `access`. Several files may each add their roles and tokens."""

from typing import Any

from lackpy_cli.manifest.parsed import Names, ParsedManifest, Place
from lackpy_cli.spec.provider import KeyPath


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
        """For a path within `settings`: the part of a file that holds it, and the rest of it."""
        for length in (2, 1):
            if place := self._places.get(path[:length]):
                return place, path[length:]
        return self._places[()], path
