"""The default model: downloaded and converted once, so that any interruption can be resumed."""

import fcntl
import hashlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from lackpy_cli.core.call.environment import Advance
from lackpy_cli.core.call.notices import tell, working
from lackpy_cli.core.errors import PlannerError, ToolError, explain
from lackpy_cli.core.system.cache import cache_dir, private_dir


class Checkpoint(NamedTuple):
    repository: str
    revision: str
    files: dict[str, tuple[int, str]]
    """Each file's size and SHA-256."""

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())


DEFAULT = Checkpoint(
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "31b70e2e869a7173562077fd711b654946d38674",
    {
        "config.json": (908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
        "tokenizer_config.json": (
            3764,
            "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
        ),
        "tokenizer.json": (
            2104556,
            "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        ),
        "model.safetensors": (
            3422777952,
            "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
        ),
    },
)
PREPARED_SHARE = 17 / 32  # Q8_0 keeps 32 weights in 34 bytes, where the checkpoint takes 64.
ATTEMPTS = 3


def prepared_model(checkpoint: Checkpoint = DEFAULT) -> Path:
    target = cache_dir() / "models" / f"{checkpoint.name}-Q8_0.gguf"
    if target.exists():
        return target
    try:
        with (private_dir("models") / f"{checkpoint.name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                with working("Waiting for another lackpy to prepare the model"):
                    fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                _prepare(checkpoint, target)
    except (OSError, ToolError) as error:
        raise PlannerError(
            f"the model {checkpoint.repository} is not in {target.parent}, and could not be "
            f"fetched: {explain(error)}\nRun this again to resume. To do without it, give --model; "
            "LACKPY_CACHE_DIR moves the cache."
        ) from None
    return target


def _prepare(checkpoint: Checkpoint, target: Path) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise ToolError("HF_HUB_OFFLINE is set")
    folder = target.with_suffix(".download")
    folder.mkdir(mode=0o700, exist_ok=True)
    kept = checkpoint.size * PREPARED_SHARE
    needed = checkpoint.size + kept - sum(path.stat().st_size for path in folder.iterdir())
    if shutil.disk_usage(folder).free < needed:
        raise ToolError(f"it needs {needed / 1e9:.1f} GB of free disk space")
    tell(
        f"First use: downloading {checkpoint.repository} ({checkpoint.size / 1e9:.1f} GB) into "
        f"{target.parent}, where it will take {kept / 1e9:.1f} GB."
    )
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    with working(f"Downloading {checkpoint.name}") as advance:
        for name, (size, checksum) in checkpoint.files.items():
            url = f"{endpoint}/{checkpoint.repository}/resolve/{checkpoint.revision}/{name}"
            _fetch(url, folder / name, size, checksum, advance)

    from lackpy_cli.planner.models.convert import convert

    with working("Preparing the model") as advance:
        convert(folder, folder / target.name, advance)
    with (folder / target.name).open("rb") as file:
        os.fchmod(file.fileno(), 0o600)
        os.fsync(file.fileno())
    (folder / target.name).replace(target)
    shutil.rmtree(folder)


def _fetch(url: str, path: Path, size: int, checksum: str, advance: Advance) -> None:
    from lackpy_cli.core import http

    path.touch()
    for attempts_left in reversed(range(ATTEMPTS)):
        if (have := path.stat().st_size) >= size:
            break
        headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
        try:
            with http.stream(http.request("GET", http.parse_url(url), headers)) as reply:
                if not reply.is_success:
                    raise ToolError(f"{url} answered HTTP {reply.status_code}")
                with path.open("ab" if reply.status_code == 206 else "wb") as file:
                    for chunk in reply.iter_raw():
                        file.write(chunk)
                        advance(file.tell(), size)
                        if file.tell() > size:
                            break
        except http.Unreachable as error:
            if not (attempts_left and error.sent):
                raise
    with path.open("rb") as stored:
        if hashlib.file_digest(stored, "sha256").hexdigest() != checksum:
            path.unlink()
            raise ToolError(f"{path.name} arrived damaged, and was deleted")
