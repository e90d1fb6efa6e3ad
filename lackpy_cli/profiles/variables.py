"""The variables under a profile: its own, laid over those of the environment."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, replace

from lackpy_cli.call.templates import UnsetVariable
from lackpy_cli.profiles.secrets import Secret


@dataclass(eq=False, repr=False)
class ProfileVariables(Mapping[str, str]):
    """Iteration lists the plain variables alone; a secret is read when it is asked for by name.

    So neither masking nor a child process that inherits the variables has a secret read.
    """

    outer: Mapping[str, str]
    hidden: set[str] = field(default_factory=set)
    """The names whose values in `outer` do not count."""
    plain: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, Secret] = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)
    """How to set each variable that a profile names, for when it turns out to be unset."""
    exported_to: MutableMapping[str, str] | None = None

    def __getitem__(self, name: str) -> str:
        if name in self.plain:
            return self.plain[name]
        if name in self.secrets:
            value = self.secrets[name].read()
            if self.exported_to is not None:
                self.exported_to[name] = value
            return value
        if name in self:
            return self.outer[name]
        raise UnsetVariable(name, self.hints.get(name, ""))

    def __contains__(self, name: object) -> bool:
        if name in self.plain or name in self.secrets:
            return True
        return name not in self.hidden and name in self.outer

    def __iter__(self) -> Iterator[str]:
        inherited = [name for name in self.outer if name not in self.hidden]
        return iter([*inherited, *self.plain])

    def __len__(self) -> int:
        return len(list(iter(self)))

    def seen_by(self, name: str) -> "ProfileVariables":
        """What a variable's own setting may use: those set so far, and its value outside."""
        return replace(
            self, hidden=self.hidden - {name}, plain=dict(self.plain), secrets=dict(self.secrets)
        )

    def export(self, target: MutableMapping[str, str]) -> None:
        """Make `target` agree with the profile. A secret goes there once it has been read."""
        self.exported_to = target
        for name in self.hidden - self.plain.keys():
            target.pop(name, None)
        target.update(self.plain)


def without_reading_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Every variable, with a text that tells where it comes from in place of each secret."""
    values = dict(variables)
    if isinstance(variables, ProfileVariables):
        for name, secret in variables.secrets.items():
            values[name] = secret.identity()
    return values


def same_profile(old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """Whether a reload has left all that the profile says as it was."""
    return old is new or _settings(old) == _settings(new)


def _settings(variables: Mapping[str, str]) -> tuple[set[str], dict[str, str]]:
    if not isinstance(variables, ProfileVariables):
        return set(), {}
    secrets = {name: secret.declaration for name, secret in variables.secrets.items()}
    return variables.hidden, variables.plain | secrets
