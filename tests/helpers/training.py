"""Factories of small cells, trainers, specs and batches."""

from contextlib import closing
from textwrap import dedent

import numpy as np
import torch
from gymnasium import spaces

from curiobench import Spec, Transitions, registry
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.config.overrides import find_matching_keys

# Applied where a method has the setting, so that every code path runs in a fraction of a second.
TINY = {
    "agent.num_envs": "2",
    "agent.rollout_steps": "32",
    "agent.learning_starts": "32",
    "agent.replay_steps": "256",
    "agent.minibatches": "2",
    "bonus.minibatches": "2",
    "bonus.warmup_steps": "64",
    "bonus.replay_steps": "256",
    "bonus.train_every": "1",
    "bonus.batch_size": "16",
    "bonus.warmup_pairs": "0.5",
    "bonus.online_pairs": "0.5",
    "bonus.memory_size": "8",
}


def make_cell(task, method, tiny=True, **changes):
    resolved = resolve_method(method)
    tiny_settings = {
        key: text for key, text in TINY.items() if tiny and find_matching_keys(key, resolved.types)
    }
    resolved = resolved.override_settings(
        tiny_settings | {key: str(value) for key, value in changes.items()}
    )
    return resolve_cell(registry.find_task(task), resolved)


def make_trainer(task, method, seed=0, device="cpu", **changes):
    resolved = make_cell(task, method, **changes)
    return closing(resolved.trainer(resolved, seed, torch.device(device)))


def train_rollouts(run, rollouts):
    return [run.advance() for _ in range(rollouts)]


def get_weights(run):
    return torch.cat([parameter.detach().flatten() for parameter in run.agent.parameters()])


def make_vector_spec(size=2, num_envs=1, actions=3, settings=None):
    torch.manual_seed(0)
    return Spec(
        observation_space=spaces.Box(-np.inf, np.inf, (size,)),
        action_space=spaces.Discrete(actions),
        num_envs=num_envs,
        generator=torch.Generator().manual_seed(0),
        settings=settings,
    )


def make_transitions(states, ends=(), actions=None):
    """One environment's transitions through `states`; `ends` are the steps that end episodes."""
    states = torch.as_tensor(np.asarray(states), dtype=torch.float32).reshape(len(states), 1, -1)
    done = torch.zeros(len(states) - 1, 1, dtype=torch.bool)
    done[list(ends)] = True
    action = torch.zeros_like(done).long() if actions is None else torch.as_tensor(actions)[:, None]
    return Transitions(states[:-1], action, states[1:], done, torch.zeros_like(done))


def write_files(directory, files):
    """Write each source text, dedented, at its path relative to `directory`."""
    for name, source in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(source))
