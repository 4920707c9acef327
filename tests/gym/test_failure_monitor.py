"""`RecordRun` stores the run of a script that succeeds, and of no other."""

import os
import subprocess
import sys
from contextlib import suppress

import gymnasium
import pytest

from curiobench import RecordRun
from curiobench.store.read import read


def make_env(directory, **options):
    return RecordRun(gymnasium.make("CartPole-v1"), directory, method="m", seed=0, **options)


def train(env, error=None, step_count=5):
    env.reset(seed=0)
    for index in range(step_count):
        env.step(index % 2)
    if error is not None:
        raise error


def get_stored_steps(directory):
    return read([directory], allow_empty=True).runs["steps"].tolist()


@pytest.mark.parametrize(
    ("error", "expected_steps"),
    [(ValueError(), []), (KeyboardInterrupt(), []), (SystemExit(1), []), (SystemExit(0), [5])],
)
def test_record_run_with_block_stores_only_on_success(error, expected_steps, tmp_path, caplog):
    outer_wrapper = gymnasium.wrappers.RecordEpisodeStatistics(make_env(tmp_path))
    with pytest.raises(type(error)), outer_wrapper as env:
        train(env)
        raise error
    assert get_stored_steps(tmp_path) == expected_steps
    assert ("did not store" in caplog.text) == (not expected_steps)


def test_record_run_detects_caught_error_and_allows_retry(tmp_path):
    env = make_env(tmp_path)
    with suppress(ValueError):
        train(env, ValueError())
    env.close()
    assert get_stored_steps(tmp_path) == []
    with make_env(tmp_path) as env:
        train(env)
    assert get_stored_steps(tmp_path) == [5]


def test_record_run_failed_overwrite_keeps_stored_run(tmp_path):
    with make_env(tmp_path) as env:
        train(env)
    with suppress(ValueError), make_env(tmp_path, overwrite=True) as env:
        train(env, ValueError(), step_count=2)
    assert get_stored_steps(tmp_path) == [5]


def test_record_run_ignores_errors_that_do_not_end_training(tmp_path):
    try:
        (tmp_path / "checkpoint").read_bytes()
    except FileNotFoundError:
        with make_env(tmp_path) as env:
            with suppress(ValueError):
                train(env, ValueError())
            train(env)
            with suppress(FileExistsError):
                tmp_path.mkdir()
    assert get_stored_steps(tmp_path) == [10]


@pytest.mark.parametrize(("error", "budget", "expected"), [(None, 6, []), (ValueError(), 5, [5])])
def test_record_run_steps_argument_decides(error, budget, expected, tmp_path):
    with suppress(ValueError), make_env(tmp_path, steps=budget) as env:
        train(env, error)
    assert get_stored_steps(tmp_path) == expected


SCRIPT = """
import os, signal, sys
import gymnasium
from curiobench import RecordRun

def make_env():
    return RecordRun(gymnasium.make("CartPole-v1"), ".", method="m", seed=0)

def train():
    envs.reset()
    for index in range(4):
        envs.step([index % 2] * 2)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    {setup}
    {body}
"""
SYNC = "envs = gymnasium.vector.SyncVectorEnv([make_env] * 2)"
FORK = "envs = gymnasium.vector.AsyncVectorEnv([make_env] * 2, context='fork')"
SPAWN = FORK.replace("fork", "spawn")
SUBPROC = (
    "from stable_baselines3.common.vec_env import SubprocVecEnv; "
    "envs = SubprocVecEnv([make_env] * 2, 'fork')"
)
FINALLY = "try: train(); 1 / 0\n    finally: envs.close()"
INTERRUPT = (
    "try: train(); signal.raise_signal(signal.SIGINT)\n"
    "    except KeyboardInterrupt: pass\n    envs.close()"
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setup", "body", "expected_steps"),
    [
        pytest.param(SYNC, "train(); sys.exit(0)", [8], id="exit-0"),
        pytest.param(SYNC, "train(); sys.exit(1)", [], id="exit-1"),
        pytest.param(SYNC, "train(); 1 / 0", [], id="uncaught"),
        pytest.param(FORK, FINALLY, [], id="fork-finally"),
        pytest.param(FORK, INTERRUPT, [], id="fork-interrupt"),
        pytest.param(SPAWN, FINALLY, [], id="spawn-finally"),
        pytest.param(SPAWN, "train(); os._exit(1)", [], id="spawn-parent-dies"),
        pytest.param(SUBPROC, FINALLY, [], id="sb3-finally"),
        pytest.param(SUBPROC, "train(); envs.close()", [8], id="sb3-success"),
    ],
)
def test_record_run_script_stores_only_on_success(setup, body, expected_steps, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT.format(setup=setup, body=body))
    command = [sys.executable, "train.py"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert get_stored_steps(tmp_path) == expected_steps, process.stderr
    assert ("RecordRun did not store" in process.stderr) == (not expected_steps), process.stderr
    assert "cannot see" not in process.stderr


@pytest.mark.slow
def test_record_run_warns_if_only_worker_imports_it(tmp_path):
    script = """
import multiprocessing

def train():
    import gymnasium
    from curiobench import RecordRun
    with RecordRun(gymnasium.make("CartPole-v1"), ".", method="m", seed=0) as env:
        env.reset()
        env.step(0)

multiprocessing.get_context("fork").Process(target=train).start()
"""
    environment = {key: value for key, value in os.environ.items() if "CURIOBENCH_FAIL" not in key}
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "cannot see whether the main process failed" in process.stderr
    assert get_stored_steps(tmp_path) == [1]
