import csv
import json

import numpy as np
import pandas as pd
import pytest
from rliable import metrics

import curiobench
from curiobench.store.read import read
from curiobench.store.write import RunRecord, write_plan, write_run

METHODS = ["=SUM(A1)", "file", 'ppo[a=1,b="x/é"]']


def store_run(directory, task, method, seed, **curves):
    write_run(
        directory, RunRecord(task=task, method=method, seed=seed, steps=40_960), {"curves": curves}
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    directory, out = tmp_path_factory.mktemp("results"), tmp_path_factory.mktemp("export")
    rng = np.random.default_rng(0)
    for task in ("doorkey-dense", "montezuma"):
        for method in METHODS:
            for seed in (0, 1, 2):
                sums = [-rng.random(), 7 * (seed + 10 * (task == "montezuma"))]
                store_run(
                    directory,
                    task,
                    method,
                    seed,
                    step=[2048, 38_912],
                    episodes=[3, 7],
                    score_sum=sums,
                )
    curiobench.export(directory, out=out)
    return directory, out


@pytest.mark.slow
def test_export_round_trips_curves_and_run_lengths(exported, tmp_path):
    directory, out = exported
    curiobench.import_results(out / "curves.csv", out=tmp_path)
    pd.testing.assert_frame_equal(
        curiobench.load(tmp_path), curiobench.load(directory), check_exact=True
    )
    assert set(read([tmp_path]).runs["steps"]) == {40_960}


def test_export_matrices_are_runs_by_tasks_without_pickle(exported):
    scores = dict(np.load(exported[1] / "rliable/custom.npz", allow_pickle=False))
    axes = json.loads((exported[1] / "rliable/custom.json").read_text())
    assert sorted(scores) == METHODS
    assert axes["tasks"] == ["doorkey-dense", "montezuma"]
    expected = np.array([[seed, (seed + 10) / 4753] for seed in range(3)])
    np.testing.assert_allclose(scores["file"], expected)
    assert metrics.aggregate_mean(scores["file"]) == pytest.approx(expected.mean())


def test_export_escapes_names_but_not_negative_scores(exported):
    for name in ("curves.csv", "scores.csv"):
        with (exported[1] / name).open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        assert {row["method"] for row in rows} == {"'=SUM(A1)", *METHODS[1:]}
        assert min(float(row["score"]) for row in rows) <= 0


def test_export_omits_and_names_matrix_with_uneven_seeds(write, tmp_path, caplog):
    rows = "task,method,seed,score\na,m,0,1\na,m,1,2\nb,m,0,3\na,n,0,4\nb,n,5,5\n"
    curiobench.import_results(write("runs.csv", rows), out=tmp_path / "results")
    curiobench.export(tmp_path / "results", out=tmp_path)
    scores = dict(np.load(tmp_path / "rliable/custom.npz"))
    assert {method: matrix.tolist() for method, matrix in scores.items()} == {"n": [[4, 5]]}
    assert "every task: m" in caplog.text
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 5


def test_export_rejects_missing_run_unless_partial(tmp_path):
    store_run(tmp_path, "t", "m", 0, step=[40_960], episodes=[1], score_sum=[1.0])
    write_plan(tmp_path, "custom", [("t", "m", seed, 40_960) for seed in (0, 1)])
    with pytest.raises(curiobench.CuriobenchError, match="m on t, seed 1"):
        curiobench.export(tmp_path, out=tmp_path / "export")
    assert not (tmp_path / "export").exists()
    curiobench.export(tmp_path, out=tmp_path / "export", partial=True)
    assert pd.read_csv(tmp_path / "export/scores.csv")["seed"].tolist() == [0]


@pytest.mark.parametrize("name", ["scores.csv", "curves.csv", "rliable/custom.json"])
@pytest.mark.slow
def test_export_never_overwrites_user_file(exported, write, tmp_path, name):
    path = write(name, "task,method,seed,score\n")
    with pytest.raises(curiobench.CuriobenchError, match=f"Cannot overwrite.*{name}"):
        curiobench.export(exported[0], out=tmp_path)
    assert path.read_text() == "task,method,seed,score\n"


def test_export_replaces_its_own_files(exported):
    directory, out = exported
    assert out / "scores.csv" in curiobench.export(directory, out=out)
