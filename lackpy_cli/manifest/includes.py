"""`include`: other projects' manifests, by path, or by address or git commit with a pin."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lackpy_cli.call.secrets import excerpt
from lackpy_cli.errors import LackpyError, UsageError, explain
from lackpy_cli.manifest.finding import (
    MAIN_FILE,
    ManifestFile,
    paths_within,
    read_files,
)
from lackpy_cli.system import cache
from lackpy_cli.system.files import MAX_DOCUMENT_BYTES, write_file

SECTION = "includes"
FETCH_SECONDS = 120
MAX_DEPTH = 20


def with_includes(own: Sequence[ManifestFile], *, fetch: bool) -> list[ManifestFile]:
    """Return the project's files, then all that they include, each once.

    An entry that cannot be followed is noted in its file's `failed_includes`.
    """
    found = {os.path.realpath(file.path): file for file in own}
    followed: set[str] = set()

    def follow(file: ManifestFile, trail: list[str]) -> None:
        followed.add(trail[-1])
        for index, entry in enumerate(_entries(file)):
            try:
                for inner in _files_of(entry, file.path, fetch):
                    real = os.path.realpath(inner.path)
                    _refuse_cycle(trail, real)
                    inner.included = True
                    file.includes.setdefault(index, []).append(real)
                    if real not in followed:
                        follow(found.setdefault(real, inner), [*trail, real])
            except LackpyError as error:
                file.failed_includes[index] = error
            except (OSError, ValueError) as error:
                file.failed_includes[index] = UsageError(explain(error), "check the path")

    for real, file in list(found.items()):
        if real not in followed:
            follow(file, [real])
    return list(found.values())


def _download(url: str) -> bytes:
    """Fetch a manifest. No credential is sent."""
    from lackpy_cli import http

    reply = http.send(http.request("GET", http.parse_url(url), {}), MAX_DOCUMENT_BYTES)
    if reply.status >= 300:
        raise UsageError(f"{url} could not be fetched: HTTP {reply.status}", "check the address")
    return reply.body


def keep(data: bytes) -> Path:
    """Put a fetched manifest in the cache, in a folder that is named by its SHA-256."""
    path = cache.private_dir(SECTION) / hashlib.sha256(data).hexdigest() / MAIN_FILE
    write_file(path, data, 0o600)
    return path


def is_remote(manifest: Path) -> bool:
    """Whether this manifest was fetched for a pinned include."""
    return Path(os.path.abspath(manifest)).is_relative_to(cache.cache_dir() / SECTION)


def _entries(file: ManifestFile) -> list[Any]:
    """Return a file's `include` as written. Every command asks, so the YAML is parsed once."""
    if not file.is_large and (isinstance(file.data, OSError) or b"include" not in file.data):
        return []
    entry = cache.Entry("manifests", f"the includes of {file.path}", file.checksum())
    if (stored := entry.read()) is None:
        from lackpy_cli.manifest.parsed import parse_manifest

        manifest = parse_manifest(file)
        data = manifest.data if manifest and isinstance(manifest.data, dict) else {}
        entry.write(stored := json.dumps(data.get("include")).encode())
    written = json.loads(stored)
    return written if isinstance(written, list) else []


def _files_of(entry: Any, includer: Path, fetch: bool) -> list[ManifestFile]:
    match {"path": entry} if isinstance(entry, str) else entry:
        case {"url": _, "git": _}:
            raise UsageError("an include has both `url` and `git`", "keep one")
        case {"url": str(url)}:
            path = _fetched(url, _pin(entry, "sha256", "64", "`lackpy add NAME URL`"), fetch)
        case {"git": str(url)}:
            commit = _pin(entry, "commit", "40,64", "`git rev-parse HEAD`")
            checkout = _checked_out(url, commit, includer.parent, fetch)
            path = _inside(checkout, checkout / str(entry.get("path", "")))
        case {"path": str(text)} if re.match(r"\w+://", text):
            raise UsageError("an address needs its pin", "`lackpy add NAME URL` writes both")
        case {"path": str(text)}:
            path = Path(os.path.abspath(includer.parent / os.path.expanduser(text)))
            if is_remote(includer):
                remote = cache.cache_dir() / SECTION
                _inside(remote / includer.relative_to(remote).parts[0], path)
        case dict():
            raise UsageError("an include needs a `path`, a `url` or a `git`", "add one, as text")
        case _:
            return []  # The schema refuses it.
    files = read_files(paths_within(path)) if path.exists() else []
    if not files:
        named = entry if isinstance(entry, str) else entry.get("path", ".")
        raise UsageError(f'there is no manifest at "{named}"', "check the path")
    return files


def _pin(entry: dict[str, Any], key: str, lengths: str, origin: str) -> str:
    pin = str(entry.get(key, "")).lower()
    if not re.fullmatch(f"[0-9a-f]{{{lengths}}}", pin):
        hint = f"a pin is the whole hash, in quotes, as {origin} gives it"
        raise UsageError(f"a remote include needs its `{key}`, so that it cannot change", hint)
    return pin


def _inside(folder: Path, path: Path) -> Path:
    """Return the path, or refuse it if it leads out of `folder`, which is all that a pin covers."""
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError("this path leads out of what is pinned", "include it by its own pin")
    return Path(os.path.normpath(path))


def _refuse_cycle(trail: list[str], file: str) -> None:
    if file in trail:
        names = " -> ".join(map(os.path.relpath, [*trail[trail.index(file) :], file]))
        raise UsageError(f"the includes form a cycle: {names}", "remove one of them")
    if len(trail) > MAX_DEPTH:
        raise UsageError(f"includes are nested more than {MAX_DEPTH} deep", "flatten them")


def _fetched(url: str, sha256: str, fetch: bool) -> Path:
    path = cache.cache_dir() / SECTION / sha256 / MAIN_FILE
    with suppress(OSError):
        if hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
            return path
    if not fetch:
        raise UsageError(f"{url} has not been fetched yet")
    data = _download(url)
    if (actual := hashlib.sha256(data).hexdigest()) != sha256:
        message = f"the sha256 of {url} is {actual}, which does not match its pin"
        raise UsageError(message, "if the new content is what you want, pin that")
    return keep(data)


def _checked_out(url: str, commit: str, folder: Path, fetch: bool) -> Path:
    """Return a folder with the commit's files. `folder` is what a relative `url` starts from."""
    checkout = cache.cache_dir() / SECTION / commit
    if checkout.is_dir():
        return checkout
    if not fetch:
        raise UsageError(f"{url} has not been fetched yet")
    import tempfile

    with tempfile.TemporaryDirectory(dir=cache.private_dir(SECTION)) as scratch:
        tree = Path(scratch, "tree")
        # Not every server hands out a commit by its hash, so the whole history is fetched.
        options = ("--quiet", "--no-checkout", "--template=", "--filter=blob:none")
        _git(folder, "clone", *options, "--", url, str(tree))
        _git(tree, "checkout", "--quiet", "--detach", commit)
        if _git(tree, "rev-parse", "HEAD") != commit:  # A tag can be named like a hash.
            raise UsageError(f"{url} has no commit {commit}", "check the pin")
        shutil.rmtree(tree / ".git")
        if not checkout.is_dir():  # Another command may have been quicker.
            tree.rename(checkout)
    return checkout


def _git(folder: Path, *words: str) -> str:
    import subprocess

    # Under a git hook these name the user's own repository, which must not be touched.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    variables = {name: value for name, value in os.environ.items() if name not in own}
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env=variables | {"GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=FETCH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git {words[0]} failed: {explain(error)}", "try it by hand") from error
    if done.returncode:
        reason = excerpt(" ".join(done.stderr.split()), 300)
        raise UsageError(f"git {words[0]} failed: {reason}", "check the address and the commit")
    return done.stdout.strip()
