import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import eventually

from lackpy_cli import ToolError


def test_an_edit_touches_nothing_else(project):
    path = project.write("a.txt", b"\xef\xbb\xbfone\r\ntwo\r\ntwo\r\n")
    path.chmod(0o750)
    assert project.call("edit_file", path="a.txt", old_str="one\ntwo", new_str="\\1 $&") is True
    assert project.call("edit_file", path="a.txt", old_str="absent", new_str="x") is False
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (
        b"\xef\xbb\xbf\\1 $&\r\ntwo\r\n",
        0o750,
    )


def test_write_find_and_read(project):
    assert project.call("write_file", path="new/deep/é.md", content="hi") is True
    assert project.call("find_files", pattern="**/*.md") == ["new/deep/é.md"]
    assert project.call("read_file", path=str(project.folder / "new/deep/é.md")) == "hi"


@pytest.mark.parametrize("path", ["../outside", "ABSOLUTE", "link", "up/outside"])
def test_nothing_outside_is_reached(project, tmp_path, path):
    (outside := tmp_path / "outside").write_text("private")
    os.symlink(outside, "link")
    os.symlink(tmp_path, "up")
    path = path.replace("ABSOLUTE", str(outside))
    for name, args in (
        ("read_file", {}),
        ("write_file", {"content": ""}),
        ("edit_file", {"old_str": "p", "new_str": ""}),
    ):
        with pytest.raises(ToolError, match="outside"):
            project.call(name, path=path, **args)
    assert (
        project.call("find_files", pattern="*/*") == project.call("find_files", pattern="*") == []
    )
    assert outside.read_text() == "private"


def test_no_edit_is_lost_to_another_thread_or_process(project):
    lines = range(40)
    path = project.write("f.txt", "".join(f"line {n}: old\n" + "filler\n" * 500 for n in lines))
    program = "for n in range(20, 40): edit_file('f.txt', f'line {n}: old', f'line {n}: new')"
    other = project.start("run", project.write("p.py", program), "--yes", "--kit", "edit_file")
    edit = project.service().toolbox.require("edit_file")
    eventually(lambda: "new" in path.read_text())
    with ThreadPoolExecutor(8) as pool:
        for n in range(20):
            pool.submit(edit, path="f.txt", old_str=f"line {n}: old", new_str=f"line {n}: new")
    assert other.wait(60) == 0
    assert path.read_text().count("new") == len(lines)


def test_an_edit_says_when_it_leaves_other_occurrences(project):
    path = project.write("a.txt", "x\nold\nold\n")
    words = ["call", "edit_file", "--path", "a.txt", "--old-str", "old", "--new-str", "new"]
    assert "2 times, and only the first, on line 2" in project.run(*words).err
    assert path.read_text() == "x\nnew\nold\n" and project.run(*words).err == ""
