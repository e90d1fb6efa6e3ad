"""Files that earlier releases wrote must open in every later one, with the same output.

Each folder of tests/released is a project as that release left it: its `init` and `import openapi`
wrote two of the manifests, and it wrote the saved program, the recording and the lock file.
`transcript.json` holds what it printed. Never write these files again; add a folder for a release.
"""

import json
import shutil

import pytest
from support import ROOT

RUNS = [
    pytest.param(path.parent, run, id=f"{path.parent.name} {' '.join(run['args'][:3])}")
    for path in sorted(ROOT.glob("tests/released/*/transcript.json"))
    for run in json.loads(path.read_bytes())
]


def test_the_first_release_is_kept():
    assert any(run.id.startswith("0.1.0 ") for run in RUNS)


@pytest.mark.parametrize(("folder", "run"), RUNS)
def test_a_released_project_gives_the_same_output(project, folder, run):
    shutil.copytree(folder, project.folder, dirs_exist_ok=True)
    done = project.run(*run["args"])
    assert done.out == run["stdout"]
    if "stderr" in run:
        assert done.err == run["stderr"]
    assert (project.folder / "lackpy.lock").read_bytes() == (folder / "lackpy.lock").read_bytes()
