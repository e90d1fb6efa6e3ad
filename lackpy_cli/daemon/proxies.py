"""What a command holds in place of a provider, or another object, that lives in a host."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from lackpy_cli import verbose
from lackpy_cli.call import templates
from lackpy_cli.call.environment import Environment, current_environment
from lackpy_cli.call.threads import awaited
from lackpy_cli.daemon import handover
from lackpy_cli.daemon.channel import DO_NOT_START, START_AND_WAIT, START_FOR_LATER
from lackpy_cli.daemon.code import code_digest
from lackpy_cli.daemon.remote import HostClient, HostSetup, NoHost
from lackpy_cli.spec.provider import BaseProvider, Fingerprint, Provider, with_defaults
from lackpy_cli.spec.specs import SourceSpec, ToolSpec
from lackpy_cli.text.values import to_result

# What an object that all projects share may see: the machine's settings, and no project's secret.
MACHINE_PREFIXES = ("LACKPY_CACHE_DIR", "XDG_", "OMP_", "GGML_", "CUDA_", "HIP_", "TMPDIR")

SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH")

# A shell or terminal changes these by itself. If they counted, `cd` would start another browser.
INCIDENTAL_VARIABLES = frozenset(
    {"_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "GPG_TTY", "WINDOWID", "TMUX_PANE"}
    | {"SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "XDG_SESSION_ID", "TERM_SESSION_ID"}
    # Options of one command, which do not concern a server.
    | {verbose.VARIABLE, "LACKPY_CHANGES", "LACKPY_AUDIT"}
)


class SecretsRead(dict[str, str]):
    """The profile's secrets that a host has read, each with the value that it last had."""


class ObjectProxy:
    """Stands for an object that all projects share, such as the model."""

    def __init__(self, label: str, factory: Callable[..., Any], args: tuple[Any, ...]) -> None:
        variables = handover.startup_variables()
        for name, value in os.environ.items():
            if name.startswith(MACHINE_PREFIXES):
                variables[name] = value
        identity = (factory.__module__, factory.__qualname__, args, sorted(variables.items()))
        self._make = partial(factory, *args)
        setup = HostSetup.of(self._make, Environment(variables, "/"))
        self._host = HostClient(label, repr(identity), "", setup)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def close(self) -> None:
        """Close the local object, if one was made. The daemon closes its own once that is idle."""
        if "_local" in vars(self) and hasattr(self._local, "close"):
            self._local.close()

    @cached_property
    def _local(self) -> Any:
        return self._make()

    def _call(self, method: str, /, *args: Any, **keywords: Any) -> Any:
        try:
            return self._host.call(START_AND_WAIT, method, *args, **keywords)
        except NoHost:
            return getattr(self._local, method)(*args, **keywords)


class ProviderProxy(BaseProvider):
    """Sends a provider's calls and discovery to a host, and does them here if there is none."""

    def __init__(self, local: BaseProvider, load: Callable[[], Provider], *, restart: bool) -> None:
        self._local = local
        self._load = load
        self._restart = restart
        self._restarted: set[str] = set()
        self._hosts: dict[str, HostClient] = {}
        for member in ("name", *vars(BaseProvider)):
            if not member.startswith("_") and member not in vars(ProviderProxy):
                setattr(self, member, getattr(local, member))

    def resolve(self, spec: ToolSpec, /) -> Callable[..., Any]:
        function = self._local.resolve(spec)
        if self.keeps_state:
            if_absent = START_AND_WAIT
        elif self.keeps_connections(spec):
            if_absent = START_FOR_LATER
        else:
            return function

        def call(**args: Any) -> Any:
            return self._ask(spec, if_absent, "call", spec, args, instead=partial(function, **args))

        return call

    def discover(self, source: SourceSpec, /) -> Iterable[ToolSpec | str]:
        here = partial(self._local.discover, source)
        if not self.keeps_state:
            return here()
        if self._restart and source.server_key not in self._restarted:
            self._restarted.add(source.server_key)
            self._ask(source, DO_NOT_START, "close", instead=lambda: None)
        found: list[ToolSpec | str] = self._ask(
            source, START_AND_WAIT, "discover", source, instead=here
        )
        return found

    def fingerprint(self, source: SourceSpec, /) -> Fingerprint:
        fingerprint = self._local.fingerprint(source)
        if not (self.keeps_state and fingerprint.keep_for):
            return fingerprint
        revision = self._ask(source, DO_NOT_START, "revision", source, instead=lambda: 0)
        if revision:  # The running server has changed its tools, so no stored listing will do.
            return Fingerprint(fingerprint.digest, keep_for=0, revision=revision)
        return fingerprint

    def _ask(
        self,
        spec: ToolSpec | SourceSpec,
        if_absent: str,
        method: str,
        *args: Any,
        instead: Callable[[], Any],
    ) -> Any:
        try:
            return self._host(spec).call(if_absent, method, *args)
        except NoHost:
            pass
        return instead()

    def _host(self, spec: ToolSpec | SourceSpec) -> HostClient:
        source = spec if isinstance(spec, SourceSpec) else spec.source
        configs = [(source or spec).provider_config, spec.provider_config]
        names = sorted(set(templates.variables(configs)))
        if source and self.keeps_state:
            key = repr([source.server_key, names])
        else:
            key = repr([spec.name, spec.folder, configs])
        if key not in self._hosts:
            self._hosts[key] = self._describe_host(spec, source, names)
        return self._hosts[key]

    def _describe_host(
        self, spec: ToolSpec | SourceSpec, source: SourceSpec | None, names: list[str]
    ) -> HostClient:
        """Describe the host for one folder's source, or for its declared tools."""
        setup = HostSetup.of(partial(_HostedProvider, self._load), current_environment())
        counted = setup.variables.keys() - INCIDENTAL_VARIABLES.difference(names)
        folder = (source or spec).folder
        label = f'source "{source.name}"' if source else f"{self.name} tools"
        identity = [
            label,
            folder,
            sorted((name, setup.variables[name]) for name in counted),
            sorted(setup.private),
            setup.profile,
            handover.umask(),
        ]
        # A folder that was deleted and made again is not the one that the host is in.
        version: list[Any] = [setup.on_demand, os.stat(folder).st_ino, self._plugin_digest()]
        if source:
            version.append(source.server_key)
        if source and self.keeps_state:
            declared = source.declared or source
            version += [self._local.fingerprint(declared).digest, self._code_digest(declared)]
        else:
            identity += [setup.directory, _file_marks(self.named_paths(spec))]
        return HostClient(f"{label} in {folder}", repr(identity), repr(version), setup)

    def _plugin_digest(self) -> str:
        """Return a digest of a plugin's code, since someone may be editing it."""
        module = sys.modules.get(self._local.resolve.__module__)
        file = getattr(module, "__file__", None)
        if file is None or file.startswith(handover.PACKAGE + os.sep):
            return ""
        return code_digest([Path(file)], Path(handover.PACKAGE))

    def _code_digest(self, source: SourceSpec) -> str:
        config = source.provider_config
        variables = config.get("env", {})
        if config.get("inherit_env"):
            variables = {name: f"${{{name}:-}}" for name in SEARCH_PATHS} | variables
        search_paths = [variables.get(name) or "" for name in SEARCH_PATHS]
        search_path = os.pathsep.join(templates.fill(search_paths))
        return code_digest(self.named_paths(source), source.folder.resolve(), search_path)


def _file_marks(paths: Iterable[os.PathLike[str]]) -> list[int]:
    """Return the files' change times, so that a renewed certificate gets a new connection."""
    return [os.stat(path).st_ctime_ns for path in paths if os.path.isfile(path)]


class _HostedProvider:
    """The provider in the host, with methods that give only what can be pickled."""

    def __init__(self, load: Callable[[], Provider]) -> None:
        self._provider = with_defaults(load())

    def call(self, spec: ToolSpec, args: dict[str, Any]) -> Any:
        self._drop_servers_with_old_secrets()
        result = awaited(self._provider.resolve(spec)(**args))
        return result if self._provider.returns_json else to_result(result)

    def discover(self, source: SourceSpec) -> list[ToolSpec | str]:
        self._drop_servers_with_old_secrets()
        return list(self._provider.discover(source))

    def revision(self, source: SourceSpec) -> int:
        return self._provider.fingerprint(source).revision

    def close(self) -> None:
        self._provider.close()

    def _drop_servers_with_old_secrets(self) -> None:
        """Stop the servers if a secret has changed: they read theirs only as they start."""
        if not self._provider.keeps_state:
            return
        environment = current_environment()
        given = dict(environment.shared(SecretsRead))
        if {name: environment.variables[name] for name in given} != given:
            self._provider.close()
