"""The errors of `sql()`. Whatever one quotes of the records stands last, after a fixed mark."""

from lackpy_cli.errors import UsageError

_DATA_MARK = "; in the data: "


class QueryError(UsageError):
    """`message` and `hint` quote the query alone. `data` may quote the records' values and keys."""

    def __init__(self, message: str, hint: str = "", data: str = "") -> None:
        if data:
            hint = f"{hint or 'look at the records'}{_DATA_MARK}{data}"
        super().__init__(f"sql(): {message}", hint)


def without_data(text: str) -> str:
    """An error's text without what it quotes of the records. A program passes on only the text."""
    return text.partition(_DATA_MARK)[0]
