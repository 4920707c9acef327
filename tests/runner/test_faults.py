import shlex
import subprocess
from pathlib import Path

import pytest

import curiobench
from curiobench.errors import CuriobenchError
from curiobench.runner.pool import MAX_RETRIES
from curiobench.store.read import read
from helpers.sweeps import (
    DEFAULT_SWEEP,
    ROLLOUT,
    TINY,
    assert_same_tables,
    find_engine_leaks,
    make_command,
    read_rollout_trace,
)


@pytest.mark.slow
def test_run_lists_failures_and_finishes_other_runs(tmp_path, capfd):
    options = {"settings": [*TINY, "fault=raise,nan,die,none"], "seeds": 0, "steps": 8 * ROLLOUT}
    with pytest.raises(CuriobenchError) as error:
        curiobench.run(**DEFAULT_SWEEP | options, out=tmp_path)
    message = str(error.value)
    assert message.startswith("3 failed and 1 finished.")
    assert "scripted.py, line" in message
    assert capfd.readouterr().err.count("is tried again") == MAX_RETRIES  # only the crash

    state = curiobench.status(tmp_path)
    assert (len(state.done), state.running, state.left) == (1, [], [])
    causes = ("SIGKILL", "returned NaN", "the bonus is broken")
    for run, cause in zip(state.failed, causes, strict=True):
        for text in (message, str(state)):
            assert f"{run}: log in {run.log}" in text
            assert cause in text
        assert cause in run.log.read_text()


@pytest.mark.slow
def test_run_retries_after_engine_hang_and_crash(tmp_path, control_directory, capfd, request):
    options = DEFAULT_SWEEP | {"tasks": ["vizdoom-sparse"], "seeds": 0, "steps": 34 * ROLLOUT}
    (control_directory / "5.suspend.engine").touch()
    (control_directory / "9.kill.engine").touch()
    curiobench.run(**options, out=tmp_path / "faulty", checkpoint_every=0.001, hang_timeout=4)
    assert "(--hang-timeout=4s) and was killed" in capfd.readouterr().err
    assert not list(control_directory.glob("*.engine"))
    trace = read_rollout_trace(control_directory)
    assert trace == sorted(trace)  # the run never restarted from step 0
    (log,) = (tmp_path / "faulty" / "logs").iterdir()
    assert 'doom.py", line' in log.read_text()
    assert "ViZDoom" in log.read_text()
    assert not find_engine_leaks(control_directory)

    request.getfixturevalue("in_process")
    curiobench.run(**options, out=tmp_path / "reference")
    assert_same_tables(tmp_path / "faulty", tmp_path / "reference")


@pytest.mark.slow
def test_run_stops_on_full_disk_and_keeps_finished_runs(tmp_path, in_process):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs a mount namespace")
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    disk.mkdir()
    options = DEFAULT_SWEEP | {"seeds": "0-19", "steps": 5 * ROLLOUT}
    command = shlex.join(make_command(**options, out=disk))
    script = (
        f"mount -t tmpfs -o size=320k none disk && {command}; code=$?; cp -r disk copy; exit $code"
    )
    process = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "The disk is full" in process.stderr
    assert "Traceback" not in process.stderr
    stored_count = len(read([copy]).curves["seed"].unique())
    assert 1 < stored_count == process.stderr.count("finished:") < 19
    assert not list(copy.rglob("*.partial"))

    assert curiobench.run(**options, out=copy).trained == 20 - stored_count
    assert not curiobench.status(copy).failed


@pytest.mark.slow
def test_run_rejects_unwritable_directory_before_training(tmp_path, in_process):
    file = tmp_path / "file"
    file.touch()
    for out, message in ((file, "is a file"), (Path(file, "inside"), "Cannot write")):
        with pytest.raises(CuriobenchError, match=message):
            curiobench.run(**DEFAULT_SWEEP, out=out)
    assert not in_process
