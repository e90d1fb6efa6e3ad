"""What a `url` says: which kind of database, and where it is."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from lackpy_cli.errors import ToolError

DIALECTS = {
    "sqlite": "sqlite",
    "postgresql": "postgres",
    "postgres": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "duckdb": "duckdb",
}
"""The SQL dialect of each URL scheme."""

SERVERS = ("postgres", "mysql")
_FORMS = (
    "write sqlite:///FILE, duckdb:///FILE, postgresql://USER@HOST/NAME, mysql://USER@HOST/NAME "
    "or mariadb://USER@HOST/NAME"
)
# Not urlsplit: people leave `#`, `/` and `?` unescaped in a password, and `#` in a file's name.
# A driver after the scheme (postgresql+psycopg2) is SQLAlchemy's spelling, and is ignored.
_URL = re.compile(
    r"""(?P<scheme>\w+)(?:\+\w+)?://
    (?:(?P<user>[^:/]*)(?::(?P<password>[^@]*))?@)?
    (?:\[(?P<ipv6>[^/?]+)\]|(?P<host>[^/:?]*))(?::(?P<port>[0-9]*))?
    (?:/(?P<database>[^?]*))?(?:\?(?P<options>.*))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Address:
    dialect: str
    folder: Path
    """What relative paths start from."""
    database: str = ""
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def is_server(self) -> bool:
        return self.dialect in SERVERS

    @property
    def path(self) -> Path | None:
        """The database's file. None for a server, and for a database in memory."""
        if self.is_server or self.database in ("", ":memory:"):
            return None
        return self.folder / Path(self.database).expanduser()


def parse_address(url: str, folder: Path) -> Address:
    parts = _URL.fullmatch(url.strip())
    if not parts:
        raise ToolError("`url` is not a database address", _FORMS)
    if parts["scheme"] not in DIALECTS:
        raise ToolError(f'"{parts["scheme"]}" databases are not supported', _FORMS)
    address = Address(
        dialect=DIALECTS[parts["scheme"]],
        folder=folder,
        database=unquote(parts["database"] or ""),
        host=unquote(parts["ipv6"] or parts["host"]),
        port=int(parts["port"]) if parts["port"] else None,
        user=unquote(parts["user"] or ""),
        password=unquote(parts["password"] or ""),
        options=tuple(parse_qsl(parts["options"] or "")),
    )
    if not address.is_server and address.host and not address.database:
        # Otherwise this would open an empty database in memory, and lose every write.
        hint = f"a file takes three slashes: {parts['scheme']}:///{address.host}"
        raise ToolError(f'`url` names a host, "{address.host}", and no file', hint)
    return address


def dialect_of(url: str) -> str | None:
    """The dialect, if the start of the URL gives it."""
    return DIALECTS.get(re.split("[+:]", url)[0])
