"""`evaluate` and `load_policy`: trained policies, outside training."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import curiobench
from curiobench import CuriobenchError, cli, registry
from curiobench.envs.base import Step
from curiobench.registry.hyperparameters import FROZEN_SETTINGS
from curiobench.store.protocol import RunProtocol
from curiobench.store.run_files import RunFiles
from curiobench.store.write import write_plan
from curiobench.training import evaluation
from curiobench.training.checkpoint import load_checkpoint, save_checkpoint
from curiobench.training.stored_runs import open_trainer
from helpers.training import make_cell

pytestmark = pytest.mark.usefixtures("in_process")

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/my_bonus.py"
TASK = "doorkey-dense"
OBSERVATIONS = np.random.default_rng(0).normal(0, 3, (64, 147)).astype(np.float32)


def train_method(directory, method, task=TASK, seeds=0, steps=32, **settings):
    settings = {"num_envs": 2, "rollout_steps": 16} | settings
    options = {"seeds": seeds, "steps": steps, "settings": settings, "quiet": True}
    (label,) = curiobench.run(tasks=[task], methods=[method], out=directory, **options).methods
    return RunFiles(directory, task, label, 0)


class FixedLengthEnv:
    """The episodes of environment 0 have 50 steps and return 1. Others have 1 and return 0."""

    def __init__(self, task, env_count, seed):
        self.obs = np.zeros((env_count, 1))
        self.lengths = np.array([50] + [1] * (env_count - 1))
        self.step_count = 0

    def step(self, actions):
        self.step_count += 1
        done = self.step_count % self.lengths == 0
        return Step(self.obs, self.obs, 1.0 * done * (self.lengths > 1), done, done & False, None)

    def close(self):
        pass


class ConstantPolicy:
    def __call__(self, obs, done):
        return np.zeros(len(obs), int)

    def reset(self):
        pass


def test_run_episodes_does_not_favour_short_episodes(monkeypatch):
    monkeypatch.setattr(evaluation, "make_env", FixedLengthEnv)
    episodes = evaluation.run_episodes(ConstantPolicy(), make_cell(TASK, "ppo"), None, 33)
    assert np.bincount(episodes["env"]).tolist() == [3] + [2] * 15
    assert (episodes["score"].sum(), episodes["length"].sum()) == (3, 3 * 50 + 30)


@pytest.mark.slow
def test_evaluate_is_seeded_and_averages_over_runs(tmp_path):
    train_method(tmp_path, "ppo", seeds="0-1")
    rng_state = torch.get_rng_state()
    first, second, other = (
        curiobench.evaluate(tmp_path, episodes=40, evaluation_seed=seed) for seed in (0, 0, 1)
    )
    assert torch.equal(torch.get_rng_state(), rng_state)
    pd.testing.assert_frame_equal(first.episodes, second.episodes)
    assert not first.episodes.equals(other.episodes)
    assert first.episodes.groupby(["seed", "steps"]).size().to_dict() == {(0, 32): 40, (1, 32): 40}
    scores = first.episodes.groupby("seed")["score"].mean()
    assert scores[0] != scores[1]
    summary = first.summary.loc[0, ["runs", "score", "low", "high"]].tolist()
    assert summary == pytest.approx([2, scores.mean(), scores.min(), scores.max()])


@pytest.mark.parametrize(
    ("task", "held_out", "level_count", "description"),
    [
        ("doorkey-very-sparse", True, 1024, r"held-out levels, of which 5[01]\.\d% equal"),
        ("doorkey-very-sparse", False, 8192, "on training levels"),
        ("maze-dense", True, 128, "new seeds of the training task"),
    ],
)
@pytest.mark.slow
def test_evaluate_uses_and_names_levels(
    tmp_path, monkeypatch, task, held_out, level_count, description
):
    train_method(tmp_path, "random", task)
    make_env, envs = evaluation.make_env, []
    monkeypatch.setattr(evaluation, "make_env", lambda *a: envs.append(make_env(*a)) or envs[-1])
    result = curiobench.evaluate(tmp_path, episodes=1, held_out=held_out)
    assert [len(env.simulation.level_tiles) for env in envs] == [level_count]
    assert re.search(description, str(result))


@pytest.mark.parametrize(
    ("task", "method"),
    [
        (TASK, "a2c[recurrence=gru,recurrent_size=8]"),
        (TASK, "reinforce"),
        (TASK, "dqn+rnd[replay_steps=64]"),
        ("gym:Pendulum-v1", "ppo"),
        ("keycorridor-no-reward", "ppo"),
    ],
)
@pytest.mark.slow
def test_evaluate_scores_every_agent(tmp_path, task, method):
    train_method(tmp_path, method, task)
    for greedy in (False, True):
        scores = curiobench.evaluate(tmp_path, episodes=3, greedy=greedy).episodes["score"]
        assert len(scores) == 3
        assert task == TASK or (scores != 0).all()  # a cost, or a number of tiles


@pytest.mark.parametrize("method", ["ppo", "dqn[replay_steps=64,learning_starts=0]"])
def test_load_policy_greedy_action_maximises_checkpoint_network(tmp_path, method):
    run = train_method(tmp_path, method)
    checkpoint = load_checkpoint(run.checkpoint)
    weights = checkpoint.snapshot["agent"]
    last_bias = [key for key in weights if re.fullmatch(r"network.*bias", key)][-1]
    weights[last_bias][5] = 100
    save_checkpoint(run.checkpoint, checkpoint)
    policy = curiobench.load_policy(tmp_path, greedy=True)
    assert policy(OBSERVATIONS).tolist() == [5] * 64
    with pytest.raises(CuriobenchError, match="batch size changed from 64 to 1"):
        policy(OBSERVATIONS[0])
    policy.reset()
    assert policy(OBSERVATIONS[0]) == 5
    with pytest.raises(CuriobenchError, match=r"obs must have shape \(147,\)"):
        policy(np.zeros(3))


def test_load_policy_samples_by_evaluation_seed(tmp_path):
    train_method(tmp_path, "ppo")
    first, second, other = (
        curiobench.load_policy(tmp_path, evaluation_seed=seed)(OBSERVATIONS).tolist()
        for seed in (0, 0, 1)
    )
    assert first == second != other


@pytest.mark.parametrize("recurrence", ["lstm", "gru"])
def test_policy_clears_recurrent_state_where_done(tmp_path, recurrence):
    train_method(tmp_path, "a2c", recurrence=recurrence, recurrent_size=16)
    policy = curiobench.load_policy(tmp_path, greedy=True)
    first_actions = policy(OBSERVATIONS)
    policy(-OBSERVATIONS)
    actions = policy(OBSERVATIONS, done=np.arange(64) < 32)
    assert (actions[:32] == first_actions[:32]).all()
    assert (actions[32:] != first_actions[32:]).any()


def test_open_trainer_uses_class_default_of_setting_added_later(tmp_path, monkeypatch):
    run = train_method(tmp_path, "ppo", layer_norm=False)
    checkpoint = load_checkpoint(run.checkpoint)
    settings = dict(RunProtocol.from_json(checkpoint.protocol).settings)
    del settings["agent.layer_norm"]
    save_checkpoint(run.checkpoint, replace(checkpoint, protocol=RunProtocol(settings).json))
    monkeypatch.setitem(FROZEN_SETTINGS["minigrid"], "ppo", {"agent.layer_norm": True})
    with open_trainer(run) as trainer:
        assert not trainer.agent.settings.layer_norm


@pytest.mark.slow
def test_evaluate_command_takes_file_and_needs_no_plugin_code(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source_path = write("mine.py", EXAMPLE_PATH.read_text())
    method = '{ method = "ppo+mine.py:FirstSight", label = "Ours" }'
    text = f'tasks = ["{TASK}"]\nmethods = [{method}]\nseeds = "0-1"\nsteps = 32\n'
    curiobench.run(write("study.toml", f"{text}settings.rollout_steps = 2"), quiet=True)
    source_path.unlink()
    arguments = ["evaluate", "study.toml", "--episodes", "2", "--greedy"]
    output = CliRunner().invoke(cli.app, arguments, catch_exceptions=False).stdout
    assert f"{TASK}: 2 episodes a run, greedy, on held-out levels" in output
    assert re.search(r"\nOurs +2 +0\.\d{3} \[0\.\d{3}, 0\.\d{3}\]\n$", output)
    policy = curiobench.load_policy("results/study", method="ppo+FirstSight[rollout_steps=2]")
    assert policy.action_space.n == 7


@pytest.mark.slow
def test_evaluate_notes_unfinished_runs_and_unequal_budgets(tmp_path):
    train_method(tmp_path, "ppo")
    train_method(tmp_path, "a2c", steps=64)
    write_plan(tmp_path, "custom", [(TASK, "dqn", 0, 32)])
    unfinished_note, budget_note = curiobench.evaluate(tmp_path, episodes=1).notes
    assert f"unfinished: {TASK} dqn seed 0." in unfinished_note
    assert "from 32 to 64 steps" in budget_note
    for methods in (["ppo", "a2c"], ["a2c", "ppo"]):
        labels = [f"{method}[num_envs=2,rollout_steps=16]" for method in methods]
        result = curiobench.evaluate(tmp_path, methods=labels, episodes=1)
        assert (result.summary["method"].tolist(), result.notes) == (labels, [budget_note])


def test_evaluate_rejects_invalid_selection_and_missing_checkpoint(tmp_path):
    run = train_method(tmp_path, "ppo")
    for options, message in [
        ({"episodes": 0}, "--episodes must be"),
        ({"evaluation_seed": -1}, "--evaluation-seed must be"),
        ({"seeds": "0-1"}, "No finished run matches seed 1"),
        ({"methods": ["a2c"], "tasks": [TASK]}, "No finished run matches method a2c"),
    ]:
        with pytest.raises(CuriobenchError, match=message):
            curiobench.evaluate(tmp_path, **options)
    run.checkpoint.unlink()
    with pytest.raises(CuriobenchError, match=f"no checkpoint.*{TASK} ppo"):
        curiobench.evaluate(tmp_path)


@pytest.mark.slow
def test_method_without_settings_selects_its_stored_variant(tmp_path):
    curiobench.run(tasks=[TASK], methods=["ppo[gamma=0.98]"], seeds=0, steps=2048, out=tmp_path)
    episodes = curiobench.evaluate(tmp_path, methods=["ppo"], episodes=1).episodes
    assert set(episodes["method"]) == {"ppo[gamma=0.98]"}
    assert curiobench.watch(tmp_path, method="ppo", out=tmp_path / "run.gif", frames=2).exists()


def test_evaluate_rejects_classic_run(tmp_path):
    method = registry.EXPERIMENTS["bandit"].methods[0]
    curiobench.run(tasks=["bandit"], methods=[method], seeds=0, steps=20, out=tmp_path, quiet=True)
    with pytest.raises(CuriobenchError, match="stores no policy"):
        curiobench.evaluate(tmp_path)


@pytest.mark.slow
def test_evaluate_matches_final_training_score_of_solved_task(tmp_path):
    curiobench.run(tasks=[TASK], methods=["ppo"], seeds=0, steps="80k", out=tmp_path, quiet=True)
    training_score = curiobench.load(tmp_path)["score"].iloc[-1]
    assert training_score > 0.9
    (score,) = curiobench.evaluate(tmp_path).summary["score"]
    assert score == pytest.approx(training_score, abs=0.03)
