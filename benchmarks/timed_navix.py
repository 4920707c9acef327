"""The `TimedProcess` script that trains Navix's PPO. It runs in an environment of its own.

A request has a MiniGrid `level`, the `steps` to time, and our agent's `settings`. Navix gets our
view of 7×7×3 values, batch shapes and number of passes. Its network is its default: separate
actor and critic, each with two hidden layers of 64, where ours share those layers.
"""

import json
import sys
import time
from itertools import groupby

import jax
import navix
from navix.agents import PPO, ActorCritic, PPOHparams


def compile_training(level, steps, settings):
    """Return a compiled function from an RNG key to a training run of `steps` steps."""
    view = navix.observations.symbolic_first_person
    env = navix.make(level.replace("MiniGrid", "Navix"), observation_fn=view)
    env = env.replace(
        observation_fn=lambda state: view(state).ravel(),
        observation_space=env.observation_space.replace(shape=(7 * 7 * 3,)),
    )
    hyperparameters = PPOHparams(
        budget=steps,
        num_envs=settings["agent"]["num_envs"],
        num_steps=settings["agent"]["rollout_steps"],
        num_minibatches=settings["agent"]["minibatches"],
        num_epochs=settings["agent"]["epochs"],
    )
    network = ActorCritic(action_dim=len(env.action_set))
    agent = PPO(hparams=hyperparameters, network=network, env=env)
    return jax.jit(agent.train).lower(jax.random.PRNGKey(0)).compile()


if __name__ == "__main__":
    for request, turns in groupby(map(json.loads, sys.stdin)):
        train = compile_training(**request)
        for seed, _ in enumerate(turns):
            start = time.process_time()
            jax.block_until_ready(train(jax.random.PRNGKey(seed)))
            print("result", request["steps"], time.process_time() - start, flush=True)
