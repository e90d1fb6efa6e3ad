"""Put a mounted lackpy gateway's request for approval to the person at the terminal."""

from collections.abc import Callable
from typing import Any

import mcp_types as types

from lackpy_cli.call.context import current_call
from lackpy_cli.errors import ApprovalDenied
from lackpy_cli.providers.jsonschemas import mapping

Json = dict[str, Any]


def with_approvals(call: Callable[[Json], Json]) -> Json:
    """The call's final result. `call` takes the arguments that answer the last question.

    Raises ApprovalDenied if the first question gets no yes. After a later one changes have been
    made, and the gateway's own error lists them.
    """
    result = call({})
    is_first = True
    while result.get("resultType") == "input_required":
        refusal = None
        try:
            answers = {
                key: _agreement(mapping(mapping(question).get("params")))
                for key, question in mapping(result.get("inputRequests")).items()
            }
        except ApprovalDenied as error:
            # The gateway is told too, so that its audit has the refusal.
            refusal = error
            answers = dict.fromkeys(result["inputRequests"], types.ElicitResult(action="decline"))
        result = call({"input_responses": answers, "request_state": result.get("requestState")})
        if refusal and is_first:
            raise refusal
        is_first = False
    return result


def _agreement(form: Json) -> types.ElicitResult:
    """Raises ApprovalDenied, unless a person says yes."""
    if not current_call().confirm(f"The gateway asks: {form.get('message')}"):
        raise ApprovalDenied("not approved, so nothing was changed")
    boxes = mapping(mapping(form.get("requestedSchema")).get("properties"))
    return types.ElicitResult(action="accept", content=dict.fromkeys(boxes, True))
