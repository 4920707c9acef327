"""Measure each task's `random_success`: the success rate of a uniform random policy.

    python benchmarks/densities.py EPISODES TASK...

Every environment runs the same number of episodes, so that short ones are not over-represented.
"""

import sys
from contextlib import closing

import numpy as np

from curiobench.envs.base import make_env
from curiobench.registry import find_task


def count_successes(task, num_envs, episodes_per_env):
    rng, episode_counts, success_count = np.random.default_rng(0), np.zeros(num_envs, int), 0
    is_rewarded = np.zeros(num_envs, bool)
    with closing(make_env(task, num_envs, np.random.SeedSequence(0))) as env:
        while (is_counted := episode_counts < episodes_per_env).any():
            step = env.step(rng.integers(env.action_space.n, size=num_envs))
            done = step.terminated | step.truncated
            is_rewarded |= step.reward > 0
            success_count += (is_rewarded & done & is_counted).sum()
            is_rewarded &= ~done
            episode_counts += done
    return success_count


if __name__ == "__main__":
    for task in map(find_task, sys.argv[2:]):
        num_envs = 8 if task.pixels else 250
        episodes_per_env = max(1, int(sys.argv[1]) // num_envs)
        success_count = count_successes(task, num_envs, episodes_per_env)
        episode_count = num_envs * episodes_per_env
        rate = success_count / episode_count
        print(f"{task.id}: {success_count} of {episode_count}, {rate:.2g}", flush=True)
