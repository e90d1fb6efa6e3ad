"""The CSV and Parquet files that a `duckdb:///` address names."""

from pathlib import Path

from lackpy_cli.errors import ToolError

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")


def data_files(path: Path) -> dict[str, Path]:
    """By table name: the file itself, or those of a folder. None if it is a database's file."""
    if path.is_dir():
        candidates = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    else:
        candidates = [path] if path.is_file() else []
    files: dict[str, Path] = {}
    for file in candidates:
        suffixes = [suffix for suffix in SUFFIXES if file.name.lower().endswith(suffix)]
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
