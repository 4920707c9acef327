import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from rich.console import Console
from typer.testing import CliRunner

import curiobench
from curiobench import registry
from curiobench.cli import app
from curiobench.errors import CuriobenchError
from curiobench.runner import progress, resources
from curiobench.runner.plan import make_plan
from curiobench.store.read import read
from curiobench.store.run_files import RunFiles
from curiobench.store.write import RunRecord, write_plan, write_run
from helpers.files import read_contents
from helpers.sweeps import DEFAULT_SWEEP, ROLLOUT, TINY, assert_same_tables, make_job, pack_results

SHORT = DEFAULT_SWEEP | {"methods": ["ppo"], "steps": 3 * ROLLOUT}
GRID = SHORT | {"methods": ["ppo", "ppo+rnd"], "seeds": "0-2"}


def test_run_orders_jobs_by_seed(tmp_path, in_process):
    curiobench.run(**GRID, out=tmp_path)
    assert [job.seed for job in in_process] == [0, 0, 1, 1, 2, 2]


def test_run_trains_only_new_seeds(tmp_path, in_process):
    curiobench.run(**SHORT, out=tmp_path)
    sweep = curiobench.run(**SHORT | {"seeds": "0-2"}, out=tmp_path)
    assert (sweep.planned, sweep.trained, sweep.left) == (3, 1, 0)
    assert [job.seed for job in in_process] == [0, 1, 2]


@pytest.mark.slow
def test_shards_merge_by_copying(tmp_path, in_process):
    merged = tmp_path / "merged"
    for part in (1, 2, 3, 4):
        curiobench.run(**GRID, out=tmp_path / str(part), shard=f"{part}/4")
        shutil.copytree(tmp_path / str(part), merged, dirs_exist_ok=True)
        state = curiobench.status(merged)
        assert (len(state.done), len(state.left)) == (len(in_process), 6 - len(in_process))
    assert curiobench.run(**GRID, out=merged).trained == 0
    curiobench.run(**GRID, out=tmp_path / "reference")
    assert_same_tables(merged, tmp_path / "reference")


@pytest.mark.parametrize("table", ["runs", "curves", "metrics", "episodes", "plans"])
@pytest.mark.parametrize("size", [4, 300])
@pytest.mark.slow
def test_run_rewrites_truncated_file(tmp_path, in_process, capsys, table, size):
    directory = tmp_path / "out"
    curiobench.run(**SHORT, out=directory)
    shutil.copytree(directory, tmp_path / "before")
    path = min((directory / table).iterdir())
    os.truncate(path, size)
    curiobench.run(**SHORT, out=directory)
    assert (f"Corrupt: {path.stem}" in capsys.readouterr().out) == (table != "plans")
    assert len(in_process) == 2 + (table != "plans")
    assert len(curiobench.status(directory).done) == 2
    assert_same_tables(directory, tmp_path / "before")


@pytest.mark.slow
def test_run_removes_truncated_copy_of_longer_run(tmp_path, in_process):
    short, long = tmp_path / "short", tmp_path / "long"
    curiobench.run(**SHORT | {"steps": ROLLOUT}, out=short)
    curiobench.run(**SHORT, out=long)
    os.truncate(min((short / "runs").iterdir()), 100)
    shutil.copytree(long, short, dirs_exist_ok=True)
    assert len(curiobench.status(short).corrupt) == 1
    assert curiobench.run(**SHORT, out=short).trained == 0
    assert_same_tables(short, long)


def test_run_removes_only_stale_partial_files(tmp_path, in_process):
    curiobench.run(**SHORT, out=tmp_path)
    dead, live = (replace(in_process[0], seed=seed).files for seed in (70, 7))
    old_plan, new_plan = (f"plans/.{digit * 32}.parquet" for digit in "01")
    stale = [f"checkpoints/.{dead.name}.pt", f"curves/.{dead.name}_1_0123abcd.parquet", old_plan]
    fresh = [f"checkpoints/.{live.name}.pt", f"curves/.{live.name}_1_0123abcd.parquet", new_plan]
    for name in stale + fresh:
        (tmp_path / f"{name}.partial").write_text("half")
    os.utime(tmp_path / f"{old_plan}.partial", (0, 0))
    with live.lock:
        curiobench.run(**SHORT, out=tmp_path)
    assert set(tmp_path.rglob("*.partial")) == {tmp_path / f"{name}.partial" for name in fresh}


@pytest.mark.parametrize("attribute", ["checkpoint", "log", "failure"])
def test_run_keeps_user_file_with_the_name_of_a_run_file(tmp_path, in_process, attribute):
    path = getattr(make_job(tmp_path, *SHORT["tasks"], "ppo", ROLLOUT).files, attribute)
    path.parent.mkdir()
    torch.save({"weights": torch.ones(2)}, path)
    before = read_contents(tmp_path)
    for _ in range(2):
        with pytest.raises(CuriobenchError, match=f"did not write: {re.escape(str(path))}"):
            curiobench.run(**SHORT, out=tmp_path)
    assert read_contents(tmp_path) == before


def test_run_resumes_checkpoint_that_was_copied_without_its_plan(tmp_path, in_process):
    curiobench.run(**SHORT | {"seeds": 0}, out=tmp_path / "first")
    shutil.copytree(tmp_path / "first/checkpoints", tmp_path / "second/checkpoints")
    assert curiobench.run(**SHORT | {"seeds": 0}, out=tmp_path / "second").trained == 1


def test_plan_describes_spaces_of_gym_task_only(tmp_path):
    plan = make_plan(tasks=["gym:CartPole-v1", "doorkey-dense"], methods=["ppo"], out=tmp_path)
    text = plan.describe({"gym:CartPole-v1": "cpu", "doorkey-dense": "cpu"}, workers=1)
    (line,) = re.findall("Spaces: .*", text)
    assert re.search(r"gym:CartPole-v1: observations Box\(4.*actions Discrete\(2\)", line)


def test_run_continues_packed_directory(tmp_path, in_process):
    options = SHORT | {"tasks": ["bandit"], "methods": ["sample-average"], "settings": []}
    curiobench.run(**options, out=tmp_path)
    pack_results(tmp_path)
    assert curiobench.run(**options | {"seeds": "0-2"}, out=tmp_path).trained == 1
    assert len(curiobench.status(tmp_path).done) == 3


@pytest.mark.parametrize(
    ("table", "name", "method", "key"),
    [
        (registry.AGENTS, "ppo", "ppo", "agent.revision"),
        (registry.TASKS, "keycorridor-dense", "ppo+rnd", "task.revision"),
    ],
)
def test_run_rejects_protocol_mismatch_and_changes_nothing(
    tmp_path, in_process, monkeypatch, table, name, method, key
):
    options = SHORT | {"tasks": ["keycorridor-dense"], "out": tmp_path}
    curiobench.run(**options)
    before = read_contents(tmp_path)
    monkeypatch.setitem(table, name, replace(table[name], revision=99))
    with pytest.raises(CuriobenchError, match=rf"{key} is \d+ in the stored runs and 99"):
        curiobench.run(**options | {"methods": [method], "seeds": "0-3"})
    assert read_contents(tmp_path) == before


def test_run_rejects_cell_with_imported_runs(tmp_path):
    write_run(
        tmp_path, RunRecord(task="montezuma", method="ppo", seed=0, steps=5, verified=False), {}
    )
    assert "1 done, 0 running, 0 failed, 0 left" in str(curiobench.status(tmp_path))
    with pytest.raises(CuriobenchError, match="holds imported runs"):
        make_plan(tasks=["montezuma"], methods=["ppo"], out=tmp_path)
    assert len(read([tmp_path]).runs) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": []}, "Name an experiment"),
        ({"tasks": ["montezum"]}, "Did you mean montezuma"),
        ({"methods": ["ppo+nowhere.py:Mine"]}, "no file nowhere.py"),
        ({"seeds": "3-1"}, "--seeds must be"),
        ({"steps": "0"}, "--steps must be"),
        ({"settings": ["gama=0.5"]}, "Unknown setting"),
        ({"workers": 0}, "--workers must be at least 1, got 0"),
        ({"device": "tpu"}, "--device must be"),
        ({"shard": "0/2"}, "--shard must be"),
        ({"time_limit": "soon"}, "--time-limit must be"),
        ({"checkpoint_every": "0"}, "--checkpoint-every must be"),
        ({"executor": "slrum"}, "Did you mean slurm"),
        ({"partition": "a", "gpus": 1}, "Add --executor slurm, or leave out --partition, --gpus"),
        ({"slurm_time": "2h"}, "use --time-limit"),
        ({"sbatch": ["qos=low"]}, "leave out --sbatch"),
        ({"executor": "slurm", "gpus": -1}, "--gpus must be"),
        ({"executor": "slurm", "slurm_time": "60"}, "Give --time a unit"),
        ({"executor": "slurm", "sbatch": ["-p a"]}, "--sbatch must be"),
        ({"executor": "slurm", "sbatch": ["time=5"]}, "use --time"),
        ({"executor": "slurm", "sbatch": ["array=0-9"]}, "such as array=50"),
    ],
)
def test_run_rejects_invalid_argument_before_writing(tmp_path, options, message):
    with pytest.raises(CuriobenchError, match=message):
        curiobench.run(**SHORT | options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_dry_run_writes_nothing(tmp_path, capsys):
    assert curiobench.run(**GRID, out=tmp_path, dry_run=True).left == 6
    assert f"6 runs of {18 * ROLLOUT} steps" in capsys.readouterr().out
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_status_loads_no_torch_and_writes_nothing(reference_results):
    before = read_contents(reference_results)
    code = "import curiobench, sys; print(curiobench.status(sys.argv[1]), 'torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, reference_results], text=True)
    assert "2 done, 0 running, 0 failed, 0 left" in output
    assert output.endswith("False\n")
    assert read_contents(reference_results) == before


def test_status_command_prints_counts_by_cell_and_failures(tmp_path):
    write_plan(tmp_path, "custom", [("t", "ppo+Mine@aaaaaa", 0, 5)])  # replaced by the next
    write_plan(tmp_path, "custom", [("t", "ppo+Mine@bbbbbb", seed, 5) for seed in range(4)])
    write_run(tmp_path, RunRecord(task="t", method="ppo+Mine@bbbbbb", seed=0, steps=5), {})
    running, failed = (RunFiles(tmp_path, "t", "ppo+Mine@bbbbbb", seed) for seed in (1, 2))
    failed.record_failure("The loss is NaN.")
    with running.lock:
        output = CliRunner().invoke(app, ["status", str(tmp_path)]).output
    assert output.startswith(f"{tmp_path}: 1 done, 1 running, 1 failed, 1 left")
    assert "t     ppo+Mine@bbbbbb     1        1       1     1" in output
    assert f"The loss is NaN.\n  {failed}: log in {failed.log}" in output


def test_status_rejects_directory_without_results(tmp_path):
    for directory, message in (
        (tmp_path, "holds no sweep"),
        (tmp_path / "x", "no results directory"),
    ):
        with pytest.raises(CuriobenchError, match=message):
            curiobench.status(directory)


@pytest.mark.parametrize(
    ("groups", "files", "workers"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "300000 100000"}, 3),
        ("0::/a", {"a/memory.max": 6 * 2**30, "memory.max": "max"}, 2),
        ("0::/a", {"a/memory.max": 2**30}, 1),
        ("4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 10 * 2**30}, 4),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": 500, "cpu/cpu.cfs_period_us": 100}, 5),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
    ],
)
def test_default_worker_count_respects_cgroup_limits(tmp_path, monkeypatch, groups, files, workers):
    for name, content in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    memory = resources.psutil.virtual_memory()._replace(available=2**40)
    monkeypatch.setattr(resources.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    monkeypatch.setattr(resources, "_PROCESS_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    task = replace(registry.TASKS["montezuma"], memory_gb=2.5)
    assert resources.get_default_worker_count([task], on_gpu=False) == workers


def test_progress_shows_bar_and_full_labels_on_terminal(tmp_path, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(
        progress, "Console", lambda **options: Console(file=screen, force_terminal=True, **options)
    )
    jobs = [make_job(tmp_path, "montezuma", "ppo", 100, seed=seed) for seed in (0, 1)]
    with progress.Progress(jobs) as display:
        display.fail(jobs[0], "It broke.")
        display.advance(jobs[1], 50)
        display.refresh()
    assert "━" in screen.getvalue()
    assert "1/2 runs, 75%" in screen.getvalue()
    assert f"{TINY[1]}] seed 0 FAILED" in screen.getvalue()
