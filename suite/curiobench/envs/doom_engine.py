"""The base of the ViZDoom tasks: the engine's lifetime, its screen, and the noisy TV."""

from collections.abc import Callable, Sequence
from contextlib import chdir

import numpy as np
import vizdoom

from curiobench.envs.doom_cleanup import EngineDirectory
from curiobench.envs.frame_stack import FRAMES, FrameStack
from curiobench.envs.signal_handlers import preserve_signal_handlers
from curiobench.envs.sync_vector import SingleEnv, SyncVectorEnv
from curiobench.places import DOOM_TILE_SIZE, encode_position

HEIGHT, WIDTH = 120, 160
_TV_SHAPE = (HEIGHT // 2, WIDTH // 2)


class DoomSingleEnv(SingleEnv):
    """One engine process. With `tv`, a TV covers the lower right quarter of its screen."""

    _rng: np.random.Generator

    def __init__(
        self, engine: vizdoom.DoomGame, directory: EngineDirectory, tv: bool, hud: bool = False
    ) -> None:
        """Start `engine`, whose scenario and buttons are set, with `directory` as its cwd."""
        self.engine = engine
        self._tv = np.zeros(_TV_SHAPE, np.uint8) if tv else None
        self._stack = FrameStack(42)
        self.observation_space = self._stack.space
        engine.set_available_game_variables(
            [vizdoom.GameVariable.POSITION_X, vizdoom.GameVariable.POSITION_Y]
        )
        engine.set_window_visible(False)
        engine.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        engine.set_screen_format(vizdoom.ScreenFormat.GRAY8)
        engine.set_render_hud(hud)
        engine.set_render_weapon(False)
        engine.set_render_messages(False)
        engine.set_living_reward(0)
        engine.set_episode_timeout(0)  # the engine shows no image after its own timeout
        with chdir(directory.path), preserve_signal_handlers():
            engine.init()
        directory.register(engine.get_instance_id())

    def _start_episode(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._steps = 0
        self.engine.set_seed(seed)
        if self._tv is not None:
            self._tv[:] = 0

    def _switch_tv(self) -> None:
        self._tv = self._rng.integers(0, 256, _TV_SHAPE, np.uint8)

    def _read_state(self) -> None:
        state = self.engine.get_state()
        assert state is not None
        assert state.game_variables is not None
        x, y = self.position = state.game_variables.tolist()
        self.position_id = encode_position(int(x // DOOM_TILE_SIZE), int(y // DOOM_TILE_SIZE))
        self._screen = state.screen_buffer
        if self._tv is not None:
            self._screen[HEIGHT // 2 :, WIDTH // 2 :] = self._tv

    def render(self) -> np.ndarray:
        return np.repeat(self._screen[..., None], 3, axis=2)

    def close(self) -> None:
        with preserve_signal_handlers():
            self.engine.close()


class DoomVectorEnv(SyncVectorEnv):
    """Engines that share one temporary directory, which `close` removes."""

    frames = FRAMES

    def __init__(
        self, seeds: Sequence[int], make_single_env: Callable[[EngineDirectory], DoomSingleEnv]
    ) -> None:
        self._directory = EngineDirectory()
        try:
            super().__init__(seeds, lambda: make_single_env(self._directory))
        except BaseException:
            self._directory.close()
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._directory.close()
