"""Short seeded training runs on a toy environment, and their recorded statistics.

Run this file to record the cases that regression.json lacks, after adding a method or raising a
`revision`. It never overwrites the statistics of an unchanged revision.
"""

import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
from gymnasium import spaces

from curiobench import Spec, registry
from curiobench.agents.common.rollout import collect_rollout, make_random_actor
from curiobench.config.method import resolve_method
from curiobench.envs.base import Step

RECORD_PATH = Path(__file__).with_name("regression.json")
ROLLOUT_COUNT = 3
STATISTIC_NAMES = ("loss", "entropy", "bonus_mean", "bonus_loss")

# Each is applied where the method has the setting. The learning rates and weights are large, so
# that a change to one update or one loss term shows in the next rollout's statistics.
AGENT_SETTINGS = {
    "num_envs": 3,
    "rollout_steps": 16,
    "hidden": (8,),
    "recurrent_size": 8,
    "learning_rate": 0.02,
    "bonus_weight": 0.3,
    "entropy_weight": 0.1,
    "epochs": 2,
    "minibatches": 2,
    "clip": 0.05,
    "batch_size": 16,
    "replay_steps": 120,
    "learning_starts": 0,
    "target_every": 2,
    "epsilon_decay": 100,
}
BONUS_SETTINGS = {
    "features": 8,
    "hidden": 8,
    "learning_rate": 0.003,
    "minibatches": 2,
    "warmup_steps": 48,
    "memory_size": 6,
    "neighbours": 3,
    "bits": 8,
    "batch_size": 32,
    "replay_steps": 120,
    "near_steps": 2,
    "gap_factor": 2,
    "warmup_pairs": 2.0,
    "online_pairs": 1.0,
}

CASES = [
    *(("vector", agent.id) for agent in registry.methods.AGENTS),
    *(("vector", f"ppo+{bonus_id}") for bonus_id in registry.BONUSES),
    ("vector", "ppo+rnd[bonus_scaling=deviation,two_streams=false,recurrence=gru]"),
    ("vector", "dqn+rnd[bonus_scaling=mean,bonus_replay=rescore,monte_carlo_weight=0.2]"),
    ("vector", "reinforce+icm[baseline=false]"),
    ("continuous", "ppo+icm"),
    ("image", "dqn[learning_rate=0.002]"),  # at 0.02, Adam amplifies rounding errors
    *(("image", f"ppo+{name}[layer_norm=true]") for name in ("cts", "icm", "icm-pixels", "rnd")),
]


class RingEnv:
    """Deterministic walks on a ring. Position 3 terminates with reward 1; step 12 truncates."""

    POSITION_COUNT = 11

    def __init__(self, kind, num_envs):
        shape = (18, 18, 2) if kind == "image" else (5,)
        phases = np.outer(np.arange(1, self.POSITION_COUNT + 1), np.arange(1, np.prod(shape) + 1))
        values = (phases * 37 % 251).reshape(-1, *shape)
        if kind == "image":
            self.observations = values.astype(np.uint8)
            self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        else:
            self.observations = (values / 128 - 1).astype(np.float32)
            self.observation_space = spaces.Box(-1, 1, shape)
        self.action_space = spaces.Box(-1, 1, (2,)) if kind == "continuous" else spaces.Discrete(3)
        self.start_positions = -np.arange(num_envs) % self.POSITION_COUNT
        self.positions = self.start_positions
        self.episode_lengths = np.zeros(num_envs, int)
        self.visited_positions = []

    @property
    def obs(self):
        return self.observations[self.positions]

    def step(self, actions):
        moves = actions - 1 if actions.ndim == 1 else np.sign(actions.sum(1)).astype(int)
        positions = (self.positions + moves) % self.POSITION_COUNT
        self.visited_positions.append(positions)
        self.episode_lengths += 1
        terminated = positions == 3
        truncated = (self.episode_lengths == 12) & ~terminated
        self.positions = np.where(terminated | truncated, self.start_positions, positions)
        self.episode_lengths[terminated | truncated] = 0
        reward = terminated.astype(np.float32)
        return Step(
            self.obs, self.observations[positions], reward, terminated, truncated, positions
        )


def build_settings(method, owner, values):
    """Overlay the class defaults with `values` and the label's changes, but no tuned settings."""
    defaults = method.settings_classes[owner]()
    values = {field.name: values[field.name] for field in fields(defaults) if field.name in values}
    if owner == "bonus" and isinstance(getattr(defaults, "hidden", None), tuple):
        values["hidden"] = (values["hidden"],)
    for key, value in method.changes:
        if key.startswith(f"{owner}."):
            values[key.removeprefix(f"{owner}.")] = value
    return replace(defaults, **values)


def compute_statistics(kind, label):
    """Train for ROLLOUT_COUNT rollouts, and return each statistic's value in each rollout."""
    method = resolve_method(label)
    settings = build_settings(method, "agent", AGENT_SETTINGS)
    env = RingEnv(kind, settings.num_envs)

    def build_spec(seed, settings):
        torch.manual_seed(seed)
        return Spec(
            observation_space=env.observation_space,
            action_space=env.action_space,
            num_envs=AGENT_SETTINGS["num_envs"],
            generator=torch.Generator().manual_seed(seed + 100),
            settings=settings,
            frames=2 if kind == "image" else 1,
        )

    agent, bonus = method.agent_class(build_spec(0, settings)), None
    if method.bonus:
        bonus_settings = build_settings(
            method, "bonus", {**BONUS_SETTINGS, **method.bonus.settings}
        )
        bonus = method.bonus_class(build_spec(1, bonus_settings))
        if bonus.warmup_steps:
            batch, _ = collect_rollout(
                env, make_random_actor(agent.spec), settings.rollout_steps, agent.device
            )
            bonus.warm_up(batch)
    series = {}
    for _ in range(ROLLOUT_COUNT):
        statistics, _ = agent.train_rollout(env, bonus)
        for name in STATISTIC_NAMES:
            if name in statistics:
                series.setdefault(name, []).append(float(statistics[name]))
    series["position_mean"] = [float(np.mean(env.visited_positions))]  # depends on every action
    return series


def get_case_key(kind, label):
    method = resolve_method(label)
    records = filter(None, (method.agent, method.bonus))
    revisions = ", ".join(f"{record.id} revision {record.revision}" for record in records)
    return f"{label} on {kind} ({revisions})"


def read_records():
    return json.loads(RECORD_PATH.read_text())


def record_missing_cases():
    records, lines = read_records(), []
    for case in CASES:
        key = get_case_key(*case)
        series = records.get(key) or compute_statistics(*case)
        rounded = {name: [float(f"{x:.6g}") for x in values] for name, values in series.items()}
        lines.append(f"  {json.dumps(key)}: {json.dumps(rounded)}")
    RECORD_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    torch.set_num_threads(1)
    record_missing_cases()
