"""Reading directories that hold duplicates, abandoned plans, unrelated or corrupt files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import curiobench
from curiobench import CuriobenchError
from curiobench.store import files
from curiobench.store.index import Index
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import is_on_gpu, read
from curiobench.store.repair import repair_directory
from curiobench.store.run_files import RunFiles
from curiobench.store.write import RunRecord, write_plan, write_run, write_runs
from helpers.files import read_contents

OLD, NEW = "ppo+Mine@aaaaaa", "ppo+Mine@bbbbbb"


def add_run(directory, curve=((10, 1, 0.5),), steps=10, method="ppo", seed=0, **fields):
    """`curve` holds (step, episodes, score_sum) rows."""
    rows = pd.DataFrame(curve, columns=["step", "episodes", "score_sum"])
    record = RunRecord(task="t", method=method, seed=seed, steps=steps, **fields)
    write_run(directory, record, {"curves": rows})
    return directory


def add_plan(directory, methods, seeds=(0,)):
    write_plan(directory, "custom", [("t", m, seed, 10) for m in methods for seed in seeds])


def list_planned(directory):
    return sorted(read([directory]).plans[["method", "seed"]].itertuples(index=False, name=None))


LONG_CURVE = [(10, 2, 1.0), (20, 3, 2.0), (30, 1, 1.0)]


@pytest.mark.parametrize(
    ("curve", "steps"),
    [(LONG_CURVE, 30), (LONG_CURVE[:2], 20), ([(10, 2, 1.0), (15, 1, 0.5)], 15), ([], 5)],
)
@pytest.mark.slow
def test_read_uses_longest_of_copy_and_prefix(tmp_path, curve, steps):
    short = add_run(tmp_path / "a", curve, steps, verified=False)
    long = add_run(tmp_path / "b", LONG_CURVE, 30, verified=False)
    for directories in ([short, long], [long, short]):
        results = read(directories)
        assert results.curves["score_sum"].tolist() == [1.0, 2.0, 1.0]
        assert not results.notes


@pytest.mark.parametrize(
    ("curve", "steps", "fields"),
    [
        ([*LONG_CURVE[:2], (30, 1, 9.0)], 30, {}),
        ([(10, 2, 9.0), (15, 1, 0.5)], 15, {}),
        ([(10, 2, 1.0), (20, 3, 9.0)], 20, {}),
        ([(10, 2, 1.0), (15, 4, 2.0)], 15, {}),
        ([(5, 1, 9.0)], 5, {"verified": False}),  # no bin shows that it is a prefix
        ([(0, 1, 9.0)], 0, {"verified": False}),
        ([(10, 2, 9.0)], 10, {"verified": False, "hardware": "other"}),
        ([(10, 2, 9.0)], 10, {"commit": "+uncommitted"}),
    ],
)
@pytest.mark.slow
def test_read_rejects_different_runs_with_one_identity(tmp_path, curve, steps, fields):
    first = add_run(tmp_path / "a", curve, steps, **fields)
    second = add_run(tmp_path / "b", LONG_CURVE, 30)
    for directories in ([first, second], [second, first]):
        with pytest.raises(CuriobenchError, match="Two different runs have task=t, method=ppo"):
            read(directories)


@pytest.mark.parametrize("hardware", [("A AVX2", "B AVX2"), ("A AVX2, GPU", "A AVX2, GPU")])
def test_read_chooses_replicate_independently_of_order_and_notes_it(tmp_path, hardware):
    first = add_run(tmp_path / "a", [(10, 1, 0.1)], hardware=hardware[0], wall_seconds=1.0)
    second = add_run(tmp_path / "b", [(10, 1, 0.9)], hardware=hardware[1], wall_seconds=2.0)
    for directories in ([first, second], [second, first]):
        results = read(directories)
        assert results.curves["score"].tolist() == [0.1]
        assert "ppo on t, seed 0" in results.notes[0]


def test_read_counts_run_once_when_two_shared_files_hold_it(tmp_path):
    for stem, seeds in (("a", [0, 1]), ("b", [1, 2])):
        records = [RunRecord(task="t", method="m", seed=seed, steps=10) for seed in seeds]
        curves = {"run": [0, 1], "step": [10, 10], "episodes": [2, 2], "score_sum": seeds}
        write_runs(tmp_path, stem, records, {"curves": curves})
    assert curiobench.load(tmp_path)["score"].tolist() == [0.0, 0.5, 1.0]


@pytest.mark.parametrize("finished_seeds", [[], [0]])
def test_plans_omit_unfinished_version_that_a_later_one_replaced(tmp_path, finished_seeds):
    add_plan(tmp_path, [f"{OLD}[window=2]"], [0, 1])
    for seed in finished_seeds:
        add_run(tmp_path, method=f"{OLD}[window=2]", seed=seed)
    add_plan(tmp_path, [NEW], [0, 1])
    add_run(tmp_path, method=NEW)
    assert list_planned(tmp_path) == [(NEW, 0), (NEW, 1)]  # seed 1 is still expected
    assert f"{OLD}[window=2] (a later version replaced it)" in read([tmp_path]).notes[0]


def test_plans_keep_the_last_plan_that_an_old_version_finished(tmp_path):
    add_plan(tmp_path, [OLD])
    add_run(tmp_path, method=OLD)
    add_plan(tmp_path, [OLD], [0, 1])
    add_plan(tmp_path, [NEW])
    assert list_planned(tmp_path) == [(OLD, 0), (NEW, 0)]
    assert not read([tmp_path]).abandoned_methods


def test_plans_keep_missing_runs_of_current_methods(tmp_path):
    add_plan(tmp_path, ["a2c", "ppo+Other@cccccc"], [0, 1])
    add_run(tmp_path, method="ppo+Other@cccccc")
    add_plan(tmp_path, [OLD, NEW], [0, 1])  # two files with one class name
    for method in ("a2c", "ppo+Other@cccccc"):
        RunFiles(tmp_path, "t", method, 1).record_failure("NaN")
    assert len(list_planned(tmp_path)) == 8


@pytest.mark.parametrize("has_failed", [True, False])
@pytest.mark.slow
def test_export_ignores_plugin_that_finished_no_run(tmp_path, has_failed):
    add_plan(tmp_path, ["ppo", OLD])
    add_run(tmp_path)
    if has_failed:
        RunFiles(tmp_path, "t", OLD, 0).record_failure("NameError")
    else:
        add_plan(tmp_path, ["ppo"])
    curiobench.export(tmp_path, tmp_path / "export")
    assert pd.read_csv(tmp_path / "export/scores.csv")["method"].tolist() == ["ppo"]
    assert list(read([tmp_path]).abandoned_methods) == [OLD]


def test_read_and_repair_ignore_unrelated_files(tmp_path, write):
    add_plan(tmp_path, ["ppo"])
    add_run(tmp_path)
    for table in ("plans", "runs", "curves"):
        for stem, columns in (("trips", {"steps": ["x"]}), ("0" * 32, {"task": ["t"], "seed": 4})):
            write(f"{table}/{stem}.parquet", pd.DataFrame(columns).to_parquet())
        write(f"{table}/notes.parquet", "not parquet")
        write(f"{table}/dataset.parquet/part-0.parquet", "")
        write(f"{table}/.download.partial", "mine")
    write("plans/truncated.parquet", b"PAR1 and no more")
    write("checkpoints/.model.pt.partial", "mine")
    before = read_contents(tmp_path)
    repair_directory(Index(tmp_path))
    assert read_contents(tmp_path) == before
    assert list_planned(tmp_path) == [("ppo", 0)]
    assert len(curiobench.load(tmp_path)) == len(curiobench.status(tmp_path).done) == 1


def test_read_reports_truncated_shared_file(tmp_path):
    write_runs(tmp_path, "t_m", [RunRecord(task="t", method="m", seed=0, steps=1)], {})
    path = tmp_path / "runs/t_m.parquet"
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(CuriobenchError, match=r"t_m\.parquet: it is truncated"):
        read([tmp_path])


def test_repair_keeps_complete_run_beside_incomplete_shared_copy(tmp_path):
    add_run(tmp_path)
    shutil.copy(next(tmp_path.glob("runs/*")), tmp_path / "runs/all.parquet")
    before = read_contents(tmp_path)
    repair_directory(Index(tmp_path))
    assert read_contents(tmp_path) == before


def test_repair_keeps_plan_after_io_error(tmp_path, monkeypatch):
    def raise_stale_handle(*_):
        raise OSError(116, "Stale file handle")

    add_plan(tmp_path, ["ppo"])
    index = Index(tmp_path)
    monkeypatch.setattr(files.ds, "dataset", raise_stale_handle)
    for read_bytes in (Path.read_bytes, raise_stale_handle):  # a transient and a lasting error
        monkeypatch.setattr(Path, "read_bytes", read_bytes)
        with pytest.raises(CuriobenchError, match=r"Cannot read .*Stale file handle"):
            repair_directory(index)
    assert len(list(tmp_path.glob("plans/*"))) == 1


def test_is_on_gpu_ignores_commas_in_cpu_name():
    hardware = {
        "AMD A10-7850K Radeon R7, 12 Compute Cores 4C+8G 21/48 DEFAULT": False,
        "POWER9, altivec supported VSX": False,
        "Xeon 6/143 AVX512, NVIDIA H100": True,
        "EPYC 25/1 AVX2; Xeon 6/143 AVX512, NVIDIA H100": True,
    }
    assert is_on_gpu(pd.DataFrame({"hardware": list(hardware)})).tolist() == [*hardware.values()]


def test_protocol_ignores_new_setting_at_its_default():
    old = RunProtocol({"agent.clip": 0.2}, frozenset({"agent.clip"}))
    new = {"agent.clip": 0.2, "agent.decay": 0}
    assert old.describe_difference(RunProtocol(new, frozenset(new))) is None
    assert "agent.decay" in old.describe_difference(RunProtocol(new))
    assert "agent.clip" in old.describe_difference(RunProtocol({"agent.clip": 0.1}, old.defaults))


def test_read_rejects_later_format(tmp_path):
    path = next(add_run(tmp_path).glob("runs/*"))
    pd.read_parquet(path).assign(format_version=2).to_parquet(path)
    with pytest.raises(CuriobenchError, match="Upgrade"):
        curiobench.load(tmp_path)
