import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from curiobench import CuriobenchError, RecordRun
from curiobench.analysis.scores import compute_final_scores
from curiobench.analysis.selection import make_comparison_grid, make_experiment_grids
from curiobench.registry import TASKS
from curiobench.store.protocol import RunProtocol, get_task_protocol
from curiobench.store.read import read
from curiobench.store.write import RunRecord, write_run
from curiobench.training.recorder import Recorder

CARTPOLE = "CartPole-v1"


def get_env_id(task):
    return f"curiobench.gym:curiobench/{task}-v0"


def make_recorded_env(env_id, out, seed=0, **options):
    return RecordRun(gymnasium.make(env_id), out, method="mine", seed=seed, **options)


def take_steps(env, steps):
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(0)[2:4]):
            env.reset()
    return env


def step_together(envs, actions):
    envs.reset(seed=0)
    for action in actions:
        yield envs.step(action)
    envs.close()


@pytest.mark.parametrize("task", ["doorkey-dense", "keycorridor-no-reward"])
@pytest.mark.slow
def test_record_run_tables_equal_runner_tables(task, tmp_path):
    actions = np.random.default_rng(0).integers(6, size=(1500, 3))
    wrappers = [make_recorded_env(get_env_id(task), tmp_path) for _ in range(3)]
    for seed, env in enumerate(wrappers):
        env.reset(seed=seed)
    expected = Recorder(TASKS[task], 3)
    for row in actions:
        steps = [
            (*env.step(a)[1:4], env.unwrapped.position_id)
            for env, a in zip(wrappers, row, strict=True)
        ]
        expected.record(*(np.array([column]) for column in zip(*steps, strict=True)))
        for env, step in zip(wrappers, steps, strict=True):
            if any(step[1:3]):
                env.reset()
    for env in wrappers:
        env.close()

    results = read([tmp_path])
    assert results.runs[["steps", "verified"]].to_numpy().tolist() == [[4500, False]]
    assert results.curves["score"].max() > 0
    is_env_count = results.metrics["name"] == "num_envs"
    assert results.metrics["value"][is_env_count].tolist() == [3]
    tables = {
        "curves": results.curves,
        "metrics": results.metrics[~is_env_count],
        "episodes": results.episodes,
    }
    for name, columns in expected.build_tables().items():
        keys = list(columns)
        actual, reference = (
            table[keys].sort_values(keys, ignore_index=True)
            for table in (tables[name], pd.DataFrame(columns))
        )
        pd.testing.assert_frame_equal(actual, reference, check_dtype=False)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_record_run_merges_worker_processes(tmp_path):
    actions = np.random.default_rng(0).integers(2, size=(200, 2))
    for name, kind in (("sync", SyncVectorEnv), ("async", partial(AsyncVectorEnv, context="fork"))):
        makers = [partial(make_recorded_env, CARTPOLE, tmp_path / name)] * 2
        envs = kind(makers, autoreset_mode=AutoresetMode.SAME_STEP)
        episode_count = sum(step[2].sum() for step in step_together(envs, actions))
        assert len(read([tmp_path / name]).episodes) == episode_count
    in_process, in_workers = (read([tmp_path / name]) for name in ("sync", "async"))
    assert in_workers.runs[["task", "steps"]].to_numpy().tolist() == [["gym:CartPole-v1", 400]]
    pd.testing.assert_frame_equal(in_process.episodes, in_workers.episodes)


def test_record_run_counts_steps_of_discarded_episode(tmp_path):
    with make_recorded_env(CARTPOLE, tmp_path) as env:
        take_steps(env, 3)
        take_steps(env, 12)
    results = read([tmp_path])
    (episode,) = results.episodes.to_dict("records")
    assert episode["return"] == episode["length"] == episode["step"] - 3
    assert results.runs["steps"].tolist() == [15]


def test_record_run_plans_seeds_and_overwrites_only_on_request(tmp_path):
    for seed in (0, 1):
        take_steps(make_recorded_env(CARTPOLE, tmp_path, seed), 30).close()
    with pytest.raises(CuriobenchError, match="already holds mine"):
        make_recorded_env(CARTPOLE, tmp_path).reset()
    take_steps(make_recorded_env(CARTPOLE, tmp_path, overwrite=True), 20).close()
    results = read([tmp_path])
    assert (
        results.runs["steps"].tolist()
        == results.plans.sort_values("seed")["steps"].tolist()
        == [20, 30]
    )
    assert len(make_experiment_grids(results)[0].runs) == 2


def test_record_run_rejects_env_added_after_first_step(tmp_path):
    with (
        take_steps(make_recorded_env(CARTPOLE, tmp_path), 1),
        pytest.raises(CuriobenchError, match="already being"),
    ):
        make_recorded_env(CARTPOLE, tmp_path).reset()


def test_record_run_rejects_inner_reward_wrapper(tmp_path):
    shaped = gymnasium.wrappers.TransformReward(
        gymnasium.make(get_env_id("doorkey-dense")), lambda r: r + 1
    )
    with RecordRun(shaped, tmp_path, method="mine", seed=0) as env:  # noqa: SIM117
        with pytest.raises(CuriobenchError, match="Apply RecordRun first"):
            take_steps(env, 1)
    assert read([tmp_path], allow_empty=True).runs.empty


def test_record_run_rejects_registered_name_for_other_env(tmp_path):
    with pytest.raises(CuriobenchError, match="come from gymnasium"):
        make_recorded_env(CARTPOLE, tmp_path, task="doorkey-dense")


@pytest.mark.slow
def test_record_run_stores_at_exit_and_rejects_run_with_killed_env(tmp_path):
    script = """
import os, gymnasium, curiobench

def start_run(seed):
    env = curiobench.RecordRun(gymnasium.make("CartPole-v1"), ".", method="mine", seed=seed)
    env.reset()
    return env

partner = start_run(1)
if os.fork() == 0:
    start_run(1).step(0)
    os._exit(0)
os.wait()
partner.step(0)
try:
    partner.close()
except curiobench.CuriobenchError as error:
    print(error)
start_run(0).step(0)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 of its 2 environments ended without close()" in process.stdout, process.stderr
    assert read([tmp_path]).runs["seed"].tolist() == [0]


@pytest.mark.slow
def test_record_run_stable_baselines3_example_is_comparable(tmp_path):
    pytest.importorskip("stable_baselines3")
    example = runpy.run_path(Path(__file__).parents[2] / "examples/stable_baselines3_run.py")
    task = TASKS["keycorridor-dense"]
    example["train"](task.id, 0, 2500, tmp_path / "sb3")
    protocol = RunProtocol(get_task_protocol(task))
    baseline = RunRecord(task=task.id, method="ppo", seed=0, steps=8192, protocol=protocol)
    write_run(
        tmp_path / "stored",
        baseline,
        {"curves": {"step": [4096], "episodes": [1], "score_sum": [0.5]}},
    )

    grid = make_comparison_grid(read([tmp_path / "sb3", tmp_path / "stored"]), "sb3-ppo")
    assert grid.budgets == {task.id: 4096}
    assert grid.curves.query("method == 'sb3-ppo'")["episodes"].sum() >= 8
    assert np.isfinite(compute_final_scores(grid)).all()
    own = RunProtocol.from_json(grid.runs.query("method == 'sb3-ppo'")["protocol"].item())
    assert own.describe_difference(protocol, "task.") is None
