"""ViZDoom's MyWayHome maze as the ICM paper plays it, from the vizdoom package's own map."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import vizdoom
from gymnasium import spaces
from vizdoom import Button, GameVariable

from curiobench.envs.doom_cleanup import EngineDirectory
from curiobench.envs.doom_engine import HEIGHT, WIDTH, DoomSingleEnv, DoomVectorEnv

FRAME_SKIP = 4
TIME_LIMIT = 2100 // FRAME_SKIP
# x, y and the range of headings in degrees. The map's own script picks the dense spawns.
SPAWNS = {"sparse": (240, -176, (0.0, 3.6)), "very-sparse": (544, -672, (176.4, 183.6))}
_BUTTONS = [Button.MOVE_FORWARD, Button.TURN_RIGHT, Button.TURN_LEFT, Button.TURN_LEFT_RIGHT_DELTA]
# No-op, forward, turn right, turn left, and standing still to switch the TV.
_ACTION_BUTTONS = [[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
TV_ACTION = 4
_MAP_SPOT_TYPE, _VEST_TYPE = "9001", "2018"  # Doom's thing types of the dense spawns and the goal


class DoomEnv(DoomSingleEnv):
    def __init__(
        self,
        directory: EngineDirectory,
        spawn: str,
        rewarded: bool = True,
        tv: bool = False,
        noise: float = 0.0,
        hud: bool = False,
    ) -> None:
        self._spawn = None if spawn == "dense" else SPAWNS[spawn]
        self._rewarded = rewarded
        self._noisy_rows = round(noise * HEIGHT)
        self.action_space = spaces.Discrete(4 + tv)

        engine = vizdoom.DoomGame()
        engine.load_config(str(Path(vizdoom.scenarios_path) / "my_way_home.cfg"))
        engine.set_available_buttons(_BUTTONS)
        engine.add_game_args("+sv_cheats 1")  # without it, `warp` is silently ignored
        engine.set_episode_start_time(14)
        super().__init__(engine, directory, tv, hud)

    def reset(self, seed: int) -> np.ndarray:
        self._start_episode(seed)
        self.engine.new_episode()
        turn = 0.0
        if self._spawn:
            x, y, headings = self._spawn
            self.engine.send_game_command(f"warp {x} {y}")
            heading = self._rng.uniform(*headings)
            turn = self.engine.get_game_variable(GameVariable.ANGLE) - heading
        # This tic also releases the last episode's turn key, which turns faster once held.
        self.engine.make_action([0, 0, 0, (turn + 180) % 360 - 180], 1)
        # A warp leaves the camera at floor level for one tic.
        self.engine.make_action(_ACTION_BUTTONS[0], 1)
        self._read_state()
        return self._stack.start(self._screen)

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool]:
        reward = self.engine.make_action(_ACTION_BUTTONS[action], FRAME_SKIP)
        self._steps += 1
        if action == TV_ACTION:
            self._switch_tv()
        # At the goal the engine draws nothing more, so the last image repeats.
        terminated = self.engine.is_episode_finished()
        if not terminated:
            self._read_state()
        truncated = self._steps == TIME_LIMIT and not terminated
        return self._stack.push(self._screen), reward * self._rewarded, terminated, truncated

    def _read_state(self) -> None:
        super()._read_state()
        if self._noisy_rows:
            shape = (self._noisy_rows, WIDTH)
            self._screen[-self._noisy_rows :] = self._rng.integers(0, 256, shape, np.uint8)


class MyWayHome(DoomVectorEnv):
    pixel_mean = 39.0  # about that of the maze's darker rooms
    pixel_std = 22.0

    def __init__(self, seeds: Sequence[int], **options: Any) -> None:
        self.tv_action = TV_ACTION if options.get("tv") else None
        self._spawn = options["spawn"]
        super().__init__(seeds, lambda directory: DoomEnv(directory, **options))

    def get_walls(self) -> list[tuple[float, float, float, float]]:
        return _read_walls()

    def get_landmarks(self) -> dict[str, list[tuple[float, float]]]:
        is_dense = self._spawn == "dense"
        return {
            "spawn": _read_positions("thing", _MAP_SPOT_TYPE)
            if is_dense
            else [SPAWNS[self._spawn][:2]],
            "goal": _read_positions("thing", _VEST_TYPE),
        }


def _read_map_blocks(block_type: str) -> list[dict[str, str]]:
    """Return the fields of each block. The map's geometry is UDMF text inside the wad file."""
    wad = (Path(vizdoom.scenarios_path) / "my_way_home.wad").read_bytes().decode("latin-1")
    bodies = re.findall(rf"\n{block_type}[^{{]*{{([^}}]*)}}", wad)
    return [dict(re.findall(r"(\w+) *= *([^;]+);", body)) for body in bodies]


def _read_positions(block_type: str, thing_type: str | None = None) -> list[tuple[float, float]]:
    blocks = (block for block in _read_map_blocks(block_type) if block.get("type") == thing_type)
    return [(float(block["x"]), float(block["y"])) for block in blocks]


def _read_walls() -> list[tuple[float, float, float, float]]:
    """Return the map's one-sided lines."""
    corners = _read_positions("vertex")
    solid = (line for line in _read_map_blocks("linedef") if "sideback" not in line)
    return [(*corners[int(line["v1"])], *corners[int(line["v2"])]) for line in solid]
