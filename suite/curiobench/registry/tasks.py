"""The tasks of the deep agents."""

from dataclasses import replace
from typing import Any

from curiobench.registry.records import Density, Task

_MINIGRID_SIMULATOR = "curiobench.envs.minigrid.env:MiniGrid"


def _make_minigrid_density_task(
    name: str, density: Density, level: str, random_success: float
) -> Task:
    return Task(
        id=f"{name.lower()}-{density}",
        title=f"{name}, {density.replace('-', ' ')} ({level.strip('-')})",
        family="minigrid",
        simulator=_MINIGRID_SIMULATOR,
        options={"level": f"MiniGrid-{name}{level}-v0"},
        steps=500_000,
        density=density,
        random_success=random_success,
    )


def _make_maze_task(density: Density, random_success: float) -> Task:
    return Task(
        id=f"maze-{density}",
        title=f"Maze, {density.replace('-', ' ')}",
        family="maze",
        simulator="curiobench.envs.minigrid.maze:Maze",
        # Seed 0 is the first whose shortest path (14 moves) is at least the median (13).
        options={"level": "MiniGrid-MultiRoom-N4-S5-v1", "level_seed": 0, "spawn": density},
        steps=300_000,
        density=density,
        random_success=random_success,
    )


def _make_hard_task(name: str, level: str, steps: int, random_success: float) -> Task:
    return Task(
        id=name,
        title=level,
        family="minigrid-hard",
        speed=30_000,
        simulator=_MINIGRID_SIMULATOR,
        options={"level": f"MiniGrid-{level}-v0", "encoding": "planes"},
        steps=steps,
        bin_steps=8192,
        random_success=random_success,
    )


def _make_vizdoom_task(density: Density, steps: int, random_success: float) -> Task:
    return Task(
        id=f"vizdoom-{density}",
        title=f"ViZDoom, {density.replace('-', ' ')}",
        family="vizdoom",
        simulator="curiobench.envs.doom:MyWayHome",
        options={"spawn": density},
        steps=steps,
        score_label="Success rate",
        pixels=True,
        speed=600,
        memory_gb=2.5,
        density=density,
        random_success=random_success,
    )


def _make_doommaze_task(
    density: Density, min_goal_distance: int, shortest_path_goals: float, random_success: float
) -> Task:
    return Task(
        id=f"doommaze-{density}",
        title=f"Generated 3D maze, {density.replace('-', ' ')}",
        family="doommaze",
        simulator="curiobench.envs.doom_maze.env:DoomMaze",
        options={"min_goal_distance": min_goal_distance},
        steps=500_000,
        bin_steps=8192,  # one episode in each of 16 environments
        score_label="Goals per episode",
        bounds=(0.0, shortest_path_goals),
        pixels=True,
        speed=1200,
        memory_gb=2.5,
        density=density,
        random_success=random_success,
    )


def _make_atari_task(
    name: str, title: str, rom: str, bounds: tuple[float, float], **options: Any
) -> Task:
    return Task(
        id=name,
        title=title,
        family="atari",
        simulator="curiobench.envs.atari:Atari",
        options={"rom": rom, **options},
        steps=1_500_000,
        score_label="Game score",
        pixels=True,
        speed=600,
        memory_gb=2.5,
        bounds=bounds,
    )


def _make_mario_task(stage: int, length: int) -> Task:
    return Task(
        id=f"mario-1-{stage}",
        title=f"Super Mario Bros., level 1-{stage}",
        family="mario",
        simulator="curiobench.envs.mario:Mario",
        requires="curiobench.envs.mario:require_package",
        options={"world": 1, "stage": stage},
        steps=1_500_000,
        score="coverage",
        score_label="Distance (20 pixels)",
        bounds=(0.0, length),
        pixels=True,
        speed=100,
        memory_gb=2.5,
    )


def _make_mountain_car_task(name: str, title: str, scaled: bool) -> Task:
    return Task(
        id=name,
        title=title,
        family=name,
        simulator="curiobench.envs.mountain_car:MountainCar",
        options={"scaled": scaled},
        steps=300,
        unit="episodes",
        bin_steps=1,
        bounds=(-200.0, -100.0),
        success="termination",
        speed=8,
    )


def _make_variant(base: Task, name: str, title: str, **options: Any) -> Task:
    options = {**base.options, **options}
    return replace(base, id=name, title=title, options=options, density=None, random_success=None)


def _make_no_reward_variant(base: Task, name: str, title: str, tile_count: int) -> Task:
    task = _make_variant(base, name, title, rewarded=False)
    return replace(
        task, score="coverage", score_label="Cells per episode", bounds=(0.0, tile_count)
    )


def _make_paper_variant(base: Task, steps: int, bin_steps: int, **options: Any) -> Task:
    """Return `base` with its paper's observations, budget and hyperparameter family."""
    return replace(
        base,
        id=f"{base.id}-paper",
        title=f"{base.title} (paper protocol)",
        family=f"{base.family}-paper",
        options={**base.options, **options},
        steps=steps,
        bin_steps=bin_steps,
        speed=200,
        memory_gb=12.0,
    )


KEYCORRIDOR = (
    _make_minigrid_density_task("KeyCorridor", "dense", "S3R1", 0.056),
    _make_minigrid_density_task("KeyCorridor", "sparse", "S3R2", 0.0063),
    _make_minigrid_density_task("KeyCorridor", "very-sparse", "S3R3", 0.0032),
)
DOORKEY = (
    _make_minigrid_density_task("DoorKey", "dense", "-5x5", 0.083),
    _make_minigrid_density_task("DoorKey", "sparse", "-6x6", 0.053),
    _make_minigrid_density_task("DoorKey", "very-sparse", "-8x8", 0.022),
)
KEYCORRIDOR_VARIANTS = (
    # Nine one-tile rooms and the doors between them cover at most 5 by 5 tiles.
    _make_no_reward_variant(
        KEYCORRIDOR[2], "keycorridor-no-reward", "KeyCorridor, no reward", tile_count=25
    ),
    _make_variant(KEYCORRIDOR[1], "keycorridor-noisy-tv", "KeyCorridor, noisy TV", tv=True),
)
MAZE = (
    _make_maze_task("dense", 0.12),
    _make_maze_task("sparse", 0.00059),
    _make_maze_task("very-sparse", 0.0),
)
MAZE_VARIANTS = (_make_variant(MAZE[1], "maze-noisy-tv", "Maze, noisy TV", tv=True),)
MINIGRID_HARD = (
    _make_hard_task("keycorridor-s4r3", "KeyCorridorS4R3", 1_000_000, 0.0001),
    _make_hard_task("multiroom-n6", "MultiRoom-N6", 1_000_000, 0.0),
    _make_hard_task("keycorridor-s6r3", "KeyCorridorS6R3", 3_000_000, 0.0),
    _make_hard_task("obstructedmaze-2dlh", "ObstructedMaze-2Dlh", 3_000_000, 0.01),
    _make_hard_task("doorkey-16x16", "DoorKey-16x16", 3_000_000, 0.0056),
)
MINIGRID_TASKS = (
    *KEYCORRIDOR,
    *DOORKEY,
    *KEYCORRIDOR_VARIANTS,
    *MAZE,
    *MAZE_VARIANTS,
    *MINIGRID_HARD,
)
MINIGRID_LEVELS = sorted({task.options["level"] for task in MINIGRID_TASKS})
VIZDOOM = (
    _make_vizdoom_task("dense", 1_000_000, 0.09),
    _make_vizdoom_task("sparse", 1_500_000, 0.005),
    _make_vizdoom_task("very-sparse", 1_500_000, 0.005),
)
VIZDOOM_VARIANTS = (
    _make_no_reward_variant(VIZDOOM[2], "vizdoom-no-reward", "ViZDoom, no reward", tile_count=150),
    _make_variant(VIZDOOM[1], "vizdoom-noisy-tv", "ViZDoom, noisy TV", tv=True),
    _make_variant(VIZDOOM[1], "vizdoom-noise", "ViZDoom, 40% noise", noise=0.4),
)
# benchmarks/doom_maze_scores.py measures the upper bounds and the random success.
DOOMMAZE = (
    _make_doommaze_task("sparse", 2, 9.2, 0.13),
    _make_doommaze_task("very-sparse", 10, 6.3, 0.02),
)
DOOMMAZE_VARIANTS = (
    # An episode has 512 steps, and each ends on one tile.
    _make_no_reward_variant(
        DOOMMAZE[0], "doommaze-no-reward", "Generated 3D maze, no reward", tile_count=512
    ),
    _make_variant(DOOMMAZE[0], "doommaze-noisy-tv", "Generated 3D maze, noisy TV", tv=True),
)
# The bounds are the random policy's score in DeepMind's dqn_zoo (atari_data.py), and the average
# human score in the RND paper's table.
ATARI = (
    _make_atari_task(
        "montezuma", "Montezuma's Revenge", "montezuma_revenge", (0, 4753), room_address=3
    ),
    _make_atari_task("gravitar", "Gravitar", "gravitar", (173, 3351)),
    _make_atari_task("pitfall", "Pitfall!", "pitfall", (-229.4, 6464), room_address=1),
    _make_atari_task("private-eye", "Private Eye", "private_eye", (24.9, 69571)),
    _make_atari_task("solaris", "Solaris", "solaris", (1236.3, 12327)),
    _make_atari_task("venture", "Venture", "venture", (0, 1188)),
)
MOUNTAIN_CAR = (
    _make_mountain_car_task(
        "mountain-car-survey", "Mountain Car, as the survey has it", scaled=False
    ),
    _make_mountain_car_task("mountain-car", "Mountain Car", scaled=True),
)
MARIO = (
    _make_mario_task(1, length=160),
    _make_mario_task(2, length=160),
    _make_mario_task(3, length=125),
)

TASKS = (
    *MINIGRID_TASKS,
    *VIZDOOM,
    *VIZDOOM_VARIANTS,
    *DOOMMAZE,
    *DOOMMAZE_VARIANTS,
    *ATARI,
    *MOUNTAIN_CAR,
    *MARIO,
    *(
        _make_paper_variant(task, 20_000_000, 51_200, hud=True)
        for task in VIZDOOM + VIZDOOM_VARIANTS
    ),
    *(_make_paper_variant(task, 491_520_000, 16_384 * 16, size=84) for task in ATARI),
)


def make_held_out_task(task: Task) -> Task | None:
    """Return `task` on levels whose seeds training never uses, or None if it has no such levels."""
    if task.simulator != _MINIGRID_SIMULATOR:
        return None
    return replace(task, options={**task.options, "held_out": True})


def make_minigrid_task(name: str) -> Task:
    """Return the task minigrid:LEVEL. The level id's prefix "MiniGrid-" is optional."""
    level = name.removeprefix("minigrid:")
    if not level.startswith(("MiniGrid-", "BabyAI-")):
        level = f"MiniGrid-{level}"
    return Task(
        id=name,
        title=level.removeprefix("MiniGrid-"),
        family="minigrid",
        simulator=_MINIGRID_SIMULATOR,
        requires="curiobench.envs.minigrid.loading:check_level",
        options={"level": level},
        steps=500_000,
    )


def make_gymnasium_task(name: str) -> Task:
    return Task(
        id=name,
        title=name,
        family="gym",
        simulator="curiobench.envs.gym_adapter:GymVectorEnv",
        requires="curiobench.envs.gym_adapter:check_gym_task",
        options={"env_id": name.removeprefix("gym:")},
        steps=500_000,
        bounds=None,
        speed=10_000,
    )
