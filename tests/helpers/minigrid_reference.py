"""Drive the `minigrid` package and the compiled simulator with the same actions."""

import gymnasium
import minigrid  # noqa: F401, registers the levels
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC

from curiobench.places import place_cell


def make_reference(level, seed):
    reference = gymnasium.make(level).unwrapped
    reference.reset(seed=seed)
    return reference


def scale_codes(image):
    return (image * np.array([0.3, 0.3, 1.0], np.float32) - np.float32(0.3)).ravel()


def sample_random_actions(reference, rng):
    return rng.choice(7, size=50, p=[0.15, 0.15, 0.3, 0.15, 0.08, 0.15, 0.02]).tolist()


def plan_noisy_actions(reference, rng):
    """The path to the nearest subgoal, followed by up to two random actions."""
    plan = plan_to_subgoal(reference) or sample_random_actions(reference, rng)
    return plan + rng.integers(7, size=rng.integers(1, 3)).tolist()


def plan_to_subgoal(reference):
    """Search breadth-first for the nearest pose in which an action makes progress."""
    needed_objects = find_needed_objects(reference)
    start = (*map(int, reference.agent_pos), int(reference.agent_dir))
    plans, queue = {start: []}, [start]
    for pose in queue:
        x, y, direction = pose
        front = tuple((DIR_TO_VEC[direction] + (x, y)).tolist())
        item = reference.grid.get(*front)
        if (action := select_subgoal_action(reference, item, needed_objects)) is not None:
            return [*plans[pose], action]
        moves = {
            Actions.left: (x, y, (direction - 1) % 4),
            Actions.right: (x, y, (direction + 1) % 4),
        }
        if item is None or (item.can_overlap() and item.type != "lava"):
            moves[Actions.forward] = (*front, direction)
        for action, next_pose in moves.items():
            if next_pose not in plans:
                plans[next_pose] = [*plans[pose], action]
                queue.append(next_pose)
    return []


def find_needed_objects(reference):
    """Return the (type, colour) of each ball that blocks a locked door, or else of its key."""

    def is_obstacle(item):
        return item and item.type == "ball" and item is not reference.obj

    needed_objects = set()
    for x, y in np.ndindex(reference.width, reference.height):
        if getattr(door := reference.grid.get(x, y), "is_locked", False):
            neighbours = [reference.grid.get(x + dx, y + dy) for dx, dy in DIR_TO_VEC]
            balls = {("ball", item.color) for item in neighbours if is_obstacle(item)}
            needed_objects |= balls or {("key", door.color)}
    return needed_objects


def select_subgoal_action(reference, item, needed_objects):
    carried = reference.carrying
    carried_kind = carried and (carried.type, carried.color)
    if item is None:
        return Actions.drop if carried and carried_kind not in needed_objects else None
    if item is getattr(reference, "obj", None) or (item.type, item.color) in needed_objects:
        return None if carried else Actions.pickup
    if item.type == "door" and not item.is_open:
        can_open = not item.is_locked or carried_kind == ("key", item.color)
        return Actions.toggle if can_open else None
    return {"goal": Actions.forward, "box": Actions.toggle}.get(item.type)


def assert_same_episode(env, reference, policy, rng, encode=scale_codes, offset=(0, 0)):
    """Compare one episode of `env`'s only environment with `reference`. Return the last step."""
    np.testing.assert_array_equal(env.obs[0], encode(reference.gen_obs()["image"]))
    while True:
        for action in policy(reference, rng):
            step = env.step(np.array([action], np.int64))
            obs, reward, terminated, truncated, _ = reference.step(action)
            assert np.array_equal(step.next_obs[0], encode(obs["image"]))
            assert step.reward[0] == np.float32(reward)
            assert step.terminated[0] == terminated
            assert step.truncated[0] == (truncated and not terminated)
            assert tuple(np.add(place_cell(step.position_id[0]), offset)) == tuple(
                reference.agent_pos
            )
            if terminated or truncated:
                return step
            assert np.array_equal(step.obs, step.next_obs)
