"""Train Stable-Baselines3's PPO on curiobench's tasks, and record runs that `compare` accepts.

python examples/stable_baselines3_run.py results/sb3
curiobench compare results/sb3
"""

import argparse
from pathlib import Path

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from curiobench import RecordRun

TASKS = ["keycorridor-dense", "keycorridor-sparse", "keycorridor-very-sparse"]


def train(task: str, seed: int, steps: int, out: Path) -> None:
    envs = make_vec_env(
        f"curiobench.gym:curiobench/{task}-v0",
        n_envs=8,
        wrapper_class=lambda env: RecordRun(env, out, method="sb3-ppo", seed=seed),
    )
    PPO("MlpPolicy", envs, n_steps=256, batch_size=256, seed=seed, device="cpu").learn(steps)
    envs.close()  # stores the run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the results directory")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--steps", type=int, default=300_000)
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for task in arguments.tasks:
            train(task, seed, arguments.steps, arguments.out)
            print(f"Recorded {task}, seed {seed}.")


if __name__ == "__main__":
    main()
