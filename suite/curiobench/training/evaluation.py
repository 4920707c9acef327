"""Run a trained policy without learning, and score a fixed number of episodes."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from curiobench.agents.base import Agent
from curiobench.agents.common.policy_actor import RolloutActor
from curiobench.agents.common.rollout import Actor
from curiobench.agents.on_policy import OnPolicyAgent
from curiobench.config.cell import CellConfig
from curiobench.envs.base import make_env
from curiobench.envs.minigrid.bank import HELD_OUT_SEEDS, TRAINING_SEEDS
from curiobench.envs.minigrid.loading import load_bank
from curiobench.errors import CuriobenchError
from curiobench.learning.tensors import stack_columns
from curiobench.registry import Task
from curiobench.registry.tasks import make_held_out_task
from curiobench.training.recorder import Recorder

_MAX_ENV_COUNT = 16
_STEPS_PER_RECORD = 16
_SPAWN_KEY = 1_000  # a run's own seed sequences have the first few spawn keys


class Policy:
    """A trained policy on the CPU, from observations to actions. `load_policy` returns one.

    Attributes:
        observation_space: The observations that the agent was trained on.
        action_space: The agent's actions. Continuous ones are not clipped to it.
    """

    def __init__(self, agent: Agent, greedy: bool, seed: int) -> None:
        """The policy takes ownership of `agent`, and replaces its RNG."""
        self.observation_space = agent.spec.observation_space
        self.action_space = agent.spec.action_space
        agent.generator = torch.Generator().manual_seed(seed)
        self._agent = agent
        self._greedy = greedy
        self._actor: Actor | None = None

    def reset(self) -> None:
        """Start new episodes: clear the recurrent state, and allow another batch size."""
        self._actor = None

    def __call__(self, obs: ArrayLike, done: ArrayLike = False) -> np.ndarray:
        """Select the next actions.

        Args:
            obs: One observation, or a batch with one for each environment.
            done: For each environment, whether `obs` is the first of a new episode. This clears
                that environment's recurrent state.

        Returns:
            One action, or a batch of them.

        Raises:
            CuriobenchError: `obs` has another shape than `observation_space`, or the batch size
                changed without a `reset`.
        """
        batch = np.array(obs, self.observation_space.dtype, order="C")
        shape = self.observation_space.shape
        is_single = batch.shape == shape
        batch = batch[None] if is_single else batch
        if batch.shape[1:] != shape:
            raise CuriobenchError(
                f"obs must have shape {shape}, or be a batch of that shape, got {batch.shape}."
            )
        actor = self._actor = self._actor or self._make_actor(len(batch))
        if len(batch) != self._agent.spec.num_envs:
            raise CuriobenchError(
                f"The batch size changed from {self._agent.spec.num_envs} to {len(batch)}. Call "
                "reset() first."
            )
        actions = actor(batch, np.full(len(batch), done, bool))
        if isinstance(actor, RolloutActor):  # it stores each step's outputs for learning
            del actor.outputs[:], actor.hidden_states[:-1]
        return actions[0] if is_single else actions

    def _make_actor(self, env_count: int) -> Actor:
        agent = self._agent
        agent.spec = replace(agent.spec, num_envs=env_count, generator=agent.generator)
        if isinstance(agent, OnPolicyAgent):
            hidden_state = torch.zeros(env_count, agent.network.hidden_state_size)
            return agent.make_actor(hidden_state, greedy=self._greedy)
        return agent.make_actor(greedy=self._greedy)


def make_evaluation_seeds(run_seed: int, seed: int) -> tuple[np.random.SeedSequence, int]:
    """Return the seeds of the environments and of the policy, which no training run uses.

    They do not depend on the method, so runs of one seed are evaluated on the same levels.
    """
    env_seed, policy_seed = np.random.SeedSequence(run_seed, spawn_key=(_SPAWN_KEY, seed)).spawn(2)
    return env_seed, int(policy_seed.generate_state(1)[0])


def run_episodes(
    policy: Policy, cell: CellConfig, env_seed: np.random.SeedSequence, episode_count: int
) -> pd.DataFrame:
    """Return the `env`, `score` and `length` of `episode_count` episodes on `cell.task`.

    Each environment's number of episodes is fixed in advance. Taking the first episodes to finish
    would favour short ones.
    """
    env_count = min(episode_count, _MAX_ENV_COUNT)
    quotas = np.bincount(np.arange(episode_count) % env_count)
    recorder = Recorder(cell.task, env_count)
    finished_counts, done = np.zeros(env_count, int), np.zeros(env_count, bool)
    policy.reset()
    with cell.activate_task_code():
        env = make_env(cell.task, env_count, env_seed)
    with closing(env):
        while (finished_counts < quotas).any():
            rows = []
            for _ in range(_STEPS_PER_RECORD):
                step = env.step(policy(env.obs, done))
                done = step.terminated | step.truncated
                finished_counts += done
                rows.append((step.reward, step.terminated, step.truncated, step.position_id))
            recorder.record(*stack_columns(rows))
    episodes = pd.DataFrame(recorder.build_tables()["episodes"])
    episodes["score"] = episodes[recorder.score_column]
    is_counted = episodes.groupby("env").cumcount() < quotas[episodes["env"]]
    return episodes.loc[is_counted, ["env", "score", "length"]].reset_index(drop=True)


def describe_episodes(task: Task, held_out: bool) -> str:
    """Say how the episodes of an evaluation on `task` differ from those of training."""
    if make_held_out_task(task) is None:
        return "new seeds of the training task, which has no held-out levels"
    if not held_out:
        return "training levels"
    fraction = _compute_repeated_fraction(task.options["level"])
    remark = f", of which {fraction:.1%} equal a training level" if fraction else ""
    return f"held-out levels{remark}"


def _compute_repeated_fraction(level: str) -> float:
    """Return the fraction of held-out levels whose tiles and start are a training level's."""
    bank = load_bank(level)
    keys = [
        tiles.tobytes() + start.tobytes()
        for tiles, start in zip(bank.tiles, bank.starts, strict=True)
    ]
    training_keys = {keys[seed] for seed in TRAINING_SEEDS}
    return sum(keys[seed] in training_keys for seed in HELD_OUT_SEEDS) / len(HELD_OUT_SEEDS)
