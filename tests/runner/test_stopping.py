import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import curiobench
from helpers.sweeps import (
    DEFAULT_SWEEP,
    ROOT,
    assert_same_tables,
    find_engine_leaks,
    read_rollout_trace,
    start_sweep,
    wait_until,
)

pytestmark = pytest.mark.slow

ALL_ROLLOUTS = [*range(3, 121)] * 2


@pytest.fixture(autouse=True)
def slow_mode(control_directory):
    (control_directory / "slow_mode").touch()
    return control_directory / "slow_mode"


def test_run_loses_no_step_on_ctrl_c_or_killed_parent(
    tmp_path, control_directory, slow_mode, reference_results
):
    with start_sweep(**DEFAULT_SWEEP, out=tmp_path) as sweep:
        wait_until(lambda: read_rollout_trace(control_directory))
        state = curiobench.status(tmp_path)
        assert ([run.seed for run in state.running], len(state.left)) == ([0], 1)
        os.killpg(sweep.pid, signal.SIGINT)
        output = sweep.communicate()[0]
    assert sweep.returncode == 130
    assert "The same command continues" in output
    assert "Traceback" not in output
    assert "Left with a checkpoint: 1" in str(curiobench.status(tmp_path))

    before = read_rollout_trace(control_directory)
    with start_sweep(**DEFAULT_SWEEP, out=tmp_path) as sweep:
        wait_until(lambda: read_rollout_trace(control_directory) != before)
        sweep.kill()
    wait_until(lambda: not curiobench.status(tmp_path).running)

    slow_mode.unlink()
    curiobench.run(**DEFAULT_SWEEP, out=tmp_path)
    assert read_rollout_trace(control_directory) == ALL_ROLLOUTS
    assert_same_tables(tmp_path, reference_results)


def test_run_checkpoints_on_sigterm_to_every_process(tmp_path, control_directory):
    with start_sweep(**DEFAULT_SWEEP | {"tasks": ["vizdoom-dense"]}, out=tmp_path) as sweep:
        wait_until(lambda: read_rollout_trace(control_directory))
        parent = psutil.Process(sweep.pid)
        for process in [*reversed(parent.children(recursive=True)), parent]:
            process.terminate()
        sweep.communicate()
    assert sweep.returncode == 128 + signal.SIGTERM
    assert len(list(tmp_path.glob("checkpoints/*.pt"))) == 1
    assert not find_engine_leaks(control_directory)


def test_run_checkpoints_at_time_limit(tmp_path, control_directory, monkeypatch):
    # The clock is frozen until training has started, and then shows 29 seconds to the limit.
    start = time.monotonic()
    monkeypatch.setattr(
        time,
        "monotonic",
        lambda: start + (3600 - 29 if read_rollout_trace(control_directory) else 0),
    )
    sweep = curiobench.run(**DEFAULT_SWEEP, out=tmp_path, time_limit="1h")
    assert (sweep.trained, sweep.left) == (0, 2)
    assert len(list(tmp_path.glob("checkpoints/*.pt"))) == 1


def test_concurrent_sweeps_train_each_run_once(
    tmp_path, control_directory, slow_mode, reference_results
):
    with start_sweep(**DEFAULT_SWEEP, out=tmp_path) as first:
        wait_until(lambda: read_rollout_trace(control_directory))
        with start_sweep(**DEFAULT_SWEEP | {"workers": 2}, out=tmp_path) as second:
            wait_until(lambda: len(curiobench.status(tmp_path).running) == 2)
            slow_mode.unlink()
            outputs = [sweep.communicate()[0] for sweep in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0)
    assert all("All 2 runs are in" in output for output in outputs)
    assert "seed 0 was finished by another sweep" in outputs[1]
    assert sorted(read_rollout_trace(control_directory)) == sorted(ALL_ROLLOUTS)
    assert_same_tables(tmp_path, reference_results)  # where one worker trained both seeds in turn


def test_random_kills_change_no_table():
    script = ROOT / "benchmarks" / "kills.py"
    process = subprocess.run(
        [sys.executable, script, "--kills", "2", "--task", "vizdoom-sparse"],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "2 kills" in process.stdout
