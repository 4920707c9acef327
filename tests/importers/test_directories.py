import subprocess
import sys

import pytest

import curiobench
from curiobench import CuriobenchError
from curiobench.analysis.caveats import describe_score_caveats
from curiobench.analysis.scores import compute_final_scores
from curiobench.analysis.selection import make_experiment_grids
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import read
from curiobench.store.write import RunRecord, write_run
from helpers.files import read_contents


@pytest.fixture
def add_rows(write, tmp_path):
    def import_text(rows):
        path = write("runs.csv", "task,method,seed,step,score\n" + rows.replace(" ", "\n"))
        return curiobench.import_results(path, out=tmp_path / "out")

    return import_text


def test_import_repeated_changes_nothing(add_rows):
    directory = add_rows("t,m,0,1,0.1 t,m,0,2,0.7 t,m,1,2,0.3").folder
    before = read_contents(directory)
    assert add_rows("t,m,1,2,0.3 t,m,0,2,0.7 t,m,0,1,0.1").added == 0
    assert read_contents(directory) == before


@pytest.mark.parametrize(
    "other", ["t,m,0,1,1 t,m,0,2,3", "t,m,0,2,2", "t,m,0,1,1 t,m,0,2,2 t,m,0,3,2"]
)
@pytest.mark.slow
def test_import_conflict_stores_no_run(other, add_rows):
    directory = add_rows("t,m,0,1,1 t,m,0,2,2").folder
    before = read_contents(directory)
    with pytest.raises(CuriobenchError, match="other results for m on t, seed 0"):
        add_rows(f"t,new,0,2,1 {other}")
    assert read_contents(directory) == before


def test_import_write_error_stores_no_run(add_rows, write, tmp_path):
    write("out/plans", "a file where a directory belongs")
    with pytest.raises(CuriobenchError, match="Cannot write"):
        add_rows("t,m,0,1,1")
    assert not list((tmp_path / "out").rglob("*.parquet"))


def test_import_rejects_cell_trained_by_curiobench(add_rows, tmp_path):
    protocol = RunProtocol({"agent.revision": 1})
    write_run(
        tmp_path / "out", RunRecord(task="t", method="m", seed=0, steps=1, protocol=protocol), {}
    )
    with pytest.raises(CuriobenchError, match="Settings mismatch"):
        add_rows("t,m,1,1,1")


@pytest.mark.slow
def test_import_adds_later_seeds_to_plan(add_rows):
    add_rows("t,m,0,90,1")
    results = read(
        [
            add_rows("t,m,0,90,1 t,m,1,100,3 t,m,1,90,2").folder,
            add_rows("t,m,2,100,4 t,m,2,90,5").folder,
        ]
    )
    assert results.plans["seed"].tolist() == [0, 1, 2]
    (grid,) = make_experiment_grids(results)
    assert compute_final_scores(grid).tolist() == [1, 2, 5]
    notes = " ".join(describe_score_caveats(grid))
    assert "as given" in notes and "unverified" in notes


def test_import_notes_unbalanced_runs(add_rows):
    copies = " ".join(f"a,m,{seed},{step},{step}" for seed in (0, 1) for step in (1, 2, 100))
    notes = str(add_rows(f"{copies} a,n,0,10,1 b,m,0,10,1"))
    for note in (
        "Missing cells",
        "n on b",
        "1 for n on a",
        "seed 0 (10 steps)",
        "copies: m on a, seed 1",
    ):
        assert note in notes


@pytest.mark.slow
def test_import_and_export_load_no_torch_or_simulator(write, tmp_path):
    path = write("runs.csv", "seed,return\n0,1\n1,2\n")
    script = f"""
import sys
from curiobench.cli import app
options = "--out out --task t --method m --column score=return".split()
app(["import", {str(path)!r}, *options], standalone_mode=False)
app(["export", "out"], standalone_mode=False)
assert not {{"torch", "gymnasium", "numba"}} & set(sys.modules)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "m on t: 2 seeds, final scores" in process.stdout
    assert "export/rliable/custom.npz" in process.stdout


def test_import_adds_only_new_runs_beside_stored_ones(add_rows):
    add_rows("t,m,1,10,2")
    imported = add_rows("t,m,0,10,1 t,m,1,10,2 t,m,2,10,3 t,m,2,20,4")
    assert imported.added == 2
    rows = curiobench.load(imported.folder)[["seed", "score"]].to_numpy().tolist()
    assert rows == [[0, 1], [1, 2], [2, 3], [2, 4]]
