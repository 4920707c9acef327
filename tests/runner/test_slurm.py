import os
import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import curiobench
from curiobench.errors import CuriobenchError
from curiobench.runner import slurm_job, slurm_submit
from curiobench.runner.job import filter_unfinished_jobs
from curiobench.runner.slurm_job import run_slurm_command
from helpers.sweeps import (
    DEFAULT_SWEEP,
    ROLLOUT,
    ROOT,
    TINY,
    assert_same_tables,
    make_job,
    read_rollout_trace,
    start_sweep,
    wait_until,
)

ON_SLURM = DEFAULT_SWEEP | {"executor": "slurm"}


@pytest.fixture(scope="module")
def cluster():
    if not shutil.which("slurmctld", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("slurmctld is not installed")
    script = ROOT / "scripts" / "slurm.sh"
    # Not under pytest's directory, whose name can be too long for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as parent, pytest.MonkeyPatch.context() as patch:
        directory = Path(parent, "slurm")
        subprocess.run([script, "start", directory], check=True)
        patch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        yield directory
        subprocess.run([script, "stop", directory], check=True)
        assert not directory.exists()


def preempt_jobs():
    urgent = ("--partition=urgent", "--exclusive", "--mem=10M", "--output=/dev/null")
    run_slurm_command("sbatch", *urgent, "--wrap=true")


@pytest.mark.slow
def test_cluster_listens_on_loopback_only(cluster):
    for daemon in ("slurmctld", "slurmd"):
        process = psutil.Process(int((cluster / f"{daemon}.pid").read_text()))
        assert {socket.laddr.ip for socket in process.net_connections()} == {"127.0.0.1"}


@pytest.mark.slow
def test_job_is_requeued_at_time_limit(cluster, tmp_path, control_directory, reference_results):
    (control_directory / "slow_mode").touch()
    sweep = curiobench.run(**ON_SLURM | {"seeds": 0}, out=tmp_path, slurm_time="50s")
    assert (sweep.trained, sweep.left) == (1, 0)
    (log,) = tmp_path.glob("slurm/*.out")
    assert "Requeueing" in log.read_text()
    assert read_rollout_trace(control_directory) == list(range(3, 121))
    assert_same_tables(tmp_path, reference_results, seeds=[0])


@pytest.mark.slow
def test_array_survives_killed_command_and_preemption(
    cluster, tmp_path, control_directory, reference_results
):
    (control_directory / "slow_mode").touch()
    with start_sweep(**ON_SLURM, out=tmp_path):
        wait_until(lambda: read_rollout_trace(control_directory).count(3) == 2)
    preempt_jobs()
    assert curiobench.run(**ON_SLURM, out=tmp_path).left == 0
    logs = list(tmp_path.glob("slurm/*.out"))
    assert len(logs) == 2  # nothing was submitted twice
    assert all("DUE TO PREEMPTION" in log.read_text() for log in logs)
    assert not any("Requeueing" in log.read_text() for log in logs)  # Slurm did that itself
    assert sorted(read_rollout_trace(control_directory)) == sorted([*range(3, 121)] * 2)
    assert_same_tables(tmp_path, reference_results)


@pytest.mark.slow
def test_job_requeues_itself_when_preemption_cancels(cluster, tmp_path, control_directory):
    (control_directory / "slow_mode").touch()
    with ThreadPoolExecutor() as threads:
        options = {"seeds": 0, "partition": "scavenge"}
        sweep = threads.submit(curiobench.run, **ON_SLURM | options, out=tmp_path)
        wait_until(lambda: read_rollout_trace(control_directory) or sweep.done())
        preempt_jobs()
    assert sweep.result().left == 0
    assert "Requeueing" in next(tmp_path.glob("slurm/*.out")).read_text()
    assert read_rollout_trace(control_directory) == list(range(3, 121))


@pytest.mark.slow
def test_ctrl_c_cancels_array_and_keeps_failures(cluster, tmp_path, control_directory):
    (control_directory / "slow_mode").touch()
    options = {"seeds": 0, "settings": [*TINY, "fault=raise,none"], "sbatch": ["array=1"]}
    with start_sweep(**ON_SLURM | options, out=tmp_path) as sweep:
        wait_until(lambda: read_rollout_trace(control_directory))
        os.killpg(sweep.pid, signal.SIGINT)
        output = sweep.communicate()[0]
    assert sweep.returncode == 130
    assert "with 1 job." in output
    assert "seed 0 FAILED" in output
    assert not run_slurm_command("squeue", "--noheader")
    state = curiobench.status(tmp_path)
    assert "the bonus is broken" in next(iter(state.failed.values()))
    assert state.left[0].checkpoint.exists()


@pytest.mark.slow
def test_cancelled_job_marks_its_runs_failed(cluster, tmp_path, monkeypatch):
    wait = slurm_submit._JobArray.wait
    monkeypatch.setattr(
        slurm_submit._JobArray,
        "wait",
        lambda array: (run_slurm_command("scancel", "--me"), wait(array)),
    )
    with pytest.raises(CuriobenchError, match=r"(?s)9 failed.*The Slurm job ended before"):
        curiobench.run(**ON_SLURM | {"seeds": "0-8", "workers": 2}, out=tmp_path, sbatch=["hold"])
    (script,) = tmp_path.glob("slurm/*_submission.sh")
    for option in ("--array=0-3", "--cpus-per-task=2", "--time=240", "--mem="):
        assert option in script.read_text()  # the cluster's arrays hold four jobs at most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": "nowhere"}, "(?is)Slurm rejected.*invalid partition"),
        ({"gpus": 1, "device": "cuda"}, "(?is)Slurm rejected.*gres"),
        ({"device": "cuda"}, "needs --gpus"),
    ],
)
@pytest.mark.slow
def test_sbatch_error_is_reported(cluster, tmp_path, options, message):
    with pytest.raises(CuriobenchError, match=message):
        curiobench.run(**ON_SLURM | options, out=tmp_path)


@pytest.mark.parametrize("source", ["option", "environment"])
@pytest.mark.slow
def test_slurm_commands_address_the_submitted_cluster(tmp_path, write, monkeypatch, source):
    # The array stays in the queue of cluster "far" until scancel removes it from there.
    scripts = {
        "sbatch": 'touch queued; echo "Submitted batch job 7 on cluster far"',
        "squeue": 'on_far "$@" && echo "CLUSTER: far" && test -e queued && echo 7_0; true',
        "scancel": 'on_far "$@" && rm queued',
        "scontrol": 'on_far "$@" && echo "MaxArraySize = 10"',
        "srun": "false",
    }
    header = '#!/bin/sh\non_far() { echo "$*" | grep -q -e --clusters=far; }\n'
    for name, script in scripts.items():
        write(f"bin/{name}", header + script).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("SBATCH_CLUSTERS", "far" if source == "environment" else "near")
    monkeypatch.chdir(tmp_path)
    queue_states = []

    def poll_once_and_stop(array):
        queue_states.append(array.is_queued())
        array.interrupt(is_repeated=False)
        wait(array)

    wait = slurm_submit._JobArray.wait
    monkeypatch.setattr(slurm_submit._JobArray, "wait", poll_once_and_stop)
    sbatch = ["clusters=far"] if source == "option" else []
    assert curiobench.run(**ON_SLURM | {"methods": ["ppo"]}, out="out", sbatch=sbatch).left == 2
    assert queue_states == [True]
    assert not Path("queued").exists()
    assert not curiobench.status("out").failed


@pytest.mark.slow
def test_slurm_job_trains_its_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(slurm_job, "run_slurm_command", lambda *_: "1:00:00")
    job = make_job(tmp_path, "gym:CartPole-v1", "ppo", ROLLOUT, device="auto")
    slurm_job.run_slurm_job([job], workers=1, seconds=3600, hang_seconds=60)
    assert not filter_unfinished_jobs([job])


def test_missing_slurm_tool_is_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CuriobenchError, match="needs sbatch"):
        curiobench.run(**ON_SLURM, out=tmp_path)
    monkeypatch.setattr(slurm_submit, "find_spec", lambda _: None)
    with pytest.raises(CuriobenchError, match="needs the submitit package"):
        curiobench.run(**ON_SLURM, out=tmp_path)


def test_split_jobs_makes_even_consecutive_parts():
    limit = slurm_submit.parse_max_array_size(
        "MaxArraySize    = 1001\nSchedulerParameters = max_array_tasks=300"
    )
    parts = slurm_submit.split_jobs(range(10_000), workers=1, max_parts=limit)
    assert len(parts) == 300
    assert {len(part) for part in parts} == {33, 34}
    assert [job for part in parts for job in part] == list(range(10_000))


def test_cluster_device_follows_requested_gpus():
    with_gpu, without = slurm_submit.Cluster(60, {"gres": "gpu:1"}), slurm_submit.Cluster(60, {})
    assert with_gpu.choose_device("auto", pixels=True) == "cuda"
    assert with_gpu.choose_device("auto", pixels=False) == "cpu"
    assert without.choose_device("auto", pixels=True) == "cpu"
