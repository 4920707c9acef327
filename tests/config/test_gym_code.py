"""The user's code behind a `gym:` task is part of its protocol."""

from dataclasses import replace

import gymnasium
import pytest

import curiobench
from curiobench import CuriobenchError
from curiobench.checking.preflight import check_cells
from curiobench.config.cell import apply_stored_settings
from curiobench.store.protocol import RunProtocol
from helpers.training import make_cell, make_trainer, write_files

ENV_SOURCE = """
    import gymnasium, numpy as np

    class OneStep(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 1, (1,))
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            from .rewards import REWARD
            return np.zeros(1, np.float32), REWARD, True, False, {}
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    gymnasium.registry.pop("OneStep-v0", None)


def write_package(directory, name, reward):
    registration = f"""
        import gymnasium
        if "OneStep-v0" not in gymnasium.registry:
            gymnasium.register("OneStep-v0", "{name}.env:OneStep")
    """
    files = {"__init__.py": registration, "env.py": ENV_SOURCE, "rewards.py": f"REWARD = {reward}"}
    write_files(directory / name, files)
    return f"gym:{name}:OneStep-v0"


def compute_score(task):
    with make_trainer(task, "random") as trainer:
        return trainer.advance()["score"]


@pytest.mark.usefixtures("in_process")
@pytest.mark.slow
def test_run_rejects_a_longer_budget_after_an_edit_to_the_environment(tmp_path):
    def run(reward, steps):
        task = write_package(tmp_path, "my_envs", reward)
        options = {"settings": ["num_envs=1", "rollout_steps=8"], "seeds": 0, "device": "cpu"}
        curiobench.run(tasks=[task], methods=["random"], steps=steps, out="out", **options)

    run("1.0", 8)
    run("1.00  # a comment", 16)
    with pytest.raises(CuriobenchError, match=r"task\.source_hash"):
        run("2.0", 24)
    assert curiobench.load("out")[["step", "score"]].to_numpy().tolist() == [[16, 1]]


@pytest.mark.slow
def test_trainer_runs_the_current_code_of_the_named_module(tmp_path):
    first, second = write_package(tmp_path, "first", 1.0), write_package(tmp_path, "second", 2.0)
    assert [compute_score(task) for task in (first, second, first)] == [1, 2, 1]
    assert compute_score(write_package(tmp_path, "first", 3.0)) == 3


def test_protocol_without_a_source_hash_still_matches(tmp_path):
    protocol = make_cell(write_package(tmp_path, "my_envs", 1.0), "ppo").protocol
    settings = {k: v for k, v in protocol.settings.items() if k != "task.source_hash"}
    assert len(settings) < len(protocol.settings)
    assert RunProtocol(settings).describe_difference(protocol) is None


def test_library_environment_has_no_source_hash():
    assert "task.source_hash" not in make_cell("gym:gymnasium:CartPole-v1", "ppo").protocol.settings


def test_error_in_the_module_names_its_line(tmp_path):
    with pytest.raises(CuriobenchError, match=r"rewards\.py, line 1.*\s+ZeroDivisionError"):
        make_cell(write_package(tmp_path, "my_envs", "1 / 0"), "ppo")


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["OneStep-v0", "CartPole-v1"])
def test_check_cells_rejects_an_id_that_the_caller_registered(env_id, monkeypatch):
    spec = replace(gymnasium.spec("CartPole-v1"), id=env_id, max_episode_steps=7)
    monkeypatch.setitem(gymnasium.registry, env_id, spec)
    with pytest.raises(CuriobenchError, match=f"calling program.*gym:MODULE:{env_id}"):
        check_cells([make_cell(f"gym:{env_id}", "ppo")])


def test_stored_protocol_without_rescaling_disables_it():
    cell = make_cell("gym:Pendulum-v1", "ppo")
    settings = dict(cell.protocol.settings)
    assert settings.pop("agent.rescale_actions") is True
    stored_cell = apply_stored_settings(cell, RunProtocol(settings))
    assert stored_cell.task.adapter == {"rescale_actions": False}
