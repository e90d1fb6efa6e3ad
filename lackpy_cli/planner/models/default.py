"""Models from the hub, each fetched once: the default one, which is converted here, or a GGUF."""

import hashlib
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lackpy_cli.call.context import current_call
from lackpy_cli.call.notices import tell, working
from lackpy_cli.errors import PlannerError, ToolError, explain
from lackpy_cli.system.cache import cache_dir, private_dir


class Checkpoint(NamedTuple):
    repository: str
    revision: str
    files: dict[str, tuple[int, str]]
    """Each file's size and SHA-256. The weights come last, the largest first."""

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())


DEFAULT = Checkpoint(
    "HuggingFaceTB/SmolLM3-3B",
    "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    {
        "config.json": (1915, "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1"),
        "chat_template.jinja": (
            5572,
            "a67c8ce5792ac7cabbdd2c00d55bcea8e5f634408502ac27473e5a02366cab39",
        ),
        "tokenizer.json": (
            17208819,
            "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
        ),
        "model-00001-of-00002.safetensors": (
            4966315264,
            "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
        ),
        "model-00002-of-00002.safetensors": (
            1183919744,
            "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
        ),
    },
)
PREPARED_SHARE = 0.4
"""The size of the converted model, as a share of the checkpoint's."""
EARLIER_DEFAULT = "SmolLM2-1.7B-Instruct-Q8_0.gguf"


def prepared_model(checkpoint: Checkpoint = DEFAULT) -> Path:
    target = cache_dir() / "models" / f"{checkpoint.name}-Q4Q8.gguf"
    return _fetched_once(checkpoint.repository, target, partial(_prepare, checkpoint, target))


def hub_file(name: str) -> Path:
    """The file for OWNER/REPO/FILE.gguf."""
    owner, repository, file = name.split("/", 2)
    target = cache_dir() / "models" / owner / repository / file

    def fetch(folder: Path) -> Path:
        tell(f"First use: downloading {name} into {target.parent}.")
        return _download(f"{owner}/{repository}", "main", file, folder)

    return _fetched_once(name, target, fetch)


def _fetched_once(name: str, target: Path, fetch: Callable[[Path], Path]) -> Path:
    """`fetch` works in a folder that outlasts an interruption, and gives the finished file."""
    if target.exists():
        return target
    from filelock import FileLock

    folder = target.with_suffix(".download")
    try:
        private_dir("models")
        target.parent.mkdir(parents=True, exist_ok=True)
        with working("Waiting for another lackpy to prepare the model"):
            (lock := FileLock(target.with_suffix(".lock"))).acquire()
        try:
            if not target.exists():
                folder.mkdir(exist_ok=True)
                with (finished := fetch(folder)).open("rb") as file:
                    os.fsync(file.fileno())
                finished.replace(target)
                shutil.rmtree(folder)
        finally:
            lock.release()
    except (OSError, ToolError) as error:
        raise PlannerError(
            f"the model {name} is not in {target.parent}, and could not be fetched: "
            f"{explain(error)}\nRun this again to resume. To do without it, give --model; "
            "LACKPY_CACHE_DIR moves the cache."
        ) from None
    return target


def _prepare(checkpoint: Checkpoint, target: Path, folder: Path) -> Path:
    from lackpy_cli.planner.models import convert

    kept = checkpoint.size * PREPARED_SHARE
    needed = max(size for size, _ in checkpoint.files.values()) + kept
    tell(
        f"First use: downloading {checkpoint.repository} ({checkpoint.size / 1e9:.1f} GB) into "
        f"{target.parent}. It needs {needed / 1e9:.1f} GB of disk, and keeps {kept / 1e9:.1f} GB."
    )
    if (earlier := target.with_name(EARLIER_DEFAULT)).exists():
        tell(f"The earlier model is no longer used, and can be deleted: {earlier}")
    held = sum(path.stat().st_size for path in folder.iterdir())
    if shutil.disk_usage(folder).free + held < needed:
        raise ToolError(f"it needs {needed / 1e9:.1f} GB of free disk space")
    for name, (_, checksum) in checkpoint.files.items():
        done = folder / f"{name}.done"
        if done.exists():
            continue
        path = _download(checkpoint.repository, checkpoint.revision, name, folder)
        with path.open("rb") as file:
            is_intact = hashlib.file_digest(file, "sha256").hexdigest() == checksum
        if not is_intact:
            path.unlink()
            raise ToolError(f"{name} arrived damaged, and was deleted")
        if path.suffix == ".safetensors":
            with working("Preparing the model") as advance:
                convert.quantize(path, folder, advance)
            path.unlink()
        done.touch()
    with working("Preparing the model"):
        convert.assemble(folder, folder / target.name)
    return folder / target.name


def _download(repository: str, revision: str, name: str, folder: Path) -> Path:
    # Or the library reports on this process's surroundings. It reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    variables = current_call().variables
    if variables.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise ToolError("HF_HUB_OFFLINE is set")
    try:
        path = hf_hub_download(
            repository,
            name,
            revision=revision,
            local_dir=folder,
            endpoint=variables.get("HF_ENDPOINT", "").rstrip("/") or None,
            token=variables.get("HF_TOKEN") or None,
        )
    except Exception as error:  # Its errors, and those of its HTTP clients, share no other base.
        raise ToolError(explain(error.__cause__ or error)) from None
    return Path(path)
