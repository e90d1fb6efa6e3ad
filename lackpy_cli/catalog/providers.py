"""Providers by name, each loaded when its first tool is used."""

import threading
from collections.abc import Callable, Mapping

from lackpy_cli.call.environment import Environment, current_environment
from lackpy_cli.errors import ToolError, UsageError, explain, suggest
from lackpy_cli.spec.provider import BaseProvider, Provider, with_defaults

Loader = Callable[[], Provider]
Loaders = Mapping[str, Loader]


class Providers:
    def __init__(
        self,
        *tables: Callable[[], Loaders],
        environment: Environment | None = None,
        wrap: Callable[[BaseProvider, Loader], BaseProvider] = lambda provider, load: provider,
    ) -> None:
        """Each table maps names to loaders. The first one that has a name wins.

        `wrap` may put another provider in front of each one that a table loads.
        """
        self.environment = environment or current_environment()
        """What every call to these providers runs in."""
        self._tables = tables
        self._wrap = wrap
        self._loaded: dict[str, BaseProvider] = {}
        self._replaced: list[BaseProvider] = []
        self._lock = threading.RLock()

    def register(self, provider: Provider) -> None:
        """Add a provider, or replace the one of its name."""
        for member in ("name", "available", "resolve"):
            if not hasattr(provider, member):
                raise UsageError(f"{type(provider).__name__} is no provider: it has no `{member}`")
        with self._lock:
            if provider.name in self._loaded:
                self._replaced.append(self._loaded[provider.name])
            self._loaded[provider.name] = with_defaults(provider)

    def names(self) -> list[str]:
        return sorted({*self._loaded, *(name for table in self._tables for name in table())})

    def loaded(self, name: str) -> BaseProvider | None:
        """Return the provider if it is in use already. Imports nothing."""
        return self._loaded.get(name)

    def find(self, name: str) -> BaseProvider:
        """Return the provider, or one with no capabilities if it is missing or broken."""
        try:
            return self.require(name)
        except ToolError:
            return BaseProvider()

    def require(self, name: str) -> BaseProvider:
        """Return the provider, ready for use. Raises ToolError."""
        provider = self._loaded.get(name) or self._load(name)
        if not provider.available():
            raise ToolError(f'the provider "{name}" is not available', "install what it needs")
        return provider

    def _load(self, name: str) -> BaseProvider:
        loader = next((table()[name] for table in self._tables if name in table()), None)
        if loader is None:
            raise ToolError(f'no provider is named "{name}"', suggest(name, self.names()))
        with self._lock, self.environment.active():
            if name not in self._loaded:
                try:
                    self._loaded[name] = self._wrap(with_defaults(loader()), loader)
                except (Exception, SystemExit) as error:
                    raise ToolError(f'the provider "{name}" is broken: {explain(error)}') from error
            return self._loaded[name]

    def close(self) -> None:
        with self._lock:
            in_use = [*self._replaced, *self._loaded.values()]
            self._replaced = []
        with self.environment.active():
            for provider in in_use:
                provider.close()
