"""The random policy: the lower bound that every method should exceed."""

import numpy as np

from curiobench.agents.base import Agent
from curiobench.agents.common.rollout import Actor, Stepper, make_random_actor
from curiobench.bonuses.base import Bonus, Statistics


class RandomAgent(Agent):
    def make_actor(self, *, greedy: bool = False) -> Actor:
        return make_random_actor(self.spec)

    def train_rollout(self, env: Stepper, bonus: Bonus | None) -> tuple[Statistics, np.ndarray]:
        act, shape = self.make_actor(), (self.settings.rollout_steps, self.spec.num_envs)
        for done in np.zeros(shape, bool):
            env.step(act(env.obs, done))
        return {}, np.zeros(shape)
