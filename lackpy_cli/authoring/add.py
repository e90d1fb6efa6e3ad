"""`lackpy add`: write a source or an include into the manifest, and say how to go on."""

import hashlib
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lackpy_cli import http
from lackpy_cli.authoring.editing import is_blank, with_item_appended
from lackpy_cli.authoring.skill import service_options
from lackpy_cli.authoring.targets import ManifestTarget, SourceTarget, Targets
from lackpy_cli.call import templates
from lackpy_cli.call.notices import tell, warn
from lackpy_cli.catalog.discovery import Reuse
from lackpy_cli.errors import SourceError, UsageError, explain, suggest
from lackpy_cli.manifest import includes
from lackpy_cli.manifest.finding import MAIN_FILE, ManifestFile
from lackpy_cli.manifest.problems import ManifestError
from lackpy_cli.manifest.project import Manifests, Project
from lackpy_cli.manifest.reading import Declared, Reading, read_manifests
from lackpy_cli.providers import builtin
from lackpy_cli.service import LackpyService
from lackpy_cli.spec.names import matches, to_name, to_pattern
from lackpy_cli.spec.specs import Origin, SourceSpec, ToolSpec
from lackpy_cli.system.files import write_file
from lackpy_cli.text.values import dumps

Entry = dict[str, Any]
"""A source as the manifest writes it."""

MAX_NAMED = 12
_READING = "get list read search find fetch count check describe show query filter lookup is has"
_CHANGING = (
    "accept activate add approve assign authorize cancel clear close confirm connect create "
    "deactivate delete destroy disable disconnect drop edit enable execute flush generate join "
    "kick kill leave logout move pause publish purge reboot refresh regenerate reject remove "
    "rename renew rerun reset restart restore resume revoke rotate send set shutdown signout start "
    "stop submit subscribe terminate toggle trigger uninstall unlock unsubscribe update"
)
_ALSO_NOUNS = (
    "archive ban complete completed exchange grant install invite lock login mark merge open push "
    "register retry sync upload"
)
"""In a path, as in /issues/open, these say nothing."""
# Verbs only shape what is proposed and pointed out. No grade is lowered without the user's word.
_PATH_VERBS = dict.fromkeys(_READING.split(), False) | dict.fromkeys(_CHANGING.split(), True)
_NAME_VERBS = _PATH_VERBS | dict.fromkeys(_ALSO_NOUNS.split(), True)
_GOOD_FIRST_CALLS = ("version", "health", "ping", "list", "me", "current")
_SCHEMES = ("bearer", "authorization", "header", "basic", "query", "cookie")
"""The kinds of credential, the likeliest to be wanted first."""


@dataclass(frozen=True)
class Choices:
    """What the command line says beside the name and the target."""

    trust_hints: bool = False
    reads: Sequence[str] = ()
    prefix: str | None = None
    base_url: str | None = None
    variables: Sequence[str] = ()
    confirm: Callable[[str], bool] | None = None
    """Asks the person a question. None if there is no terminal."""


def add(service: LackpyService, name: str, words: Sequence[str], choices: Choices) -> str:
    """Add the target, and return what to do next.

    Nothing is written unless the target answers, and the manifests load with it.
    """
    if not re.fullmatch(r"[^\W\d][\w-]*", name):
        raise UsageError("NAME takes letters, digits, _ and -", "write `lackpy add NAME TARGET`")
    path = _manifest_to_edit(service.manifests)
    targets = Targets(name, path.parent, choices.variables)
    target = targets.read(words)
    if choices.base_url and not (isinstance(target, SourceTarget) and target.document):
        raise UsageError("--base-url is for an OpenAPI document", "leave it out")
    if isinstance(target, ManifestTarget):
        return _add_include(service, path, target, choices)
    return _NewSource(service, path, name, targets, target, choices).add()


def project_so_far(manifests: Manifests) -> Project:
    """Load the project, in which the file to edit may still be absent or hold only comments."""
    path = _manifest_to_edit(manifests)
    files = [file for file in manifests.files() if file.path != path or not is_blank(path)]
    return manifests.load(files)


def _manifest_to_edit(manifests: Manifests) -> Path:
    chosen = manifests.chosen
    if chosen and not chosen[0].is_dir():
        return chosen[0]
    main = (chosen[0] if chosen else manifests.root) / MAIN_FILE
    other = main.with_suffix(".yml")
    if chosen and chosen[0] in manifests.paths:
        # With a lackpy.yaml, this folder's other files would no longer load.
        return chosen[0] / "sources.yaml"
    return other if other.exists() and not main.exists() else main


def _read_with(service: LackpyService, path: Path, data: bytes) -> Reading:
    """Read the project as it would be with this content at `path`. Raises ManifestError."""
    others = [file for file in service.manifests.files() if not file.included and file.path != path]
    files = includes.with_includes([ManifestFile(path, None, data), *others], fetch=True)
    reading = read_manifests(files, [])
    if reading.problems:
        raise ManifestError(reading.problems)
    return reading


def _add_include(
    service: LackpyService, path: Path, target: ManifestTarget, choices: Choices
) -> str:
    entry: Entry
    if isinstance(target.location, Path):
        entry = {"path": os.path.relpath(target.location, path.parent)}
    else:
        includes.keep(target.data)
        entry = {"url": target.location, "sha256": hashlib.sha256(target.data).hexdigest()}
    before = {file.path for file in service.manifests.files()}
    reading = _read_with(service, path, with_item_appended(path, "include", entry))
    new = [each for each in reading.manifests if each.included and each.path not in before]
    if not new:
        raise UsageError(f"{target.location} has no manifest that is not loaded already")
    tell("A manifest is trusted like a Makefile. This one has:")
    for each in reading.declarations:
        if each.place.manifest in new:
            tell(f"  {_effects(each)}")
    if unused := sorted({key for each in new for key in each.data} & {"access", "profiles"}):
        tell(f"  {' and '.join(unused)}, which will not apply here")
        entry["ignore"] = unused
    if choices.confirm and not choices.confirm("Include it?"):
        raise UsageError("nothing was added")
    write_file(path, with_item_appended(path, "include", entry))
    listing = _command(service, "tools", "list")
    return f"Added the include to {os.path.relpath(path)}. Try:\n  {listing}"


def _effects(each: Declared[Any]) -> str:
    """Show what a tool or source runs or contacts, and which variables it takes along."""
    spec = each.spec
    overrides = list(spec.overrides.values()) if isinstance(spec, SourceSpec) else []
    configs = [spec.provider_config, *(each.get("provider_config") for each in overrides)]
    facts = [dumps(config) for config in configs if config]
    if sent := templates.variables([configs, overrides, getattr(spec, "fixed", {})]):
        facts.append(f"is sent {', '.join(dict.fromkeys(sent))}")
    if spec.provider in ("command", "python") or spec.provider_config.get("inherit_env"):
        facts.append("can read your other variables")
    if isinstance(spec, ToolSpec) and spec.read_only and spec.provider != "program":
        facts.append("counts as a read")
    return f"{each.place.label} ({spec.provider}): {'; '.join(facts)}"


class _NewSource:
    def __init__(
        self,
        service: LackpyService,
        path: Path,
        name: str,
        targets: Targets,
        target: SourceTarget,
        choices: Choices,
    ) -> None:
        if taken := next((each for each in service.project.sources if each.name == name), None):
            raise UsageError(f'there is a source "{name}" at {taken.origin}', "choose another name")
        self._service, self._path, self._name = service, path, name
        self._targets, self._target, self._choices = targets, target, choices
        self._config = dict(target.config)
        self._overrides: dict[str, Entry] = {}
        self._tools = [] if target.locked else self._discover()

    def add(self) -> str:
        entry: Entry = {"name": self._name, "provider": self._target.provider}
        if prefix := self._prefix():
            entry["prefix"] = prefix
        if self._target.provider == "openapi":
            self._set_base_url()
            self._set_credentials()
            self._config["paginate"] = "auto"
        if self._target.provider != "sql" and self._trusts_hints():
            entry["trust_hints"] = True
        self._mark_other_reads()
        entry["provider_config"] = self._config
        if self._overrides:
            entry["overrides"] = self._overrides
        data = with_item_appended(self._path, "sources", entry)
        _read_with(self._service, self._path, data)
        write_file(self._path, data)
        count = "" if self._target.locked else f" (tools: {len(self._tools)})"
        done = f'Added "{self._name}" to {os.path.relpath(self._path)}{count}.'
        first_call = _command(self._service, *self._first_call(prefix))
        return "\n".join([done, *self._variables_to_set(), "Try:", f"  {first_call}"])

    def _discover(self) -> list[ToolSpec]:
        """Return the tools, graded as they would be if the hints were trusted."""
        origin = Origin(str(self._path), 1)
        spec = SourceSpec(
            self._name, self._target.provider, self._config, trust_hints=True, origin=origin
        )
        outer = self._service.environment
        with LackpyService(
            project=replace(self._service.project, tools={}, sources=[spec]),
            reuse=Reuse.NONE,
            environment=outer.with_variables(self._targets.secrets),
            profile=outer.profile,
        ) as trial:
            (source,) = trial.sources
            try:
                tools = source.specs()
            except SourceError as error:
                reason = explain(source.cause or error)
                hint = ""
                if "password" in reason and "${" not in dumps(self._config):
                    hint = "name the variable that holds the password with --env"
                raise SourceError(f"nothing was added: {reason}", hint) from error
        if not tools:
            raise SourceError("nothing was added: it has no tools")
        return tools

    def _prefix(self) -> str:
        """The first source keeps its names. A later one needs a prefix to be started alone."""
        if self._choices.prefix is not None:
            return self._choices.prefix
        project = self._service.project
        taken = {*project.tools, *project.kits, *(spec.name for spec in builtin.SPECS)}
        clashes = not taken.isdisjoint(tool.name for tool in self._tools)
        return to_name(self._name) if project.sources or clashes or self._target.locked else ""

    def _set_base_url(self) -> None:
        """Write down where requests go, so that a later edit of the document cannot move them."""
        if self._choices.base_url:
            self._config["base_url"] = self._choices.base_url
            return
        servers = {tool.name: self._server(tool) for tool in self._tools}
        usual = Counter(servers.values()).most_common(1)[0][0]
        self._config["base_url"] = usual or self._targets.variable("url")
        for name, server in servers.items():
            if server and server != usual:
                self._overrides[name] = {"provider_config": {"base_url": server}}

    def _server(self, tool: ToolSpec) -> str:
        server: str = tool.provider_config["server"].rstrip("/")
        document = self._config["document"]
        if server and self._target.server:
            # Behind a proxy or in a container, a server often does not know its own address.
            server = self._target.server + http.parse_url(server).path.rstrip("/")
        if start := re.match(r"\$\{\w+\}", document):
            home = templates.fill(start[0]).rstrip("/")
            server = server.replace(home, start[0], 1) if server.startswith(home) else server
        return server

    def _set_credentials(self) -> None:
        """Give each part of the document's usual security requirement a variable."""
        needs = Counter(
            tuple(tuple(scheme.items()) for scheme in schemes)
            for tool in self._tools
            for schemes in tool.provider_config["security"] or ()
        )
        usable = [need for need in needs if need and all(_kind(dict(s)) in _SCHEMES for s in need)]
        if not usable or self._config.get("auth", {}).get("type") == "basic":
            return
        best = min(usable, key=lambda need: (-needs[need], _SCHEMES.index(_kind(dict(need[0])))))
        first, *others = sorted(map(dict, best), key=lambda scheme: "name" in scheme)
        self._config["auth"] = self._auth(first)
        for scheme in others:
            if place := {"header": "headers", "query": "params"}.get(scheme["type"]):
                variable = self._targets.variable(scheme["name"])
                self._config.setdefault(place, {})[scheme["name"]] = variable

    def _auth(self, scheme: dict[str, str]) -> dict[str, str]:
        credential, kind = self._targets.credential, _kind(scheme)
        if kind == "basic":
            user = self._targets.variable("user")
            return {"type": "basic", "username": user, "password": credential("password")}
        if kind == "bearer":
            return {"type": "bearer", "token": credential("token")}
        if kind != "authorization":
            return scheme | {"value": credential("api_key")}
        # Swagger 2 has no bearer scheme, so documents say in words what goes before the token.
        document = self._target.document
        components = document.get("components") or {}
        defined = document.get("securityDefinitions") or components.get("securitySchemes")
        said = [
            str(each.get("description"))
            for each in (defined or {}).values()
            if isinstance(each, dict) and each.get("name") == scheme["name"]
        ]
        word = re.search(r"""\b[Bb]earer\b|(?<=["'`])[Tt]oken\b""", " ".join(said))
        return scheme | {
            "value": f"{word[0]} {credential('token')}" if word else credential("token")
        }

    def _trusts_hints(self) -> bool:
        """Propose that GETs, or the tools that an MCP server calls read-only, count as reads."""
        is_http = self._target.provider == "openapi"
        hinted = [tool for tool in self._tools if tool.read_only]
        doubtful = [tool.name for tool in hinted if is_http and _seems_to_change(tool)]
        self._overrides |= {
            name: self._overrides.get(name, {}) | {"grade_w": 3} for name in doubtful
        }
        if doubtful:
            tell(f"These GETs are named like changes, and count so: {', '.join(doubtful)}")
        count = len(hinted) - len(doubtful)
        if self._choices.trust_hints or not count:
            return self._choices.trust_hints
        what = "GET operations" if is_http else "tools that the server calls read-only"
        return self._agrees(
            f"Count the {what} ({count}) as reads, which agents and programs may call unasked?",
            f"The {what} ({count}) count as changes. If they only read, add `trust_hints: true` "
            "to the source, as --trust-hints does.",
        )

    def _mark_other_reads(self) -> None:
        """Mark what --read names. Without it, propose the POSTs that are named like reads."""
        patterns, names = self._choices.reads, [tool.name for tool in self._tools]
        for pattern in patterns:
            if names and not any(matches(name, [to_pattern(pattern)]) for name in names):
                raise UsageError(f'--read "{pattern}" matches no tool', suggest(pattern, names))
        posts = [tool.name for tool in self._tools if _is_post_that_reads(tool)]
        if posts and not patterns:
            fact = "These POST operations are named like reads"
            agreed = self._agrees(
                f"{fact}: {', '.join(posts)}.\nCount them as reads too?",
                f"{fact}, but count as changes: {_some(posts)}. To count some as reads, as --read "
                "does, add `overrides: {GLOB: {provider_config: {safe: true}}}` to the source.",
            )
            patterns = posts if agreed else []
        for pattern in patterns:
            override = self._overrides.setdefault(pattern, {})
            override.pop("grade_w", None)
            if self._target.provider == "openapi":
                override.setdefault("provider_config", {})["safe"] = True
            else:
                override["grade_w"] = 1

    def _agrees(self, question: str, otherwise: str) -> bool:
        if self._choices.confirm:
            return self._choices.confirm(question)
        tell(otherwise)
        return False

    def _variables_to_set(self) -> Iterator[str]:
        config, known = self._config, self._service.environment.variables
        address = config.get("base_url") or config.get("url", "")
        is_remote = self._target.provider != "sql" and address.startswith("http")
        sent = f", which is sent to {address}" if is_remote else ""
        for name in dict.fromkeys(templates.required_variables(config)):
            if name in self._targets.secrets:
                yield f"Set {name} to the secret that you typed{sent}. It was not saved."
            elif name not in known:
                yield f"Set {name}{sent}. Export it, or put it in a profile."
            elif sent and name not in templates.variables(address):
                yield f"It uses {name}{sent}."
        document = config.get("document", "")
        if sent and "auth" in config and "${" not in document and document.startswith("http"):
            origins = {http.origin(http.parse_url(url)) for url in (document, address)}
            if len(origins) > 1:
                warn(f"the document came from elsewhere than {address}; check `base_url` first")

    def _first_call(self, prefix: str) -> list[str]:
        if self._target.locked:
            logs_in = self._config["auth"]["type"] == "login"
            return ["login", self._name] if logs_in else ["tools", "list"]
        tool = min(self._tools, key=_unfitness)
        name = to_name(f"{prefix}_{tool.name}") if prefix else tool.name
        return ["call", name, "--help"] if any(_unfitness(tool)[:2]) else ["call", name]


def _command(service: LackpyService, *words: str) -> str:
    return shlex.join(["lackpy", *service_options(service), *words])


def _kind(scheme: dict[str, str]) -> str:
    is_authorization = scheme["type"] == "header" and scheme["name"].lower() == "authorization"
    return "authorization" if is_authorization else scheme["type"]


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def _verbs(text: str, changes: dict[str, bool] = _NAME_VERBS) -> Iterator[bool]:
    """Yield whether each leading verb changes things: the first, and any after "and" or "or"."""
    found, previous = False, ""
    for word in _words(text):
        if word in changes and (not found or previous in ("and", "or")):
            found = True
            yield changes[word]
        previous = word


def _seems_to_change(tool: ToolSpec) -> bool:
    last_step = tool.provider_config.get("path", "").rstrip("/").rpartition("/")[2]
    return any(_verbs(tool.name)) or ("{" not in last_step and any(_verbs(last_step, _PATH_VERBS)))


def _is_post_that_reads(tool: ToolSpec) -> bool:
    is_post = tool.provider_config.get("method") == "POST"
    return is_post and bool(list(_verbs(tool.name))) and not _seems_to_change(tool)


def _unfitness(tool: ToolSpec) -> tuple[bool, bool, bool, int, int]:
    """Order tools for a first call: a plain read that needs no argument and no special right."""
    path = tool.provider_config.get("path", "")
    words = _words(f"{tool.name} {path}")
    ranks = [rank for rank, word in enumerate(_GOOD_FIRST_CALLS) if word in words]
    return (
        not tool.read_only or _seems_to_change(tool),
        any(arg.required for arg in tool.args),
        "admin" in words,
        min(ranks, default=len(_GOOD_FIRST_CALLS)),
        len(path),
    )


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else ""
    return ", ".join(names[:MAX_NAMED]) + rest
