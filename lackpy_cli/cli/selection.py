"""`--select`: trim a result with a JMESPath expression."""

from typing import Any

from lackpy_cli.errors import ToolError, UsageError

_EXAMPLE = "write it like '[].{number: number, author: user.login}'"


class Selection:
    def __init__(self, expression: str) -> None:
        """Made before the call, so that a mistake in the expression changes nothing."""
        import jmespath
        from jmespath.exceptions import ArityError, UnknownFunctionError

        try:
            self._compiled = jmespath.compile(expression)
        except (ValueError, RecursionError) as error:
            reason = str(error).partition("\n")[0].rstrip(":")
            raise UsageError(f"--select is not JMESPath: {reason}", _EXAMPLE) from error
        try:
            self._compiled.search(None)  # Functions are looked up only as they run.
        except (ArityError, UnknownFunctionError) as error:
            raise UsageError(f"--select is not JMESPath: {error}") from error
        except (ValueError, TypeError):
            pass  # It needs the real result.

    def of(self, result: Any) -> Any:
        from jmespath.exceptions import JMESPathTypeError

        hint = "the call itself was made"
        try:
            selected = self._compiled.search(result)
        except JMESPathTypeError as error:  # Its own text quotes the whole value.
            wanted = " or ".join(error.expected_types)
            reason = f"{error.function_name}() takes {wanted}, not {error.actual_type}"
            raise ToolError(f"--select does not fit the result: {reason}", hint) from None
        except (ValueError, TypeError) as error:
            raise ToolError(f"--select does not fit the result: {error}", hint) from error
        if selected is None and isinstance(result, str | bytes):
            raise ToolError("--select found nothing: the result is text or bytes, not JSON", hint)
        return selected
