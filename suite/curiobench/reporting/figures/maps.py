"""The figure of visited positions: heat maps on the floor plan."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from curiobench.analysis.grid import Grid
from curiobench.arithmetic import ceil_div
from curiobench.places import DOOM_TILE_SIZE, place_cell
from curiobench.registry import get_task_record
from curiobench.reporting.style import COLUMN_WIDTH, PAGE_WIDTH, Drawing, Style, wrap_label

_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_LANDMARK_STYLES: dict[str, dict[str, Any]] = {
    "spawn": {"marker": "o", "markersize": 3, "color": "#33BBEE", "mec": "black", "mew": 0.3},
    "goal": {"marker": "*", "markersize": 7, "color": "#22CC77", "mec": "black", "mew": 0.4},
}
# In inches: the colour bar and the task's title beside the maps, and a map's maximum height.
_MARGIN_WIDTH = 1.0
_MAX_MAP_HEIGHT = 1.1
_MAX_FULL_SIZE_MARKERS = 20  # more would hide the tiles


@dataclass(frozen=True)
class _FloorPlan:
    """A task's map features, in tiles. `low` and `high` are the corners of its bounding box."""

    walls: np.ndarray
    landmarks: dict[str, np.ndarray]
    low: np.ndarray
    high: np.ndarray
    y_direction: int  # -1 in a grid world, which counts its rows from the top


@dataclass(frozen=True)
class _MapLayout:
    """The arrangement of one task's maps. `pitch` is the distance between them, in tiles."""

    columns: int
    rows: int
    pitch: np.ndarray
    inches_per_tile: float
    titles: list[str]
    font_size: float


def plot_visits(grid: Grid, style: Style) -> Drawing | None:
    """Draw a panel for each task, with a heat map for each method.

    The maps of a task share one Axes, since 60 Axes would take seconds to lay out.
    """
    counts = grid.metric("visits", cut=False)
    if counts.empty:
        return None
    counts_by_task = {task: counts[counts["task"] == task] for task in grid.tasks}
    plans = {t: _make_floor_plan(grid, t, rows) for t, rows in counts_by_task.items() if len(rows)}
    width = PAGE_WIDTH if len(grid.methods) > 1 else COLUMN_WIDTH
    titles = [style.titles[method] for method in grid.methods]
    layouts = [_arrange_maps(plan, titles, width - _MARGIN_WIDTH) for plan in plans.values()]
    heights = [layout.rows * layout.pitch[1] * layout.inches_per_tile for layout in layouts]
    figure = Figure(figsize=(width, sum(heights) + 0.1 * len(heights)), layout="constrained")
    axes = list(figure.subplots(len(plans), squeeze=False, height_ratios=heights).flat)
    scale = ScalarMappable(
        LogNorm(1e-5, 1e-1, clip=True), sns.color_palette("rocket_r", as_cmap=True)
    )
    for panel, (task, plan), layout in zip(axes, plans.items(), layouts, strict=True):
        task_counts = counts_by_task[task]
        for index, method in enumerate(grid.methods):
            steps = task_counts[task_counts["method"] == method].groupby("key")["value"].sum()
            _draw_heat_map(panel, steps, plan, layout, index, scale)
        _set_map_limits(panel, plan, layout)
        panel.set_ylabel(wrap_label(get_task_record(task).title, 22))
    shrink = min(0.8, 3.5 / figure.get_figheight())
    figure.colorbar(scale, ax=axes, label="Fraction of steps", aspect=30, shrink=shrink, pad=0.02)
    caption = "Where the agents spent their steps, all seeds together. White was never visited."
    if any(len(plan.landmarks["spawn"]) for plan in plans.values()):
        caption += " Blue dots are start positions, and a green star is the goal."
    if (grid.runs["steps"] > grid.ends).any():
        caption += " The maps cover complete runs, some of which are longer than this budget."
    return Drawing(figure, caption)


def _get_landmarks(grid: Grid, task: str) -> dict[str, np.ndarray]:
    """Return the task's start positions and goal in map units, each of shape (points, 2)."""
    recorded = {
        name: _get_coordinates(grid.metric(name, cut=False), task, ["x", "y"])
        for name in _LANDMARK_STYLES
    }
    record = get_task_record(task)
    if len(recorded["spawn"]) or record.simulator != "curiobench.envs.doom:MyWayHome":
        return recorded
    # ViZDoom runs of release 0.5, the stored ones among them, recorded only the walls.
    known = json.loads((files(__package__) / "my_way_home.json").read_bytes())
    spawns = known["spawn"][record.options["spawn"]]
    return {"spawn": np.array(spawns), "goal": np.array(known["goal"])}


def _get_coordinates(rows: pd.DataFrame, task: str, keys: list[str]) -> np.ndarray:
    """Return a map feature of `task`, shape (features, keys). All runs record the same values."""
    rows = rows[rows["task"] == task]
    if rows.empty:
        return np.empty((0, len(keys)))
    return rows.pivot_table("value", "x", "key", aggfunc="first")[keys].to_numpy()


def _make_floor_plan(grid: Grid, task: str, counts: pd.DataFrame) -> _FloorPlan:
    is_doom = get_task_record(task).simulator.startswith("curiobench.envs.doom")
    tile_size = DOOM_TILE_SIZE if is_doom else 1
    walls = _get_coordinates(grid.metric("wall", cut=False), task, ["x1", "y1", "x2", "y2"])
    landmarks = {name: points / tile_size for name, points in _get_landmarks(grid, task).items()}
    tiles = np.column_stack(place_cell(counts["key"].drop_duplicates().to_numpy(int)))
    walls = walls.reshape(-1, 2, 2) / tile_size
    points = np.concatenate([tiles, tiles + 1, *walls, *landmarks.values()])
    return _FloorPlan(walls, landmarks, points.min(0), points.max(0), 1 if is_doom else -1)


def _arrange_maps(plan: _FloorPlan, titles: list[str], width: float) -> _MapLayout:
    """Fit a map for each of `titles` into rows of `width` inches."""
    size = plan.high - plan.low
    max_columns = 5 if len(titles) <= 10 else 10 if size[1] > 1.5 * size[0] else 7
    rows = ceil_div(len(titles), max_columns)
    columns = ceil_div(len(titles), rows)
    slot_width = width / columns
    inches_per_tile = min(0.9 * slot_width / size[0], _MAX_MAP_HEIGHT / size[1])
    font_size = 7.5 if columns <= 5 else 5.5
    titles = [wrap_label(title, int(slot_width * 120 / font_size)) for title in titles]
    title_height = 0.12 + max(title.count("\n") + 1 for title in titles) * font_size / 60
    pitch = np.array([slot_width / inches_per_tile, size[1] + title_height / inches_per_tile])
    return _MapLayout(columns, rows, pitch, inches_per_tile, titles, font_size)


def _draw_heat_map(
    axes: Axes,
    steps: pd.Series,
    plan: _FloorPlan,
    layout: _MapLayout,
    index: int,
    scale: ScalarMappable,
) -> None:
    """Draw map number `index` from `steps`, the step count of each position id."""
    row, column = divmod(index, layout.columns)
    offset = layout.pitch * (column, -plan.y_direction * row)
    corners = np.column_stack(place_cell(steps.index.to_numpy(int))) + offset
    colours = scale.to_rgba(steps.to_numpy() / steps.sum()) if len(steps) else "none"
    squares = PolyCollection(list(corners[:, None] + _UNIT_SQUARE), fc=colours, ec="face", lw=0.2)
    axes.add_collection(squares, autolim=False)
    walls = LineCollection(list(plan.walls + offset), colors="0.15", linewidths=0.6)
    axes.add_collection(walls, autolim=False)
    for name, points in plan.landmarks.items():
        options = _LANDMARK_STYLES[name]
        if len(points) > _MAX_FULL_SIZE_MARKERS:
            options = options | {"markersize": 1.5, "mew": 0}
        axes.plot(*(points + offset).T, linestyle="none", **options)
    top = plan.high[1] if plan.y_direction > 0 else plan.low[1]
    position = offset + np.array([(plan.low[0] + plan.high[0]) / 2, top])
    axes.annotate(
        layout.titles[index],
        tuple(position),
        (0, 2),
        textcoords="offset points",
        ha="center",
        va="bottom",
        fontsize=layout.font_size,
        in_layout=False,
    )


def _set_map_limits(axes: Axes, plan: _FloorPlan, layout: _MapLayout) -> None:
    left = (plan.low[0] + plan.high[0] - layout.pitch[0]) / 2
    first_bottom = plan.low[1] if plan.y_direction > 0 else plan.high[1]
    top = first_bottom + plan.y_direction * (layout.pitch[1] - 0.04 / layout.inches_per_tile)
    axes.set(
        xlim=(left, left + layout.columns * layout.pitch[0]),
        ylim=(top - plan.y_direction * layout.rows * layout.pitch[1], top),
        aspect="equal",
        xticks=[],
        yticks=[],
    )
    axes.spines[:].set_visible(False)
