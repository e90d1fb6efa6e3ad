"""Providers by name, each loaded when its first tool is used."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lackpy_cli.core.errors import ToolError, UsageError, explain, suggest
from lackpy_cli.core.provider import Provider

Loaders = Mapping[str, Callable[[], Provider]]


class Providers:
    def __init__(self, *tables: Callable[[], Loaders]) -> None:
        """A table is consulted only when those before it lack the name."""
        self._tables = tables
        self._loaded: dict[str, Provider] = {}
        self._replaced: list[Provider] = []
        self._lock = threading.RLock()

    def register(self, provider: Provider) -> None:
        """Add a provider, or replace the one of its name."""
        for member in ("name", "available", "resolve"):
            if not hasattr(provider, member):
                raise UsageError(f"{type(provider).__name__} is no provider: it has no `{member}`")
        with self._lock:
            if provider.name in self._loaded:
                self._replaced.append(self._loaded[provider.name])
            self._loaded[provider.name] = provider

    def names(self) -> list[str]:
        return sorted({*self._loaded, *(name for table in self._tables for name in table())})

    def loaded(self, name: str) -> Any:
        """The provider if it is in use already, else None. Imports nothing."""
        return self._loaded.get(name)

    def require(self, name: str) -> Any:
        """The provider, ready for use. Raises ToolError."""
        provider = self._loaded.get(name) or self._load(name)
        if not provider.available():
            raise ToolError(f'the provider "{name}" is not available; install what it needs')
        return provider

    def _load(self, name: str) -> Provider:
        loader = next((table()[name] for table in self._tables if name in table()), None)
        if loader is None:
            raise ToolError(f'no provider is named "{name}"; {suggest(name, self.names())}')
        with self._lock:
            if name not in self._loaded:
                try:
                    self._loaded[name] = loader()
                except (Exception, SystemExit) as error:
                    raise ToolError(f'the provider "{name}" is broken: {explain(error)}') from None
            return self._loaded[name]

    def close(self) -> None:
        with self._lock:
            in_use: Iterable[Provider] = [*self._replaced, *self._loaded.values()]
            self._replaced = []
        for provider in in_use:
            if close := getattr(provider, "close", None):
                close()
