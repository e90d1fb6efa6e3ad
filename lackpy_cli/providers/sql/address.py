"""What a `url` says: which kind of database, where it is, and in which files."""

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
DATA_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_FORMS = (
    "write sqlite:///FILE, duckdb:///FILE, postgresql://USER@HOST/NAME, mysql://USER@HOST/NAME "
    "or mariadb://USER@HOST/NAME"
)
# Not urlsplit: people leave `#`, `/`, `?` and `@` unescaped in a password, and `#` in a path.
# A driver after the scheme (postgresql+psycopg2) is SQLAlchemy's spelling, and is ignored.
_URL = re.compile(
    r"""(?P<scheme>\w+)(?:\+\w+)?://
    (?:(?P<user>[^:/]*)(?::(?P<password>[^@]*(?:@[^@/?]*)*))?@)?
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


def data_files(path: Path) -> dict[str, Path]:
    """The CSV and Parquet files at a path, by table name. Empty for a database's own file."""
    if path.is_dir():
        candidates = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    else:
        candidates = [path] if path.is_file() else []
    files: dict[str, Path] = {}
    for file in candidates:
        suffixes = [suffix for suffix in DATA_SUFFIXES if file.name.lower().endswith(suffix)]
        if not suffixes or not file.is_file():
            continue
        name = file.name[: -len(suffixes[0])]
        # Table names ignore case. The second of sales.csv and sales.parquet keeps its suffix.
        is_taken = name.lower() in map(str.lower, files)
        files[file.name if is_taken else name] = file
    if path.is_dir() and not files:
        raise ToolError(f"the folder {path} has no CSV or Parquet file", "check `url`")
    return files


def version_of(file: Path) -> str:
    """A text that changes whenever the file does."""
    try:
        status = file.stat()
    except OSError:
        return f"{file} is absent"
    return f"{file} {status.st_size} {status.st_ctime_ns}"
