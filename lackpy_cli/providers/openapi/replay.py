"""How `lackpy test` records and replays a document that is at an address."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from lackpy_cli.spec.specs import SourceSpec

if TYPE_CHECKING:
    from lackpy_cli.http import Reply, Request


class DocumentRecorder(Protocol):
    def environment(self, source: SourceSpec) -> AbstractContextManager[object]:
        """The variables under which the document was fetched."""

    def document(
        self, source: SourceSpec, request: "Request", really_send: Callable[[], "Reply"]
    ) -> "Reply": ...


document_recorder: ContextVar[DocumentRecorder | None] = ContextVar("documents", default=None)


def recorded_variables(source: SourceSpec) -> AbstractContextManager[object]:
    recorder = document_recorder.get()
    return recorder.environment(source) if recorder else nullcontext()
