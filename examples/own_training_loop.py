"""Add a bonus to the rollouts of a plain training loop, in the style of CleanRL.

python examples/own_training_loop.py
"""

import gymnasium
import numpy as np

from curiobench.gym.intrinsic_reward import IntrinsicReward

TASK = "keycorridor-sparse"


def train(rollout_count: int = 10, rollout_steps: int = 128, num_envs: int = 4) -> np.ndarray:
    """Return the last rollout's rewards, bonus included."""
    envs = gymnasium.vector.SyncVectorEnv(
        [lambda: gymnasium.make(f"curiobench.gym:curiobench/{TASK}-v0")] * num_envs,
        autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP,  # a reset is not a transition
    )
    intrinsic_reward = IntrinsicReward(
        "noveld", envs.single_observation_space, envs.single_action_space, num_envs, task=TASK
    )
    obs, _ = envs.reset(seed=0)
    for _ in range(rollout_count):
        steps = []
        for _ in range(rollout_steps):
            action = envs.action_space.sample()  # your policy
            new_obs, reward, terminated, truncated, info = envs.step(action)
            next_obs = new_obs.copy()
            for index in np.flatnonzero(terminated | truncated):
                next_obs[index] = info["final_obs"][index]
            steps.append((obs, action, reward, next_obs, terminated, truncated))
            obs = new_obs
        columns = [np.array(column) for column in zip(*steps, strict=True)]
        rewards = columns[2] + intrinsic_reward.process_rollout(*columns)
        print(intrinsic_reward.metrics)  # compute advantages from `rewards`, and update the policy
    envs.close()
    return rewards


if __name__ == "__main__":
    train()
