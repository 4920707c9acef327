"""The peers: Stable-Baselines3 and RLeXplore, given our networks and batch shapes."""

from inspect import signature
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import torch
from gymnasium import make, spaces
from gymnasium.wrappers import FlattenObservation, TransformObservation
from rllte.xplore import reward as rlexplore
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecTransposeImage
from torch import nn

from curiobench.envs.base import make_env


def make_encoder(shape, features, hidden=(64,)):
    """Our encoder's layers, as a user of the peers would write them."""
    if len(shape) == 1:
        sizes = [*shape, *hidden]
        layers = [m for pair in pairwise(sizes) for m in (nn.Linear(*pair), nn.ReLU())]
        return nn.Sequential(*layers, nn.Linear(sizes[-1], features))
    return nn.Sequential(
        nn.Conv2d(shape[0], 32, 6, 3),
        nn.LeakyReLU(),
        nn.Conv2d(32, 64, 3, 2),
        nn.LeakyReLU(),
        nn.Flatten(),
        nn.Linear(64 * 6 * 6, features),
    )


class Trunk(BaseFeaturesExtractor):
    def __init__(self, space, hidden):
        super().__init__(space, hidden[-1])
        self.layers = nn.Sequential(make_encoder(space.shape, hidden[-1], hidden[:-1]), nn.ReLU())

    def forward(self, obs):
        return self.layers(obs)


def make_minigrid_envs(task, count):
    from minigrid.wrappers import ImgObsWrapper

    def make_single_env():
        return FlattenObservation(ImgObsWrapper(make(task.options["level"])))

    return DummyVecEnv([make_single_env] * count)


class CuriobenchVecEnv(VecEnv):
    """Our simulator behind SB3's interface, so that only the learners differ."""

    def __init__(self, task, count):
        self.env = make_env(task, count, np.random.SeedSequence(0))
        super().__init__(count, self.env.observation_space, self.env.action_space)

    def reset(self):
        return self.env.obs

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        step = self.env.step(self.actions)
        done = step.terminated | step.truncated
        infos = [{} for _ in done]
        for index in np.flatnonzero(done):
            infos[index] = {
                "terminal_observation": step.next_obs[index],
                "TimeLimit.truncated": step.truncated[index],
            }
        return step.obs, step.reward.copy(), done, infos

    def close(self):
        self.env.close()

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    set_attr = env_method = env_is_wrapped = get_attr


def make_doom_envs(task, count):
    import vizdoom.gymnasium_wrapper

    screen = {
        "screen_resolution": vizdoom.ScreenResolution.RES_160X120,
        "screen_format": vizdoom.ScreenFormat.GRAY8,
    }

    def make_single_env():
        env = make("VizdoomMyWayHome-v1", frame_skip=4, max_buttons_pressed=1, **screen)
        space = spaces.Box(0, 255, (42, 42, 1), np.uint8)
        return TransformObservation(env, lambda obs: _resize_screen(obs["screen"]), space)

    return VecTransposeImage(VecFrameStack(DummyVecEnv([make_single_env] * count), 4))


def _resize_screen(screen):
    return cv2.resize(screen, (42, 42), interpolation=cv2.INTER_AREA)[..., None]


def make_atari_envs(task, count):
    import ale_py  # noqa: F401, registers the environments

    def make_single_env():
        env = make("ALE/MontezumaRevenge-v5", frameskip=1)
        return AtariWrapper(env, noop_max=0, screen_size=42, terminal_on_life_loss=False)

    return VecTransposeImage(VecFrameStack(DummyVecEnv([make_single_env] * count), 4))


SIMULATORS = {
    "minigrid": make_minigrid_envs,
    "curiobench": CuriobenchVecEnv,
    "gymnasium": lambda task, count: DummyVecEnv([lambda: make("MountainCar-v0")] * count),
    "vizdoom": make_doom_envs,
    "atari": make_atari_envs,
}


def make_bonus(name, observation_space, action_space, count, settings):
    """RLeXplore's bonus with our encoder instead of its larger one."""
    shape = observation_space.shape
    envs = SimpleNamespace(observation_space=observation_space, action_space=action_space)
    envs.unwrapped = SimpleNamespace(num_envs=count)
    options = {"obs_norm_type": "none", "latent_dim": settings.features}
    if hasattr(settings, "minibatches"):
        options["batch_size"] = 2048 // settings.minibatches

    def build(self, obs_shape, latent_dim, *_, **__):
        nn.Module.__init__(self)
        hidden = (64,) if tuple(obs_shape) == shape else (getattr(settings, "hidden", 256),)
        self.trunk = make_encoder(tuple(obs_shape), latent_dim, hidden)

    # Options that a bonus does not have are left out.
    bonus_class = getattr(rlexplore, name)
    options = {
        key: value for key, value in options.items() if key in signature(bonus_class).parameters
    }
    with patch.object(rlexplore.model.ObservationEncoder, "__init__", build):
        return bonus_class(envs, **options)


class AddBonus(BaseCallback):
    """RLeXplore's recipe for SB3: score each finished rollout and add to its advantages."""

    def __init__(self, name, settings, newest_frame):
        super().__init__()
        self.name, self.settings, self.newest_frame = name, settings, newest_frame

    def _init_callback(self):
        space = self.model.observation_space
        if self.newest_frame:
            space = spaces.Box(0, 255, (1, *space.shape[1:]), np.uint8)
        self.bonus = make_bonus(
            self.name, space, self.model.action_space, self.model.n_envs, self.settings
        )

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        obs = torch.as_tensor(buffer.observations)
        next_obs = torch.cat([obs[1:], torch.as_tensor(self.locals["new_obs"])[None]])
        if self.newest_frame:
            obs, next_obs = obs[:, :, -1:], next_obs[:, :, -1:]
        starts = torch.as_tensor(buffer.episode_starts)
        samples = {
            "observations": obs.float(),
            "next_observations": next_obs.float(),
            "actions": torch.as_tensor(buffer.actions),
            "rewards": torch.as_tensor(buffer.rewards),
            "terminateds": starts,
            "truncateds": starts,
        }
        bonus = self.bonus.compute(samples).numpy()
        for _ in range(self.settings.epochs - 1):
            self.bonus.update(samples)
        buffer.advantages += bonus
        buffer.returns += bonus


class Peer:
    """Trains a cell with the peers, one rollout at each call of `advance`."""

    def __init__(self, cell, simulator):
        settings, bonus = cell.settings["agent"], cell.method.bonus
        self.steps = 0
        self.rollout_size = settings.num_envs * settings.rollout_steps
        envs = SIMULATORS[simulator](cell.task, settings.num_envs)
        self.callback = None
        if cell.method.agent.id == "dqn":
            self.model = DQN(
                "MlpPolicy", envs, batch_size=settings.batch_size, learning_starts=0,
                train_freq=settings.rollout_steps, gradient_steps=settings.rollout_steps,
                buffer_size=settings.replay_steps, device="cpu",
                policy_kwargs={"net_arch": list(settings.hidden)},
            )  # fmt: skip
            return
        trunk = {
            "features_extractor_class": Trunk,
            "features_extractor_kwargs": {"hidden": settings.hidden},
        }
        self.model = PPO(
            "MlpPolicy", envs, n_steps=settings.rollout_steps,
            batch_size=self.rollout_size // settings.minibatches,
            n_epochs=settings.epochs, ent_coef=settings.entropy_weight, device="cpu",
            policy_kwargs={"net_arch": [], **trunk},
        )  # fmt: skip
        if bonus:
            newest_frame = bonus.id == "rnd" and cell.task.pixels
            self.callback = AddBonus(bonus.id.upper(), cell.settings["bonus"], newest_frame)
            self.callback.init_callback(self.model)
            self.callback._init_callback = lambda: None  # `learn` would build the bonus again

    def advance(self):
        self.model.learn(
            self.rollout_size, self.callback, log_interval=None, reset_num_timesteps=False
        )
        self.steps += self.rollout_size

    def close(self):
        self.model.env.close()
