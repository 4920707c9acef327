"""A new maze in each episode, after the DeepMind Lab tasks of Savinov et al. 2019."""

from collections.abc import Sequence
from math import dist
from typing import Any

import numpy as np
import vizdoom
from gymnasium import spaces
from vizdoom import Button

from curiobench.envs.doom_cleanup import EngineDirectory
from curiobench.envs.doom_engine import DoomSingleEnv, DoomVectorEnv
from curiobench.envs.doom_maze.layout import generate_layout, get_centre
from curiobench.envs.doom_maze.wad import encode_map, encode_scenario, format_maze

EPISODE_STEPS = 512
GOAL_RADIUS = 50  # in map units; the goal's cell is the only one within it
TURN_DEGREES = 15
_BUTTONS = [
    Button.MOVE_FORWARD,
    Button.MOVE_BACKWARD,
    Button.MOVE_LEFT,
    Button.MOVE_RIGHT,
    Button.TURN_LEFT_RIGHT_DELTA,
]
_ACTION_BUTTONS = [
    [1, 0, 0, 0, 0],  # forward
    [0, 1, 0, 0, 0],  # backward
    [0, 0, 1, 0, 0],  # strafe left
    [0, 0, 0, 1, 0],  # strafe right
    [0, 0, 0, 0, -TURN_DEGREES],  # turn left
    [0, 0, 0, 0, TURN_DEGREES],  # turn right
    [1, 0, 0, 0, -TURN_DEGREES],  # forward and turn left
    [1, 0, 0, 0, TURN_DEGREES],  # forward and turn right
    [0, 0, 0, 0, 0],  # switch the TV
]
TV_ACTION = 8


class DoomMazeEnv(DoomSingleEnv):
    def __init__(
        self,
        directory: EngineDirectory,
        min_goal_distance: int,
        rewarded: bool = True,
        tv: bool = False,
    ) -> None:
        self._min_goal_distance = min_goal_distance
        self._rewarded = rewarded
        self.action_space = spaces.Discrete(TV_ACTION + tv)

        scenario_path = directory.path / "scenario.wad"
        scenario_path.write_bytes(encode_scenario())
        engine = vizdoom.DoomGame()
        engine.set_doom_scenario_path(str(scenario_path))
        engine.set_available_buttons(_BUTTONS)
        # The node cache would be written to the user's home directory.
        engine.add_game_args("+movebob 0 +gl_cachenodes 0")
        super().__init__(engine, directory, tv)
        self._map_path = directory.path / f"{engine.get_instance_id()}.wad".lower()
        # The engine reads a "file:" map again for each of its episodes.
        self._map_name = f"file:{self._map_path.name}"

    def reset(self, seed: int) -> np.ndarray:
        self._start_episode(seed)
        # A separate RNG, so that TV actions do not change the spawns.
        (self._maze_rng,) = self._rng.spawn(1)
        self.layout = generate_layout(self._maze_rng, self._min_goal_distance)
        self._maze = format_maze(self.layout, self._maze_rng)
        self._goal_position = get_centre(self.layout.goal)
        self._spawn_player()
        return self._stack.start(self._screen)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        self.engine.make_action(_ACTION_BUTTONS[action], 1)
        self._steps += 1
        if action == TV_ACTION:
            self._switch_tv()
        self._read_state()
        is_at_goal = dist(self.position, self._goal_position) < GOAL_RADIUS
        if is_at_goal:
            self._spawn_player()
        reward = float(is_at_goal and self._rewarded)
        return self._stack.push(self._screen), reward, False, self._steps == EPISODE_STEPS

    def _spawn_player(self) -> None:
        """Reload the map with a random spawn. Unlike `warp`, this also resets the velocity."""
        spawn = self.layout.spawns[self._maze_rng.integers(len(self.layout.spawns))]
        heading = int(self._maze_rng.integers(360))
        self._map_path.write_bytes(encode_map(self._maze, spawn, heading))
        self.engine.set_doom_map(self._map_name)
        self.engine.new_episode()
        self._read_state()


class DoomMaze(DoomVectorEnv):
    pixel_mean = 58.0  # of a uniform policy's frames
    pixel_std = 34.0

    def __init__(self, seeds: Sequence[int], **options: Any) -> None:
        self.tv_action = TV_ACTION if options.get("tv") else None
        super().__init__(seeds, lambda directory: DoomMazeEnv(directory, **options))
