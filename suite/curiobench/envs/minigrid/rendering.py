"""Draw a simulated environment with the `minigrid` package's renderer."""

import numpy as np
from minigrid.core.grid import Grid
from minigrid.envs import EmptyEnv

from curiobench.envs.minigrid import kernel
from curiobench.envs.minigrid.encodings import split_tiles


def render_first_env(simulation: kernel.Simulation) -> np.ndarray:
    """Return an RGB image of the whole grid, with the agent's view highlighted."""
    tiles = simulation.grids[0, kernel.MARGIN : -kernel.MARGIN, kernel.MARGIN : -kernel.MARGIN]
    agent = simulation.agents[0].tolist()
    renderer = EmptyEnv()
    renderer.width, renderer.height = tiles.shape
    renderer.grid, _ = Grid.decode(split_tiles(tiles))
    renderer.see_through_walls = simulation.see_through_walls
    renderer.agent_pos = (agent[kernel.X], agent[kernel.Y])
    renderer.agent_dir = agent[kernel.DIRECTION]
    return renderer.get_frame()
