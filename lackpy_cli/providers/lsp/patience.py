"""Get an answer that the server gave while at rest, or else warn that it may be partial."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from lackpy_cli.call.context import current_call
from lackpy_cli.call.secrets import excerpt
from lackpy_cli.providers.lsp.client import Client

T = TypeVar("T")

SHARE_OF_TIMEOUT = 0.7
"""The rest of a call's time is kept for the answer itself."""
MAX_TRIES = 3
# Some servers never give a sign of having read the project, so the wait for one is short.
SIGN_SECONDS, SIGN_SECONDS_FOR_WHOLE_PROJECT = 3, 10
YOUNG_SECONDS = 60


def when_indexed(client: Client, ask: Callable[[], T], *, whole_project: bool = False) -> T:
    """`whole_project` says that any file of the project may add to the answer."""
    call, activity = current_call(), client.activity
    give_up = time.monotonic() + (call.remaining() or math.inf) * SHARE_OF_TIMEOUT
    patience = SIGN_SECONDS_FOR_WHOLE_PROJECT if whole_project else SIGN_SECONDS
    # A server that gives diagnostics on request publishes none, so they can be no sign.
    publishes = client.capabilities.get("diagnosticProvider") is None

    def awaits_sign(seconds: float) -> bool:
        return publishes and not activity.has_read_project and activity.age < seconds

    def can_ask() -> bool:
        return (activity.is_at_rest and not awaits_sign(patience)) or time.monotonic() > give_up

    for _ in range(MAX_TRIES):
        client.wait_until(can_ask)
        work, stages, was_silent = activity.work, activity.stages_begun, awaits_sign(YOUNG_SECONDS)
        answer = ask()
        # What it began meanwhile, or a first sign only now, shows that it was asked too soon.
        began = activity.stages_begun != stages or (was_silent and activity.has_read_project)
        if not began or time.monotonic() > give_up:
            break
    if work := work or activity.work:
        call.warn(
            f"the language server is still busy ({excerpt(work, 100)}), so the answer may be "
            "incomplete; raise `timeout` to wait for it"
        )
    elif whole_project and was_silent:
        call.warn(
            "the language server has just started, and has not said that it has read the project, "
            "so the answer may be incomplete"
        )
    return answer
