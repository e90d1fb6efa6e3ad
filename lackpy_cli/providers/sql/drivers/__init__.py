"""One module for each kind of database. Each imports its driver, so none is imported unasked."""

from importlib import import_module

from lackpy_cli.errors import ToolError
from lackpy_cli.providers.sql.drivers.base import Connection

_CLASSES = {
    "sqlite": "SqliteConnection",
    "postgres": "PostgresConnection",
    "mysql": "MysqlConnection",
    "duckdb": "DuckdbConnection",
}
_DRIVERS = {
    "postgres": ("PostgreSQL", '"psycopg[binary]"'),
    "mysql": ("MySQL or MariaDB", '"PyMySQL[rsa]"'),
    "duckdb": ("DuckDB", "duckdb"),
}


def connection_class(dialect: str) -> type[Connection]:
    try:
        module = import_module(f"{__name__}.{dialect}")
    except ImportError as error:
        if dialect not in _DRIVERS:
            raise
        database, package = _DRIVERS[dialect]
        hint = f"pip install {package}, or install lackpy with its `{dialect}` extra"
        raise ToolError(f"{database} needs its driver", hint) from error
    found: type[Connection] = getattr(module, _CLASSES[dialect])
    return found
