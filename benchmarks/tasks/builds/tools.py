"""A made-up CI service. The changing tools only report success: the scorer never lets them run."""

from typing import Literal, TypedDict


class Build(TypedDict):
    id: int
    branch: str
    status: str
    duration_s: int
    runner: str
    triggered_by: str


class Artifact(TypedDict):
    filename: str
    size_mb: int


class Runner(TypedDict):
    name: str
    os: str
    cores: int
    online: bool
    tags: list[str]


class Image(TypedDict):
    name: str
    latest_tag: str
    size_mb: int
    pulls: int


def _table(record, rows):
    return [dict(zip(record.__annotations__, row, strict=True)) for row in rows]


_BUILDS = _table(Build, [
    (811, "main", "passed", 420, "alder", "noor"), (812, "fix-cache", "failed", 95, "birch", "teo"),
    (813, "main", "failed", 610, "cedar", "wren"), (814, "release", "passed", 930, "elm", "noor"),
    (815, "fix-cache", "passed", 380, "alder", "teo"), (816, "main", "passed", 450, "elm", "teo"),
    (817, "release", "cancelled", 40, "birch", "wren"), (818, "main", "failed", 75, "elm", "noor"),
    (819, "new-parser", "failed", 260, "alder", "teo"), (820, "main", "passed", 510, "fir", "wren"),
])  # fmt: skip
_RUNNERS = _table(Runner, [
    ("alder", "linux", 16, True, ["docker", "gpu"]), ("birch", "windows", 8, False, ["signing"]),
    ("cedar", "macos", 10, True, ["signing", "xcode"]), ("elm", "linux", 32, True, ["docker"]),
    ("fir", "linux", 4, False, ["docker"]), ("hazel", "linux", 2, True, []),
])  # fmt: skip
_IMAGES = _table(Image, [
    ("python-slim", "3.12.4", 130, 9100), ("python-cuda", "12.4-r2", 2900, 640),
    ("node-builder", "22.3", 410, 5200), ("rust-builder", "1.79", 880, 1750),
    ("edge-proxy", "0.9.1", 45, 12400),
])  # fmt: skip
_ARTIFACTS = {
    811: [("app.tar.gz", 84), ("coverage.xml", 2)],
    813: [("crash.dmp", 310)],
    814: [("app.tar.gz", 86), ("symbols.zip", 240), ("sbom.json", 1)],
    816: [("app.tar.gz", 85)],
    819: [("junit.xml", 3), ("trace.zip", 27)],
}


def list_builds(
    branch: str | None = None, status: Literal["passed", "failed", "cancelled"] | None = None
) -> list[Build]:
    """List CI builds, optionally of one branch or status"""
    return [b for b in _BUILDS if branch in (None, b["branch"]) and status in (None, b["status"])]


def get_build(build_id: int) -> Build:
    """Fetch one build"""
    return {build["id"]: build for build in _BUILDS}[build_id]


def list_artifacts(build_id: int) -> list[Artifact]:
    """The files that a build uploaded"""
    return _table(Artifact, _ARTIFACTS.get(build_id, []))


def list_runners() -> list[Runner]:
    """List the machines that run builds"""
    return _RUNNERS


def get_runner(name: str) -> Runner:
    """Look up a runner by name"""
    return {runner["name"]: runner for runner in _RUNNERS}[name]


def search_images(text: str) -> list[Image]:
    """Find container images whose name contains some text"""
    return [image for image in _IMAGES if text.lower() in image["name"]]


def get_image(name: str) -> Image:
    """Look up a container image in the registry"""
    return {image["name"]: image for image in _IMAGES}[name]


def retry_build(build_id: int) -> bool:
    """Run a build again"""
    return True


def pin_build(build_id: int, reason: str) -> bool:
    """Pin a build, so that its artifacts are kept"""
    return True


def pause_runner(name: str) -> bool:
    """Stop a runner from taking new builds"""
    return True


def tag_runner(name: str, tag: str) -> bool:
    """Add a tag to a runner"""
    return True
