"""PostgreSQL's types: how each is read, typed in a listing, and sent as a parameter."""

import selectors
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader
from psycopg.postgres import types

from lackpy_cli.providers.sql import values
from lackpy_cli.providers.sql.statement import Parameter, Spelling, Statement
from lackpy_cli.providers.sql.tables import Comparison
from lackpy_cli.text.values import dumps, to_text

# psycopg reads these without loss.
_TYPES_LEFT_TO_DRIVER = {
    "bool": "bool",
    "int2": "int",
    "int4": "int",
    "int8": "int",
    "oid": "int",
    "bytea": "str",
    "text": "str",
    "varchar": "str",
    "record": "list",
}
# Any type that is in neither table is the text that psql shows.
_READERS: dict[str, Callable[[str], Any]] = {
    "numeric": values.exact_number,
    "float4": values.floating_point,
    "float8": values.floating_point,
    "json": values.json_value,
    "jsonb": values.json_value,
    "time": values.iso_moment,
    "timetz": values.iso_moment,
    "timestamp": values.iso_moment,
    "timestamptz": values.iso_moment,
}
# These have no `=`, or one that compares areas or counts points.
_WITHOUT_EQUALITY = ("xml", "jsonpath", "point", "polygon", "path", "box", "circle", "refcursor")
_JSON = (types["json"].oid, types["jsonb"].oid)
_JSON_ARRAYS = (types["json"].array_oid, types["jsonb"].array_oid)
_INDETERMINATE_TYPE = b"42P18"
_AMBIGUOUS_FUNCTION = b"42725"
_ANY_TYPE = -1
_UNKNOWN_TYPE = 0


def _loader(read: Callable[[str], Any]) -> type[Loader]:
    class FromText(Loader):
        def load(self, data: Buffer) -> Any:
            return read(bytes(data).decode())

    return FromText


_LOADERS = {
    info.oid: _loader(_READERS.get(info.name, str))
    for info in types
    if info.name not in _TYPES_LEFT_TO_DRIVER
}


def register_loaders(adapters: AdaptersMap) -> None:
    """An array's elements are read by their own loader, so arrays need none."""
    for oid, loader in _LOADERS.items():
        adapters.register_loader(oid, loader)


def describe(oid: int, modifier: int) -> tuple[str, Comparison]:
    """The type expression of a column's values, and how to compare them."""
    info = types.get(oid)
    if info is None:  # An enum, a composite, or an extension's type.
        return "str", Comparison.TEXT
    comparison = Comparison.PLAIN
    kind = _TYPES_LEFT_TO_DRIVER.get(info.name, "str")
    if info.name == "numeric":
        kind = values.decimal_type(info.get_precision(modifier), info.get_scale(modifier))
    elif info.name in ("float4", "float8"):
        kind = "float"
    elif info.name in ("json", "jsonb"):
        kind, comparison = "Any", Comparison.JSON
    elif info.name == "bytea":
        comparison = Comparison.BINARY
    elif info.name in _WITHOUT_EQUALITY or info.name.startswith("reg"):  # Those compare as OIDs.
        comparison = Comparison.TEXT
    if oid == info.array_oid:
        # An array may hold NULLs and more arrays, but a caller is better served by the usual case.
        return f"list[{kind}]", comparison if info.name == "bytea" else Comparison.PLAIN
    return kind, comparison


def as_text(value: Any) -> Any:
    """Text, or an array of it, which the server reads as whichever type it needs."""
    if isinstance(value, list):
        return list(map(as_text, value))
    return None if value is None else to_text(value)


def fit_parameters(
    statement: Statement, spelling: Spelling, database: psycopg.Connection[Any]
) -> Statement:
    """Send each value as the type that its place needs, as if it were written there in psql.

    The value alone does not say: a list may be an array or JSON, and 0.1 a float or a numeric.
    """
    places = [index for index, part in enumerate(statement) if isinstance(part, Parameter)]
    if not places:
        return statement
    wanted = _inferred_types(statement, places, spelling, database)
    fitted: Statement = []
    for index, part in enumerate(statement):
        if isinstance(part, Parameter):
            fitted += _fitted(part.value, wanted.get(index, _UNKNOWN_TYPE))
        else:
            fitted.append(part)
    return fitted


def _fitted(value: Any, oid: int) -> Statement:
    if oid == _ANY_TYPE and (value is None or isinstance(value, str | dict)):
        return ["CAST(", Parameter(value), " AS text)"]
    if oid in _JSON and value is not None and not isinstance(value, str):
        return [Parameter(dumps(value))]
    if oid in _JSON_ARRAYS and isinstance(value, list):
        return [Parameter([item if item is None else to_text(item) for item in value])]
    if oid == types["numeric"].oid and isinstance(value, float):
        return [Parameter(Decimal(repr(value)))]  # A cast from float would keep only 15 digits.
    if isinstance(value, list) and (info := types.get(oid)) and oid == info.array_oid:
        kinds = {type(item) for item in value if item is not None}
        if len(kinds) > 1:
            return [Parameter(as_text(value))]  # psycopg refuses a list such as [1, 2.5].
    return [Parameter(value)]


def _inferred_types(
    statement: Statement, places: list[int], spelling: Spelling, database: psycopg.Connection[Any]
) -> dict[int, int]:
    """Ask the server, which parses the statement for that and runs nothing.

    This is within the call's transaction: only there does a pooler keep us on one connection.
    """

    def ask(asked: list[int]) -> list[int] | bytes | None:
        """The types of these parameters, with NULL for the rest; or the error's code."""
        probe: Statement = []
        for index, part in enumerate(statement):
            if isinstance(part, str) or index in asked:
                probe.append(part)
            else:
                probe.append("NULL" if isinstance(part, Parameter) else "IN (NULL)")
        server.send_prepare(b"", spelling.write(probe)[0].encode())
        parsed = _result(server)
        if parsed.status != psycopg.pq.ExecStatus.COMMAND_OK:
            database.execute("ROLLBACK TO SAVEPOINT before_types")
            return parsed.error_field(psycopg.pq.DiagnosticField.SQLSTATE)
        server.send_describe_prepared(b"")
        described = _result(server)
        return [described.param_type(number) for number in range(described.nparams)]

    server = database.pgconn
    database.execute("SAVEPOINT before_types")
    answer = ask(places)
    if isinstance(answer, list):
        return dict(zip(places, answer, strict=False))
    wanted = {}
    # The error does not say which parameter has no type, as in concat('%', :x): ask for each.
    if answer in (_INDETERMINATE_TYPE, _AMBIGUOUS_FUNCTION):
        for place in places:
            alone = ask([place])
            if isinstance(alone, list) and alone:
                wanted[place] = alone[0]
            elif alone == _INDETERMINATE_TYPE:
                wanted[place] = _ANY_TYPE
    return wanted


def _result(server: psycopg.pq.abc.PGconn) -> psycopg.pq.abc.PGresult:
    """Wait for the answer to what was sent. The blocking calls would stop every other thread."""
    results: list[psycopg.pq.abc.PGresult] = []
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        while True:
            while (is_sending := server.flush()) or server.is_busy():
                selector.select(0.01 if is_sending else None)
                server.consume_input()
            if (result := server.get_result()) is None:
                return results[0]
            results.append(result)
