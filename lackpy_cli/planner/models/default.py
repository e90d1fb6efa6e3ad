"""Download models from Hugging Face, each once: the default, its encoder, or a user's GGUF file."""

import hashlib
import os
import re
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
    """A model's published files. They are known by their SHA-256, wherever they come from."""

    repository: str
    revision: str
    """Where to look first. A mirror may have only the main branch."""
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
ENCODER = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    {
        "tokenizer.json": (
            466247,
            "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        ),
        "model.safetensors": (
            90868376,
            "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        ),
    },
)
PREPARED_SHARE = 0.4
"""The size of the converted model, as a share of the checkpoint's."""

_SHARD = re.compile(r"(.+)-\d{5}-of-(\d{5})\.gguf")


def prepared_model(checkpoint: Checkpoint = DEFAULT) -> Path:
    """The checkpoint as a GGUF file. It is downloaded and quantized on first use."""
    target = cache_dir() / "models" / f"{checkpoint.name}-Q4Q8.gguf"
    if not target.exists():
        _fetched_once(checkpoint.repository, target, partial(_prepare, checkpoint, target))
        if checkpoint is DEFAULT:  # So that, from now on, any request can be planned offline.
            checkpoint_folder(ENCODER)
    return target


def checkpoint_folder(checkpoint: Checkpoint) -> Path:
    """A folder with the checkpoint's files as published. They are downloaded on first use."""
    target = cache_dir() / "models" / checkpoint.name

    def fetch(name: str, folder: Path) -> Path:
        if name == next(iter(checkpoint.files)):
            size = f"{checkpoint.size / 1e6:.0f} MB"
            tell(f"First use: downloading {checkpoint.repository} ({size}) into {target}.")
        path = _verified(checkpoint, name, folder)
        return path if path.is_relative_to(folder) else Path(shutil.copy(path, folder / name))

    for name in checkpoint.files:
        _fetched_once(checkpoint.repository, target / name, partial(fetch, name))
    return target


def hub_file(name: str) -> Path:
    """The file for OWNER/REPO/FILE.gguf. Of a model in shards, the first, beside the others."""
    owner, repo, file = name.split("/", 2)
    repository, shards = f"{owner}/{repo}", [file]
    if found := _SHARD.fullmatch(file):
        numbers = range(1, int(found[2]) + 1)
        shards = [f"{found[1]}-{number:05}-of-{found[2]}.gguf" for number in numbers] or shards
    target = cache_dir() / "models" / repository
    for folder in (target, *_snapshots(repository)):
        if all((folder / shard).is_file() for shard in shards):
            return folder / shards[0]
    tell(f"First use: downloading {name} into {target}.")
    for shard in shards:
        _fetched_once(name, target / shard, partial(_download, repository, "main", shard))
    return target / shards[0]


def _fetched_once(name: str, target: Path, fetch: Callable[[Path], Path]) -> Path:
    """Make `target` unless it exists. `fetch` works in a folder that outlasts an interruption."""
    if target.exists():
        return target
    from filelock import FileLock

    folder = target.with_suffix(".download")
    try:
        private_dir("models")
        target.parent.mkdir(parents=True, exist_ok=True)
        with working("Waiting for another lackpy to prepare the model"):
            held = FileLock(target.with_suffix(".lock")).acquire()
        with held:
            if not target.exists():
                folder.mkdir(exist_ok=True)
                with (finished := fetch(folder)).open("rb") as file:
                    os.fsync(file.fileno())
                finished.replace(target)
                shutil.rmtree(folder)
    except (OSError, ToolError) as error:
        raise PlannerError(
            f"the model {name} is not in {target.parent}, and could not be fetched: "
            f"{explain(error)}\nRun this again to resume. To do without it, give --model; "
            "LACKPY_CACHE_DIR moves the cache."
        ) from error
    return target


def _prepare(checkpoint: Checkpoint, target: Path, folder: Path) -> Path:
    """Quantize each shard and delete it before the next is downloaded, to need less disk."""
    from lackpy_cli.planner.models import convert

    kept = checkpoint.size * PREPARED_SHARE
    needed = max(size for size, _ in checkpoint.files.values()) + kept
    tell(
        f"First use: downloading {checkpoint.repository} ({checkpoint.size / 1e9:.1f} GB) into "
        f"{target.parent}. It needs {needed / 1e9:.1f} GB of disk, and keeps {kept / 1e9:.1f} GB."
    )
    held = sum(path.stat().st_size for path in folder.iterdir())
    if shutil.disk_usage(folder).free + held < needed:
        raise ToolError(f"it needs {needed / 1e9:.1f} GB of free disk space")
    for name in checkpoint.files:
        if (done := folder / f"{name}.done").exists():
            continue
        path = _verified(checkpoint, name, folder)
        if path.suffix == ".safetensors":
            with working("Preparing the model") as advance:
                convert.quantize(path, folder, advance)
            (folder / name).unlink(missing_ok=True)
        elif not path.is_relative_to(folder):
            shutil.copy(path, folder / name)
        done.touch()
    with working("Preparing the model"):
        convert.assemble(folder, folder / target.name)
    return folder / target.name


def _verified(checkpoint: Checkpoint, name: str, folder: Path) -> Path:
    """A file with the right SHA-256: one on this machine, or else downloaded to `folder`."""

    def is_right(path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == checkpoint.files[name][1]

    for place in (folder, *_snapshots(checkpoint.repository)):
        if (place / name).is_file() and is_right(place / name):
            return place / name
    failures = []
    for revision in dict.fromkeys((checkpoint.revision, "main")):
        (folder / name).unlink(missing_ok=True)
        try:
            if is_right(path := _download(checkpoint.repository, revision, name, folder)):
                return path
            path.unlink()
            failures.append(f"{name} at {revision} is damaged or another file, and was deleted")
        except ToolError as error:
            failures.append(str(error))
            if error.status is None:  # The hub did not answer, and will not for another revision.
                break
    raise ToolError("; ".join(dict.fromkeys(failures)))


def _snapshots(repository: str) -> list[Path]:
    """The repository's folders in Hugging Face's own cache, that of the main branch first."""
    variables = current_call().variables
    home = variables.get("HF_HOME") or f"{variables.get('XDG_CACHE_HOME', '~/.cache')}/huggingface"
    root = Path(variables.get("HF_HUB_CACHE") or f"{home}/hub").expanduser()
    folder = current_call().directory / root / f"models--{repository.replace('/', '--')}"
    reference = folder / "refs" / "main"
    main = reference.read_text().strip() if reference.is_file() else ""
    return sorted(folder.glob("snapshots/*"), key=lambda snapshot: snapshot.name != main)


def _download(repository: str, revision: str, name: str, folder: Path) -> Path:
    # Or the library reports on this process's surroundings. It reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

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
        cause = error if isinstance(error, HfHubHTTPError) else error.__cause__ or error
        status = cause.response.status_code if isinstance(cause, HfHubHTTPError) else None
        raise ToolError(explain(cause), status=status) from error
    return Path(path)
