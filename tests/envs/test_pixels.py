"""ViZDoom and Atari, on the real simulators."""

from contextlib import closing

import numpy as np
import pytest
from vizdoom import GameVariable

from curiobench.envs import atari, doom
from curiobench.envs.base import make_env
from curiobench.envs.frame_stack import FrameStack
from curiobench.learning.serialisation import deserialise, serialise
from curiobench.registry import TASKS
from curiobench.registry.tasks import ATARI

NOOP, FORWARD, RIGHT, LEFT = range(4)
VEST = np.array([1040, -352])


def open_task(task):
    return closing(make_env(TASKS[task], 1, np.random.SeedSequence(0)))


def get_pose(single_env):
    variables = (GameVariable.POSITION_X, GameVariable.POSITION_Y, GameVariable.ANGLE)
    return np.array([single_env.engine.get_game_variable(variable) for variable in variables])


def test_frame_stack_holds_last_four_frames_oldest_first():
    stack = FrameStack(2)
    assert stack.start(np.full((8, 6), 9, np.uint8))[0, 0].tolist() == [9, 9, 9, 9]
    for level in (1, 2, 255):
        frames = stack.push(np.full((8, 6), level, np.uint8))
    assert (frames == [9, 1, 2, 255]).all()


@pytest.mark.parametrize(("shape", "size"), [((210, 160), 84), ((120, 160), 42)])
def test_frame_stack_weights_every_screen_row_at_paper_sizes(shape, size):
    for row in np.eye(shape[0], dtype=np.uint8):
        screen = np.repeat(255 * row[:, None], shape[1], axis=1)
        assert FrameStack(size).start(screen).any()


@pytest.mark.parametrize(
    ("task", "x", "y", "heading", "tolerance"),
    [("vizdoom-sparse", 240, -176, 1.8, 1.8), ("vizdoom-very-sparse", 544, -672, 180, 3.6)],
)
@pytest.mark.slow
def test_doom_fixed_spawns_match_engine_position(task, x, y, heading, tolerance):
    with open_task(task) as env:
        (single_env,), poses = env.envs, []
        for seed in range(12):
            single_env.reset(seed)
            poses.append(get_pose(single_env))
            single_env.step(LEFT)
    xs, ys, headings = np.transpose(poses)
    assert np.abs([xs - x, ys - y]).max() < 0.5
    assert np.abs((headings - heading + 180) % 360 - 180).max() <= tolerance + 0.05
    assert np.ptp(headings) > 1


@pytest.mark.slow
def test_doom_dense_has_17_spawns_and_terminates_at_goal():
    with open_task("vizdoom-dense") as env:
        (single_env,), seeds = env.envs, {}
        for seed in range(120):
            single_env.reset(seed)
            seeds[tuple(get_pose(single_env)[:2].round())] = seed
        assert len(seeds) == 17
        single_env.reset(seeds[1039, -170])
        for _ in range(200):
            *position, angle = get_pose(single_env)
            dx, dy = VEST - position
            error = (np.degrees(np.arctan2(dy, dx)) - angle + 180) % 360 - 180
            _, reward, terminated, truncated = single_env.step(
                FORWARD if abs(error) < 12 else LEFT if error > 0 else RIGHT
            )
            if terminated:
                break
    assert (reward, terminated, truncated) == (1, True, False)


@pytest.mark.slow
def test_doom_truncates_after_525_steps():
    with open_task("vizdoom-very-sparse") as env:
        steps = [env.step(np.array([LEFT])) for _ in range(526)]
    assert [t for t, step in enumerate(steps, 1) if step.truncated[0]] == [525]
    assert not any(step.reward[0] or step.terminated[0] for step in steps)
    last = steps[524]
    assert (last.next_obs[..., -1] != last.next_obs[..., -2]).any()  # a real last image
    assert (last.obs == last.obs[..., :1]).all()  # and nothing of it in the next episode


def find_changed_pixels(env, action):
    before = env.render()
    env.step(np.array([action]))
    return (env.render() != before).any(-1)


@pytest.mark.slow
def test_doom_tv_changes_on_action_and_noise_on_every_step():
    with open_task("vizdoom-noisy-tv") as env:
        assert not find_changed_pixels(env, NOOP).any()
        switched = find_changed_pixels(env, doom.TV_ACTION)
        assert switched[60:, 80:].mean() > 0.98
        assert switched.sum() == switched[60:, 80:].sum()
        assert not find_changed_pixels(env, NOOP).any()
    with open_task("vizdoom-noise") as env:
        assert find_changed_pixels(env, NOOP).mean() == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("task", ["vizdoom-dense", "vizdoom-noisy-tv", "montezuma"])
@pytest.mark.slow
def test_restore_reproduces_later_episode_exactly(task):
    with open_task(task) as env, open_task(task) as copy:
        actions = np.random.default_rng(0).integers(env.action_space.n, size=(1000, 1))
        episode_count = sum(
            step.terminated[0] | step.truncated[0] for step in map(env.step, actions[:950])
        )
        copy.restore(deserialise(serialise(env.snapshot())))
        for action in actions[950:]:
            np.testing.assert_equal(copy.step(action), env.step(action))
    assert episode_count


def test_montezuma_starts_in_room_1_and_continues_after_life_loss():
    with open_task("montezuma") as env:
        (single_env,), lives, rooms = env.envs, set(), set()
        while not (step := env.step(np.array([3]))).terminated[0]:  # right, off the platform
            lives.add(single_env.ale.lives())
            rooms.add(step.position_id[0])
    assert len(lives) >= 5
    assert rooms == {1}


@pytest.mark.slow
def test_atari_repeats_action_on_quarter_of_frames():
    class Spy:
        def __init__(self, ale):
            self.ale, self.pressed = ale, []

        def act(self, action):
            self.pressed.append(action.value)
            return self.ale.act(action)

        def __getattr__(self, name):
            return getattr(self.ale, name)

    single_env = atari.AtariEnv("montezuma_revenge")
    single_env.ale = Spy(single_env.ale)
    single_env.reset(0)
    for step in range(600):
        single_env.step(step % 2)
    frames = np.reshape(single_env.ale.pressed, (600, 4))
    assert np.mean(frames[1:, 0] != np.arange(1, 600) % 2) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("task", ATARI, ids=lambda task: task.id)
@pytest.mark.slow
def test_atari_observations_change_with_actions(task):
    with open_task(task.id) as env:
        start = env.obs.copy()
        for action in np.random.default_rng(0).integers(env.action_space.n, size=(100, 1)):
            step = env.step(action)
    assert step.obs.shape == (1, 42, 42, 4)
    assert (step.obs != start).any()
    assert (step.position_id is not None) == (task.id in ("montezuma", "pitfall"))
