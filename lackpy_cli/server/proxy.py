"""The instructions, resources and prompts of mounted MCP servers, under the caller's roles."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import mcp_types as types
from mcp import InvalidUriTemplate, UriTemplate
from pydantic import BaseModel, ValidationError

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import warn
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.call.threads import Task
from lackpy_cli.catalog.tool import Tool
from lackpy_cli.errors import LackpyError, ToolError
from lackpy_cli.providers.mcp.results import WARNINGS_KEY
from lackpy_cli.server.log import NotOffered
from lackpy_cli.server.own import PROVIDER
from lackpy_cli.server.results import cut_notice, parts_within, size_of
from lackpy_cli.server.snapshot import View
from lackpy_cli.spec.provider import BaseProvider
from lackpy_cli.spec.specs import ArgSpec, SourceSpec, ToolSpec
from lackpy_cli.text.values import shorten

Item = dict[str, Any]
"""A resource, a template or a prompt, as MCP describes it."""

READ = ToolSpec("resources/read", PROVIDER, args=[ArgSpec("uri")], grade_w=1)
GET = ToolSpec(
    "prompts/get", PROVIDER, args=[ArgSpec("name"), ArgSpec("arguments", "dict")], grade_w=1
)


class Kind(NamedTuple):
    """One of the three lists."""

    field: str
    key: str
    model: type[BaseModel]
    method: str
    """The provider's."""


RESOURCES = Kind("resources", "uri", types.Resource, "resources")
TEMPLATES = Kind("resourceTemplates", "uriTemplate", types.ResourceTemplate, "resource_templates")
PROMPTS = Kind("prompts", "name", types.Prompt, "prompts")


class _Owned(NamedTuple):
    source: SourceSpec
    provider: BaseProvider
    item: Item


def instructions(view: View) -> str:
    """Return what the servers that the caller has tools of say about using them."""
    sections = []
    for _, group in groupby(sorted(view.tools.values(), key=_source_name), _source_name):
        tools = list(group)
        source = tools[0].spec.source
        if source and (text := tools[0].binding.provider.instructions(source)):
            # A server writes as if it were the only one, and under its own names for its tools.
            names = shorten(", ".join(tool.spec.name for tool in tools), 200)
            which = f"named {source.prefix}_*" if source.prefix else names
            sections.append(f'About the tools of "{source.name}" ({which}):\n{text}')
    return "\n\n".join(sections)


def _source_name(tool: Tool) -> str:
    return tool.spec.source.name if tool.spec.source else ""


class Proxy:
    """Its methods block. Lists are asked for live, since a server may change them unannounced."""

    def __init__(self, view: View, limit: int) -> None:
        self._view = view
        self._limit = limit

    def listed(self, kind: Kind) -> dict[str, Any]:
        items = [owned.item | {kind.key: key} for key, owned in self._by_key(kind).items()]
        if warnings := current_call().warnings:
            return {kind.field: items, "_meta": {WARNINGS_KEY: warnings}}
        return {kind.field: items}

    def read(self, uri: str) -> Item:
        failure: LackpyError = NotOffered(f'unknown resource "{excerpt(uri, 200)}"')
        for source, provider, own_uri in self._candidates(uri):
            self._admit(source)
            try:
                contents = provider.read_resource(source, own_uri).get("contents", [])
            except ToolError as error:
                failure = error
                continue
            return self._within_limit(contents)
        raise failure

    def _within_limit(self, contents: list[Item]) -> Item:
        kept, was_cut = parts_within(contents, self._limit)
        if was_cut:
            notice = cut_notice(self._limit, "only its start is shown")
            kept.append({"uri": "lackpy:warning", "mimeType": "text/plain", "text": notice})
        return {"contents": kept}

    def get_prompt(self, name: str, arguments: dict[str, str]) -> Item:
        owned = self._by_key(PROMPTS).get(name)
        if owned is None:
            raise NotOffered(f'unknown prompt "{excerpt(name, 80)}"', "list the prompts again")
        self._admit(owned.source)
        prompt = owned.provider.get_prompt(owned.source, owned.item["name"], arguments)
        if size_of(prompt) > self._limit:  # Half an instruction is worse than none.
            raise ToolError(f"the prompt is over {self._limit:,} bytes", "raise --max-result")
        return {key: prompt[key] for key in ("description", "messages") if key in prompt}

    def _admit(self, source: SourceSpec) -> None:
        if self._view.permit:
            self._view.permit.admit_read(source.name)

    def _candidates(self, uri: str) -> list[tuple[SourceSpec, BaseProvider, str]]:
        """The servers to ask for a resource, each with its own address for it."""
        servers = self._view.proxied
        if len(servers) > 1:
            for source, provider in servers:
                if uri.startswith(_qualifier(source)):
                    return [(source, provider, uri.removeprefix(_qualifier(source)))]
            if owner := self._owner_of(uri):
                return [(owner.source, owner.provider, uri)]
        # A tool's result may link to a resource that its server does not list.
        return [(source, provider, uri) for source, provider in servers]

    def _owner_of(self, uri: str) -> _Owned | None:
        if owner := self._by_key(RESOURCES).get(uri):
            return owner
        templates = self._by_key(TEMPLATES)
        fitting = [template for template in templates if _fits(uri, template)]
        # Of two that fit, the one that spells out more of the address is meant.
        best = max(fitting, key=lambda template: template.find("{"), default=None)
        return None if best is None else templates[best]

    def _by_key(self, kind: Kind) -> dict[str, _Owned]:
        """Everything of one kind, by the address or name that clients know it under."""
        asked = [
            (source, provider, Task(partial(getattr(provider, kind.method), source)))
            for source, provider in self._view.proxied
        ]
        found: dict[str, _Owned] = {}
        for source, provider, task in asked:
            for item in _valid_items(kind, source, task):
                found[_public_key(kind, source, item, found)] = _Owned(source, provider, item)
        return found


def _valid_items(kind: Kind, source: SourceSpec, task: Task[list[Item]]) -> list[Item]:
    """One dead server or one bad entry must not take the others with it."""
    try:
        items = task.result()
    except LackpyError as error:
        warn(f'the {kind.field} of the source "{source.name}" are left out: {error}')
        return []
    valid = []
    for item in items:
        try:
            kind.model.model_validate(item)
        except ValidationError:
            warn(f'source "{source.name}": one of its {kind.field} is malformed, and is left out')
        else:
            valid.append(item)
    return valid


def _public_key(kind: Kind, source: SourceSpec, item: Item, taken: Mapping[str, object]) -> str:
    """A prompt takes its source's prefix. An address stays, as results may link to it."""
    key: str = item[kind.key]
    if kind is PROMPTS and source.prefix:
        key = f"{source.prefix}_{key}"
    if key not in taken:
        return key
    return f"{source.name}_{key}" if kind is PROMPTS else _qualifier(source) + key


def _qualifier(source: SourceSpec) -> str:
    """Goes before an address that an earlier source has too, and leaves it a valid URI."""
    return re.sub(r"[^A-Za-z0-9]", "-", source.name) + "+"


def _fits(uri: str, template: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except InvalidUriTemplate:
        return False
