"""Generate levels with the `minigrid` package, and reject those whose rules the kernel lacks."""

import gymnasium
import minigrid
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minigrid import envs
from minigrid.core import world_object
from minigrid.core.world_object import WorldObj
from minigrid.envs.obstructedmaze import ObstructedMazeEnv
from minigrid.minigrid_env import MiniGridEnv

from curiobench.envs.minigrid import kernel
from curiobench.envs.minigrid.bank import LevelBank
from curiobench.errors import CuriobenchError, make_unknown_name_error

# Each `step` that the kernel implements, with the attribute that holds its target object.
_TARGET_ATTRIBUTES = {
    MiniGridEnv.step: None,
    envs.BlockedUnlockPickupEnv.step: "obj",
    envs.KeyCorridorEnv.step: "obj",
    ObstructedMazeEnv.step: "obj",
    envs.UnlockPickupEnv.step: "obj",
    envs.UnlockEnv.step: "door",
}
_RULE_METHODS = ("reset", "_reward", "gen_obs", "gen_obs_grid", "get_view_exts")
_OBJECT_CLASSES = (
    world_object.Wall,
    world_object.Floor,
    world_object.Door,
    world_object.Key,
    world_object.Ball,
    world_object.Box,
    world_object.Goal,
    world_object.Lava,
)
_MAX_GRID_SIZE = 128  # the range of a position id


class _UnsupportedRuleError(Exception):
    pass


def find_level_spec(level: str) -> EnvSpec:
    """Return the Gymnasium registration of `level`, whose class must be the package's."""
    specs = {
        name: spec
        for name, spec in gymnasium.registry.items()
        if str(spec.entry_point).startswith("minigrid.")
    }
    if level in specs:
        return specs[level]
    if level in gymnasium.registry:
        raise _make_unsupported_error(level, "its class is not from the minigrid package")
    raise make_unknown_name_error("MiniGrid level", level, specs)


def generate_bank(level: str, seeds: range) -> LevelBank:
    """Return the levels that the package's `reset(seed=seed)` generates."""
    spec = find_level_spec(level)
    tiles, starts = [], []
    try:
        env = _make_supported_env(spec)
        for seed in seeds:
            env.reset(seed=seed)
            tiles.append(encode_grid(env))
            starts.append((*env.agent_pos, env.agent_dir))
    except _UnsupportedRuleError as error:
        raise _make_unsupported_error(level, str(error)) from None
    except Exception as error:  # generators fail with many types, RecursionError among them
        raise CuriobenchError(
            f"minigrid {minigrid.__version__} failed to generate {level}: {error}"
        ) from error
    return LevelBank(
        tiles=np.array(tiles),
        starts=np.array(starts, np.int16),
        max_steps=env.max_steps,
        see_through_walls=env.see_through_walls,
        package_version=minigrid.__version__,
    )


def _make_unsupported_error(level: str, reason: str) -> CuriobenchError:
    return CuriobenchError(
        f"The compiled MiniGrid simulator cannot run {level}: {reason}. "
        f"Run it on the minigrid package with --task gym:minigrid:{level}."
    )


def _make_supported_env(spec: EnvSpec) -> MiniGridEnv:
    if spec.additional_wrappers or spec.max_episode_steps:
        raise _UnsupportedRuleError("it is registered with wrappers or max_episode_steps")
    env = gymnasium.make(spec).unwrapped
    assert isinstance(env, MiniGridEnv)
    env_class = type(env)
    overridden = [m for m in _RULE_METHODS if getattr(env_class, m) is not getattr(MiniGridEnv, m)]
    if env_class.step not in _TARGET_ATTRIBUTES:
        overridden.insert(0, "step")
    if overridden:
        raise _UnsupportedRuleError(f"{env_class.__name__}.{overridden[0]} defines its own rules")
    if env.agent_view_size != kernel.VIEW_SIZE:
        raise _UnsupportedRuleError(
            f"agent_view_size is {env.agent_view_size}, not {kernel.VIEW_SIZE}"
        )
    if max(env.width, env.height) > _MAX_GRID_SIZE:
        raise _UnsupportedRuleError(f"its width or height exceeds {_MAX_GRID_SIZE}")
    return env


def encode_grid(env: MiniGridEnv) -> np.ndarray:
    """Return the tiles of `env`, with shape (width, height)."""
    attribute = _TARGET_ATTRIBUTES[type(env).step]
    target = getattr(env, attribute) if attribute else None
    tiles = [
        kernel.EMPTY if item is None else _encode_object(item, target) for item in env.grid.grid
    ]
    return np.array(tiles, np.int16).reshape(env.height, env.width).T


def _encode_object(item: WorldObj, target: WorldObj | None) -> int:
    if type(item) not in _OBJECT_CLASSES:
        raise _UnsupportedRuleError(f"it has an object of class {type(item).__name__}")
    object_code, colour, state = item.encode()
    tile = object_code | colour << kernel.COLOUR_SHIFT | state << kernel.STATE_SHIFT
    if item is target:
        tile |= kernel.TARGET_BIT
    if item.contains is not None:
        if type(item.contains) is not world_object.Key or item.contains is target:
            raise _UnsupportedRuleError("a box contains the target, or an object other than a key")
        tile |= (item.contains.encode()[1] + 1) << kernel.CONTENT_SHIFT
    return tile
