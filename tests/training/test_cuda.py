"""These run only where there is a GPU."""

import math

import pytest
import torch

from curiobench import registry
from curiobench.agents.common.rollout import collect_rollout, make_random_actor
from curiobench.checking.synthetic import round_trip_checkpoint
from curiobench.learning import cuda_graphs
from helpers.training import get_weights, make_trainer, train_rollouts

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

CELLS = [
    ("vizdoom-sparse", "ppo+icm"),
    ("vizdoom-sparse", "ppo+icm-pixels"),
    ("vizdoom-sparse", "ppo+eco"),
    ("vizdoom-sparse-paper", "ppo+eco"),
    ("montezuma", "ppo+rnd"),
    ("montezuma", "ppo+dynamics"),
    ("montezuma-paper", "ppo+rnd"),
]


@pytest.fixture(autouse=True)
def deterministic_kernels():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


@pytest.mark.parametrize(("task", "method"), CELLS)
def test_cuda_graphs_match_eager_training(task, method, monkeypatch):
    def train():
        with make_trainer(task, method, device="cuda") as run:
            return train_rollouts(run, 6)[-1], get_weights(run)

    metrics, graphed = train()
    monkeypatch.setattr(cuda_graphs, "_EAGER_CALLS", 10**9)
    expected, eager = train()
    assert metrics == pytest.approx(expected, rel=1e-3, abs=1e-4)
    torch.testing.assert_close(graphed, eager, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("task", "method"), CELLS)
def test_updates_never_synchronise_with_the_gpu(task, method):
    def forbid_synchronisation(function):
        def call(argument):
            torch.cuda.set_sync_debug_mode("error")
            try:
                return function(argument)
            finally:
                torch.cuda.set_sync_debug_mode("default")

        return call

    with make_trainer(task, method, device="cuda") as run:
        train_rollouts(run, 5)
        before = get_weights(run)
        run.agent.learn = forbid_synchronisation(run.agent.learn)
        run.bonus.update = forbid_synchronisation(run.bonus.update)
        run.advance()
        assert not torch.equal(get_weights(run), before)


@pytest.mark.parametrize("method", [f"{agent}+rnd" for agent in ("ppo", "a2c", "dqn", "reinforce")])
def test_agent_trains_with_many_environments(method):
    options = {"num_envs": 40, "rollout_steps": 2, "device": "cuda"}
    with make_trainer("gym:CartPole-v1", method, **options) as run:
        before = get_weights(run)
        train_rollouts(run, 20)
        assert get_weights(run).isfinite().all()
        assert not torch.equal(get_weights(run), before)


@pytest.mark.parametrize("bonus", [b.id for b in registry.BONUSES.values() if not b.task_settings])
def test_bonus_trains_on_cuda(bonus):
    with make_trainer("montezuma", f"ppo+{bonus}", device="cuda") as run:
        assert math.isfinite(train_rollouts(run, 6)[-1]["bonus_mean"])


@pytest.mark.parametrize("method", ["ppo+icm", "ppo+eco", "ppo+rnd", "ppo+noveld"])
def test_cuda_checkpoint_gives_the_same_bonus_on_the_cpu(method):
    with (
        make_trainer("vizdoom-dense", method, device="cuda") as gpu,
        make_trainer("vizdoom-dense", method) as cpu,
    ):
        train_rollouts(gpu, 5)
        cpu.restore(round_trip_checkpoint(gpu.snapshot()))
        rewards = []
        for run in (gpu, cpu):
            batch, _ = collect_rollout(
                run.env, make_random_actor(run.agent.spec), 8, run.agent.device
            )
            rewards.append(run.bonus.reward(batch).cpu())
        torch.testing.assert_close(*rewards, atol=1e-2, rtol=1e-2)
