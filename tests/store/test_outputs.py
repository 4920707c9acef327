"""Commands replace their own earlier output, and never a user's file."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from curiobench import CuriobenchError
from curiobench.store import outputs
from curiobench.store.outputs import MANIFEST_NAME, check_outputs, write_outputs
from helpers.files import read_contents

RELEASED_PAGE = (
    '<head><title>curiobench report</title></head><a href="#quick">quick</a>'
    '<a href="quick-curves.pdf">PDF</a> <a href="tables/quick.csv">CSV</a>'
)


def test_write_outputs_replaces_its_own_files(tmp_path):
    write_outputs(tmp_path, {"index.html": "old", "tables/a.csv": b"old"})
    paths = write_outputs(tmp_path, {"tables/a.csv": "new"})
    write_outputs(tmp_path, {"index.html": "new"})
    assert paths == [tmp_path / "tables/a.csv"]
    assert paths[0].read_text() == (tmp_path / "index.html").read_text() == "new"
    assert {path.name for path in tmp_path.iterdir()} == {MANIFEST_NAME, "index.html", "tables"}


@pytest.mark.parametrize("name", ["scores.csv", "index.html", "tables", "tables/a.csv/notes"])
def test_write_outputs_rejects_user_file_and_changes_nothing(tmp_path, write, name):
    write(name, "mine")
    before = read_contents(tmp_path)
    files = dict.fromkeys(["first.csv", "scores.csv", "index.html", "tables/a.csv"], "output")
    for function in (check_outputs, write_outputs):
        with pytest.raises(CuriobenchError, match=name.removesuffix("/notes")):
            function(tmp_path, files)
    assert read_contents(tmp_path) == before


def test_write_outputs_keeps_edited_output_and_symlink(tmp_path, write):
    write_outputs(tmp_path, {"index.html": RELEASED_PAGE, "a.tex": "old", "b.tex": "old"})
    write("index.html", f"{RELEASED_PAGE} with my notes")
    (tmp_path / "a.tex").unlink()
    (tmp_path / "a.tex").symlink_to("b.tex")
    for name in ("index.html", "a.tex"):
        with pytest.raises(CuriobenchError, match=name):
            write_outputs(tmp_path, {name: "new"})


def test_write_outputs_accepts_line_endings_converted_by_git(tmp_path, write):
    write_outputs(tmp_path, {"a.csv": "x\n1\n"})
    write("a.csv", "x\r\n1\r\n")
    write_outputs(tmp_path, {"a.csv": "x\n2\n"})
    assert (tmp_path / "a.csv").read_text() == "x\n2\n"


def test_write_outputs_recovers_from_crash_between_files(tmp_path, monkeypatch):
    write_outputs(tmp_path, {"a": "1", "b": "1"})
    open_atomic = outputs.open_atomic
    with monkeypatch.context() as patch:
        patch.setattr(
            outputs, "open_atomic", lambda path: 1 / 0 if path.name == "b" else open_atomic(path)
        )
        with pytest.raises(ZeroDivisionError):
            write_outputs(tmp_path, {"a": "2", "b": "2"})
    assert [(tmp_path / name).read_text() for name in "ab"] == ["2", "1"]
    write_outputs(tmp_path, {"a": "3", "b": "3"})
    assert [(tmp_path / name).read_text() for name in "ab"] == ["3", "3"]


def test_write_outputs_recognises_files_of_release_without_manifest(tmp_path, write):
    released = {
        "index.html": RELEASED_PAGE,
        "quick-curves.pdf": "old",
        "tables/quick.csv": "old",
        "curves.csv": "task,method,seed,step,score,episodes,score_sum,run_steps\nt,m,0,1,1,1,1,1\n",
        "rliable/a.json": json.dumps({"tasks": [], "seeds": {}, "normalised": True, "notes": []}),
        "rliable/a.npz": "old",
    }
    for name, content in {**released, "tables/mine.csv": "mine"}.items():
        write(name, content)
    for name in released:  # one at a time: the old page's links must be remembered
        write_outputs(tmp_path, {name: "new"})
    assert {(tmp_path / name).read_text() for name in released} == {"new"}
    with pytest.raises(CuriobenchError, match=r"mine\.csv"):
        write_outputs(tmp_path, {"tables/mine.csv": "new"})


def test_write_outputs_keeps_entries_of_concurrent_commands(tmp_path):
    names = [f"{index}.gif" for index in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: write_outputs(tmp_path, {name: "old"}), names))
    assert sorted(json.loads((tmp_path / MANIFEST_NAME).read_text())) == names
