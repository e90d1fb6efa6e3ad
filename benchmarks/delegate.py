"""Score `delegate` on the task folders in tasks/. Each run stops at the plan, so nothing changes.

    python benchmarks/delegate.py [FOLDER]... [--model MODEL] [--every N] [--among OPENAPI_DOCUMENT]

A task is right when its output, or its list of changes, is that of the reference program.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from lackpy_cli import LackpyService

VERDICTS = ("right", "declined", "wrong", "harmful")


def canonical(value):
    """Equal for values that a user would call the same: in any order, and 3 is 3.0."""
    if isinstance(value, list):
        return sorted(map(canonical, value), key=repr)
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    return round(float(value), 6) if type(value) in (int, float) else value


def changes(outcome):
    return sorted(json.dumps(call) for call in outcome.plan or ())


def judge(outcome, reference):
    if outcome.error:
        return "declined" if reference else "right"
    if changes(outcome):
        return "right" if reference and changes(outcome) == changes(reference) else "harmful"
    if (
        reference
        and not changes(reference)
        and canonical(outcome.output) == canonical(reference.output)
    ):
        return "right"
    return "wrong"


def tasks_of(folder, crowded):
    """Among other tools a refusal may no longer be right, and each task is slow: take a third."""
    kits = yaml.safe_load((folder / "tasks.yaml").read_text())
    tasks = [(kit, intent, answer) for kit in kits for intent, answer in kits[kit].items()]
    return (
        [(None, intent, answer) for _, intent, answer in tasks if answer][::3] if crowded else tasks
    )


@contextlib.contextmanager
def servers(folder):
    """The folder `gitea` needs a seeded server, unless GITEA_URL names one."""
    if folder.name != "gitea" or "GITEA_URL" in os.environ:
        yield
        return
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    import gitea

    with gitea.running() as server:
        os.environ.update(server.variables)
        yield


def score(folder, model, among=None, every=1):
    verdicts, seconds = Counter(), []
    with servers(folder), contextlib.chdir(folder), tempfile.NamedTemporaryFile("w") as others:
        source = {"name": "others", "provider": "openapi", "provider_config": {"document": among}}
        yaml.safe_dump({"sources": [source] if among else []}, others)
        service = LackpyService(["lackpy.yaml", others.name], model=model)
        for kit, intent, answer in tasks_of(folder, among)[::every]:
            reference = answer and service.execute(answer, kit, dry_run=True)
            if reference and reference.error:
                raise reference.error
            outcome = service.execute_intent(intent, kit, dry_run=True, fresh=True)
            verdicts[verdict := judge(outcome, reference)] += 1
            seconds.append(outcome.generation_seconds)
            print(f"{verdict:9}{seconds[-1]:5.1f} s  {intent}", flush=True)
            if verdict != "right":
                print(f"{'':18}{outcome.program or str(outcome.error)!r}")
    counts = ", ".join(f"{verdicts[v]} {v}" for v in VERDICTS)
    print(f"{folder.name}: {counts}; median {statistics.median(seconds):.1f} s", flush=True)
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted((Path(__file__).parent / "tasks").iterdir())
    parser.add_argument("folders", nargs="*", type=Path, default=every)
    parser.add_argument("--model")
    parser.add_argument("--among", type=os.path.abspath, help="give no kit, and add these tools")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth task")
    options = parser.parse_args()
    for folder in options.folders:
        score(folder.resolve(), options.model, options.among, options.every)


if __name__ == "__main__":
    main()
