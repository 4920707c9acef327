import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from hypothesis import given
from hypothesis import strategies as st

from curiobench import CuriobenchError
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.envs.gym_actions import ActionConverter
from curiobench.envs.gym_adapter import GymEnv, GymVectorEnv, check_gym_task
from curiobench.envs.gym_observations import ObservationConverter
from curiobench.registry import find_task

VECTOR, CHOICE = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)


class StubEnv(gymnasium.Env):
    """Returns `obs`, or else random observations, and `compute_reward(action)`."""

    def __init__(self, observations=VECTOR, actions=CHOICE, obs=None, compute_reward=lambda _: 1):
        self.observation_space, self.action_space = observations, actions
        self.obs, self.compute_reward = obs, compute_reward

    def get_obs(self):
        return self.observation_space.sample() if self.obs is None else self.obs

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.get_obs(), {}

    def step(self, action):
        return self.get_obs(), self.compute_reward(action), False, False, {}


@pytest.fixture
def register_stub(monkeypatch):
    def register(max_episode_steps=5, **options):
        spec = EnvSpec("Stub-v0", lambda: StubEnv(**options), max_episode_steps=max_episode_steps)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return register


def make_byte_box(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def train(env_id, method, steps):
    cell = resolve_cell(find_task(f"gym:{env_id}"), resolve_method(method))
    with closing(cell.trainer(cell, 0, torch.device("cpu"))) as trainer:
        while trainer.progress < steps:
            trainer.advance()
        return trainer.build_tables()


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Box(-np.inf, np.inf, (4,), np.float64), (4,)),
        (spaces.Box(0, 9, (), np.int64), (1,)),
        (make_byte_box(128), (128,)),
        (spaces.Box(-np.inf, np.inf, (5, 5)), (25,)),
        (spaces.Box(-1000, 1000, (5, 6)), (30,)),
        (spaces.Box(0, 1, (50, 40)), (2000,)),
        (spaces.Box(-10, 10, (3, 40, 40)), (4800,)),
        (spaces.Box(0, 1, (10, 10, 4), bool), (400,)),
        (make_byte_box(8, 8), (64,)),
        (spaces.Discrete(5, start=2), (5,)),
        (spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(4), VECTOR]), (12,)),
        (spaces.Dict(view=make_byte_box(7, 7, 3), mission=spaces.Text(5)), (147,)),
        (make_byte_box(40, 50, 3), (40, 50, 3)),
        (make_byte_box(4, 40, 50), (40, 50, 4)),
        (make_byte_box(40, 50), (40, 50, 1)),
        (make_byte_box(2, 40, 50, 3), (40, 50, 6)),
        (make_byte_box(7, 7, 3), (42, 42, 3)),
        (make_byte_box(210, 160, 5), (84, 84, 5)),
        (make_byte_box(20, 200), (40, 84, 1)),
        (spaces.Box(0, 1, (84, 84)), (84, 84, 1)),
        (spaces.Dict(a=make_byte_box(200, 200, 3), b=make_byte_box(50, 50), c=CHOICE), (84, 84, 6)),
    ],
)
def test_observations_become_float_vector_or_byte_image(space, shape):
    convert = ObservationConverter(space, "gym:Stub-v0")
    obs = convert(space.sample())
    assert (obs.shape, obs.dtype) == (shape, np.float32 if len(shape) == 1 else np.uint8)
    assert obs in convert.space


def test_nested_observation_is_one_hot_and_concatenated():
    space = spaces.Tuple([spaces.Discrete(3, start=1), spaces.Dict(x=spaces.Box(0, 9, (2,), int))])
    obs = ObservationConverter(space, "gym:Stub-v0")((2, {"x": np.array([0.5, 7])}))
    assert obs.tolist() == [0, 1, 0, 0.5, 7]


def test_float_channels_first_image_keeps_content():
    image = np.full((3, 40, 50), -1, np.float32)
    image[2, 5, 7] = 1
    obs = ObservationConverter(spaces.Box(-1, 1, image.shape), "gym:Stub-v0")(image)
    assert np.argwhere(obs).tolist() == [[5, 7, 2]]
    assert obs.max() == 255


def test_numbers_beside_image_become_constant_channels():
    space = spaces.Tuple([make_byte_box(40, 40), spaces.Box(-np.inf, np.inf, (3,))])
    values = np.array([0, np.e - 1, 1 - np.e**2])
    obs = ObservationConverter(space, "gym:Stub-v0")((np.full((40, 40), 9, np.uint8), values))
    assert (obs == [9, 128, 128 + 16, 128 - 32]).all()


@pytest.mark.parametrize(
    ("space", "action", "expected"),
    [
        (spaces.Discrete(3, start=-1), 0, -1),
        (spaces.Box(10, 20, (2, 2)), [-5, 0, 0.5, 5], [[10, 15], [17.5, 20]]),
        (spaces.Box(0, 10, (2,), np.int32), [-0.45, 9], [3, 10]),
        (spaces.Box(np.float32([0, 0]), np.float32([4, np.inf])), [0.5, 7], [3, 7]),
        (spaces.Box(-3e38, 3e38, (1,)), [0.5], [0.5]),
        (spaces.MultiDiscrete([2, 3], start=[0, 5]), 4, [1, 6]),
        (spaces.MultiBinary(3), 6, [1, 1, 0]),
        (spaces.MultiDiscrete([20, 20]), np.eye(40)[[3, 27]].sum(0), [3, 7]),
        (spaces.MultiBinary(9), [0, 1] * 8 + [1, 0], [1] * 8 + [0]),
    ],
)
def test_actions_map_to_expected_values(space, action, expected):
    converted = ActionConverter(space, "gym:Stub-v0")(action)
    assert converted in space
    np.testing.assert_array_equal(converted, expected)


LEAVES = st.sampled_from(
    [VECTOR, CHOICE, spaces.MultiBinary([2, 2]), spaces.MultiDiscrete([[3, 2]], start=[[1, -1]])]
)


@given(
    st.recursive(
        LEAVES,
        lambda children: (
            st.lists(children, min_size=1, max_size=3).map(spaces.Tuple)
            | st.dictionaries(st.sampled_from("abc"), children, min_size=1).map(spaces.Dict)
        ),
        max_leaves=4,
    )
)
@pytest.mark.slow
def test_nested_spaces_convert_to_valid_values(space):
    actions, observations = ActionConverter(space, ""), ObservationConverter(space, "")
    actions.space.seed(0)
    action = actions(actions.space.sample())
    assert action in space
    np.testing.assert_allclose(observations(action), spaces.flatten(space, action))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"observations": spaces.Sequence(CHOICE)}, "Sequence has no fixed shape"),
        ({"observations": spaces.Text(4)}, "has 0 numbers"),
        ({"observations": spaces.Box(-np.inf, np.inf, (400, 400))}, "to 100,000"),
        ({"observations": spaces.Tuple([make_byte_box(40, 40), spaces.Discrete(99)])}, "100 chan"),
        ({"actions": spaces.Text(4)}, "contains a Text space"),
        ({"obs": np.zeros(7)}, r"declares shape \(3,\).*shape \(7,\)"),
        ({"obs": np.array([0, np.nan, 0])}, "observation with NaN"),
        ({"observations": CHOICE, "obs": -1}, r"declares Discrete\(2\).*-1"),
        ({"observations": spaces.Dict(a=VECTOR), "obs": {"b": 1}}, "structure"),
        (
            {"observations": make_byte_box(40, 40, 3), "obs": np.full((40, 40, 3), 0.4)},
            "declares dtype uint8.*returned dtype float64",
        ),
        (
            {"observations": spaces.Box(0, 1, (40, 40, 3)), "obs": np.full((40, 40, 3), 90)},
            "float32 from 0 to 1.*int64 from 90",
        ),
        ({"compute_reward": lambda _: float("nan")}, "reward nan at step 1"),
        ({"compute_reward": lambda _: None}, "reward None"),
        ({"max_episode_steps": None, "obs": np.zeros(3)}, "no time limit"),
    ],
)
def test_check_gym_task_names_environment_and_cause(options, cause, register_stub):
    with pytest.raises(CuriobenchError, match=cause) as caught:
        check_gym_task(register_stub(**options))
    assert "gym:Stub-v0" in str(caught.value)


@pytest.mark.parametrize(
    ("env_id", "cause"),
    [
        ("CartPol-v1", "Did you mean.*CartPole"),
        ("CartPole-v9", "Unknown task"),
        ("absent_package:Maze-v0", "package that is missing"),
        ("", "cannot make"),
    ],
)
def test_check_gym_task_rejects_unknown_id(env_id, cause):
    with pytest.raises(CuriobenchError, match=cause):
        check_gym_task(env_id)


def test_check_gym_task_describes_conversions(register_stub):
    assert check_gym_task("CartPole-v1") == {
        "adapter": {},
        "interface": "observations Box(4) as a vector of 4; "
        "actions Discrete(2) as 2 discrete actions",
    }
    assert check_gym_task("Pendulum-v1")["adapter"] == {"rescale_actions": True}
    assert check_gym_task(register_stub(observations=make_byte_box(40, 40, 3)))["pixels"]


def test_released_conversions_remain_available(register_stub):
    env_id = register_stub(observations=spaces.Box(-9, 9, (6, 6)), actions=spaces.Box(0, 4, (1,)))
    env = GymEnv(env_id, rescale_actions=False, flatten_tables=False)
    assert env.observation_space.shape == (36, 36, 1)
    assert env.actions([0.5]).tolist() == [0.5]


def test_module_in_working_directory_registers_task(tmp_path, monkeypatch):
    (tmp_path / "own_envs.py").write_text(
        "import gymnasium\ngymnasium.register('Own-v0', gymnasium.spec('Acrobot-v1').entry_point)"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert GymEnv("own_envs:Own-v0").reset(0).shape == (6,)


def test_restore_reproduces_next_step():
    actions = np.random.default_rng(0).normal(size=(210, 2, 1)).astype(np.float32)
    first, second = (GymVectorEnv([1, 2], "Pendulum-v1") for _ in range(2))
    for action in actions[:-1]:
        first.step(action)
    second.restore(first.snapshot())
    np.testing.assert_array_equal(first.step(actions[-1]).obs, second.step(actions[-1]).obs)


@pytest.mark.slow
def test_ppo_learns_cartpole():
    curve = train("CartPole-v1", "ppo", 36_000)["curves"]
    score = curve["score_sum"] / curve["episodes"]
    assert score[0] < 30
    assert score[-1] > 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("actions", "compute_reward", "min_score"),
    [
        (spaces.Box(10, 20, (1,)), lambda action: (action[0] - 10) / 10, 4.3),
        (spaces.MultiDiscrete([2, 3]), lambda action: action[0], 4.3),
        (spaces.MultiBinary(12), lambda action: np.mean(action == [0, 1] * 6), 3.1),
    ],
    ids=["offset", "combinations", "scores"],
)
def test_ppo_learns_converted_actions(actions, compute_reward, min_score, register_stub):
    env_id = register_stub(actions=actions, compute_reward=compute_reward, obs=np.ones(3))
    curve = train(env_id, "ppo", 24_000)["curves"]
    score = curve["score_sum"] / curve["episodes"]
    assert score[0] == pytest.approx(2.5, abs=0.2)
    assert score[-1] > min_score


@pytest.mark.slow
@pytest.mark.parametrize(
    "env_id",
    ["FrozenLake-v1", "Blackjack-v1", "MiniGrid-Empty-5x5-v0", "VizdoomBasic-MultiBinary-v1"],
)
def test_library_environments_train_without_wrapper(env_id, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # ViZDoom writes its configuration there
    episodes = train(env_id, "ppo+icm[num_envs=1,rollout_steps=104]", 312)["episodes"]
    assert episodes["bonus_return"].any()


@pytest.mark.parametrize(("bonus", "extra"), [("icm", ""), ("rnd", ",warmup_steps=32")])
@pytest.mark.slow
def test_bonuses_train_on_small_images_with_continuous_actions(bonus, extra, register_stub):
    env_id = register_stub(observations=make_byte_box(3, 6, 6), actions=spaces.Box(-1, 1, (2, 2)))
    episodes = train(env_id, f"ppo+{bonus}[num_envs=2,rollout_steps=16{extra}]", 64)["episodes"]
    assert set(episodes["return"]) == {5}
    assert episodes["bonus_return"].any()
