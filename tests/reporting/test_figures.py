from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.figure import Figure

from curiobench import CuriobenchError
from curiobench.analysis.ranking import Summary
from curiobench.places import DOOM_TILE_SIZE, encode_position
from curiobench.registry import EXPERIMENTS
from curiobench.reporting.figures.aggregates import plot_profiles
from curiobench.reporting.figures.metrics import plot_metrics
from curiobench.reporting.figures.render import PLOT_FUNCTIONS, render_figures
from curiobench.reporting.style import Style, assign_line_styles, use_rc_settings
from helpers.results import BIN, BUDGET, TASK, add_run, add_sweep, read_single_grid


def draw_panels(name, directory):
    grid = read_single_grid(directory)
    return PLOT_FUNCTIONS[name](grid, Style(grid.methods)).figure.axes


def test_curves_draw_each_density_series_as_a_row(tmp_path):
    tasks = sorted(EXPERIMENTS["minigrid-density"].tasks, reverse=True)
    add_sweep(tmp_path, "custom", tasks, {"ppo": [0.2, 0.6]})
    panels = draw_panels("curves", tmp_path)
    assert panels[0].get_gridspec().get_geometry() == (2, 3)
    assert [panel.get_title().split(" (")[0] for panel in panels] == [
        f"{series}, {density}"
        for series in ("KeyCorridor", "DoorKey")
        for density in ("dense", "sparse", "very sparse")
    ]
    assert panels[0].lines[0].get_ydata() == pytest.approx(0.4)


def test_curves_split_many_methods_and_repeat_the_first(tmp_path):
    add_sweep(tmp_path, "custom", [TASK], {"ppo": [1.0]} | {f"m{i}": [0.0] for i in range(15)})
    heights = [[line.get_ydata()[0] for line in p.lines] for p in draw_panels("curves", tmp_path)]
    assert heights == [[1] + [0] * 5] * 3


@pytest.fixture(scope="module")
def large_grid(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    rows = [("entropy", BIN, "steps", "", 1.0), ("first_visit", 1, "steps", "1", 1.0)]
    scores = {method: [0.5] for method in EXPERIMENTS["maze-density"].methods}
    add_sweep(directory, "maze-density", ["maze-dense"], scores, BIN, metrics=rows)
    return read_single_grid(directory)


@pytest.mark.parametrize("name", ["curves", "rooms", "profiles"])
def test_small_multiples_have_few_distinct_lines_and_cover_all_methods(large_grid, name):
    style = Style(large_grid.methods, highlight="ppo+etd")
    if name == "profiles":
        figure = plot_profiles(Summary(large_grid), style).figure
    else:
        figure = PLOT_FUNCTIONS[name](large_grid, style).figure
    for panel in figure.axes:
        assert 2 < len({line.get_color() for line in panel.lines}) == len(panel.lines) <= 7
    legends = [[text.get_text() for text in group.legends[0].texts] for group in figure.subfigs]
    assert all(titles[:2] == ["PPO", style.titles["ppo+etd"]] for titles in legends)
    assert {title for titles in legends for title in titles} == set(style.titles.values())


def test_metrics_draw_seven_methods_and_name_the_rest(large_grid):
    drawing = plot_metrics(large_grid, Style(large_grid.methods, highlight="ppo+etd"))
    colours = [line.get_color() for line in drawing.figure.axes[0].lines]
    assert (len(colours), colours[-1]) == (7, "#000000")
    assert "Not drawn, unless selected with --method: PPO + EC; " in drawing.caption


@pytest.mark.parametrize("spawn", ["dense", "sparse", "very-sparse"])
def test_visits_mark_landmarks_of_doom_runs_that_recorded_none(tmp_path, spawn):
    from curiobench.envs.doom import MyWayHome

    add_run(tmp_path, f"vizdoom-{spawn}", metrics=[("visits", BUDGET, "steps", "1", 5)])
    spawns, goal = draw_panels("visits", tmp_path)[0].lines
    with closing(MyWayHome([0], spawn=spawn)) as env:
        expected = env.get_landmarks()
    assert spawns.get_xydata() * DOOM_TILE_SIZE == pytest.approx(np.array(expected["spawn"]))
    assert goal.get_xydata() * DOOM_TILE_SIZE == pytest.approx(np.array(expected["goal"]))


def test_line_styles_are_stable_and_unique_within_groups():
    groups = [record.methods for record in EXPERIMENTS.values()] + [("ppo", "mine", "yours")]
    line_styles = assign_line_styles(groups, highlight="mine")
    assert all(len({line_styles[method] for method in group}) == len(group) for group in groups)
    assert assign_line_styles([["ppo+rnd"]], None)["ppo+rnd"] == line_styles["ppo+rnd"]


def test_rooms_count_from_first_visit(tmp_path):
    for seed, rooms in enumerate([{1: 1, 2: BUDGET // 2}, {1: 1}]):
        first_visits = [
            ("first_visit", step, "steps", str(room), step) for room, step in rooms.items()
        ]
        add_run(tmp_path, "montezuma", seed=seed, metrics=first_visits)
    steps, counts = draw_panels("rooms", tmp_path)[0].lines[0].get_data()
    assert list(counts) == [1.5 if step >= BUDGET / 2 else 1 for step in steps]
    shades = [room.get_facecolor() for room in draw_panels("pyramid", tmp_path)[0].patches]
    assert shades == [colormaps["Blues"](fraction) for fraction in [0.0, 1.0, 0.5] + [0.0] * 21]


def test_visits_align_with_doom_walls(tmp_path):
    wall = zip(("x1", "y1", "x2", "y2"), (60, -90, 120, -90), strict=True)
    rows = [("wall", 0, "index", key, value) for key, value in wall]
    rows.append(("visits", BUDGET, "steps", str(encode_position(2, -3)), 5))
    add_run(tmp_path, "vizdoom-dense", metrics=rows)
    cells, walls = draw_panels("visits", tmp_path)[0].collections
    assert cells.get_paths()[0].get_extents().bounds == (2, -3, 1, 1)
    assert walls.get_segments()[0].tolist() == [[2, -3], [4, -3]]


def test_visits_on_grid_maze_use_tile_units_with_rows_downward(tmp_path):
    wall = zip(("x1", "y1", "x2", "y2"), (2, 3, 4, 3), strict=True)
    rows = [("wall", 0, "index", key, value) for key, value in wall]
    rows += [("goal", 0, "point", "x", 3.5), ("goal", 0, "point", "y", 4.5)]
    rows.append(("visits", BUDGET, "steps", str(encode_position(2, 3)), 5))
    add_run(tmp_path, "maze-sparse", metrics=rows)
    panel = draw_panels("visits", tmp_path)[0]
    assert panel.collections[1].get_segments()[0].tolist() == [[2, 3], [4, 3]]
    assert panel.lines[-1].get_xydata().tolist() == [[3.5, 4.5]]
    assert panel.yaxis_inverted()


def test_curves_have_no_spike_between_synchronised_timeouts(tmp_path):
    bins = dict.fromkeys(range(5 * BIN, BUDGET + 1, 5 * BIN), (16, 0.0))
    add_run(tmp_path, scores=bins | {7 * BIN: (1, 1.0)})
    assert max(draw_panels("curves", tmp_path)[0].lines[0].get_ydata()) < 0.1


def test_mountain_car_counts_seed_without_success(tmp_path):
    for seed, flag in enumerate([2, 4, None]):
        rows = [("bonus_return", episode, "episodes", "", 3.0 * seed) for episode in range(1, 7)]
        rows += [("first_success", flag, "episodes", "", flag)] if flag else []
        scores = dict.fromkeys(range(1, 7), -200.0)
        add_run(tmp_path, "car", "dqn+rnd", seed, scores, 6, rows, unit="episodes")
    returns, bonus, flags = (panel.lines for panel in draw_panels("mountain-car", tmp_path))
    assert returns[0].get_ydata() == pytest.approx(-200)
    assert bonus[0].get_ydata() == pytest.approx(3)
    assert np.interp([1, 3, 6], *flags[0].get_data()) == pytest.approx([0, 1 / 3, 2 / 3])
    assert list(flags[1].get_xdata()) == [4]


def test_render_figures_resolves_custom_plot_function(tmp_path):
    add_run(tmp_path, steps=BIN)
    grid = read_single_grid(tmp_path)

    def render_names(*figures):
        changed_grid = replace(grid, experiment=replace(grid.experiment, figures=figures))
        return [
            figure.name for figure in render_figures(Summary(changed_grid), Style(grid.methods))
        ]

    assert render_names("curiobench.reporting.figures.curves:plot_curves", "visits") == [
        "plot-curves"
    ]
    with pytest.raises(CuriobenchError, match="Did you mean curves"):
        render_names("curve")


def test_curves_draw_maze_and_keycorridor_as_two_rows(tmp_path):
    densities = ("very-sparse", "dense", "sparse")
    tasks = [f"{series}-{density}" for density in densities for series in ("maze", "keycorridor")]
    add_sweep(tmp_path, "custom", tasks, {"ppo": [0.2]}, BIN)
    grid = read_single_grid(tmp_path, tasks=tasks)
    panels = PLOT_FUNCTIONS["curves"](grid, Style(grid.methods)).figure.axes
    assert panels[0].get_gridspec().get_geometry() == (2, 3)
    assert [panel.get_title().split(" (")[0] for panel in panels] == [
        f"{series}, {density}"
        for series in ("Maze", "KeyCorridor")
        for density in ("dense", "sparse", "very sparse")
    ]


def test_metrics_show_all_entropies_and_highlighted_bonus_metrics(tmp_path):
    mine = "ppo+Mine@abc123"
    for method, name in ((mine, "memory_size"), ("ppo+rnd", "rnd_error")):
        for seed in range(2):
            rows = [
                (metric, index * BIN, "steps", "", index + seed)
                for metric in ("entropy", "bonus_mean", "loss", name)
                for index in (1, 2, 3)
            ]
            add_run(tmp_path, TASK, method, seed, steps=2 * BIN, metrics=rows)
    grid = read_single_grid(tmp_path)
    panels = plot_metrics(grid, Style(grid.methods, mine)).figure.axes
    assert [(panel.get_ylabel(), len(panel.lines)) for panel in panels] == [
        ("Policy entropy", 2),
        ("Raw bonus", 1),
        ("memory size", 1),
    ]
    assert panels[2].lines[0].get_xydata().tolist() == [[BIN, 1.5], [2 * BIN, 2.5]]


def test_metrics_are_omitted_without_data(tmp_path):
    add_run(tmp_path)
    grid = read_single_grid(tmp_path)
    assert plot_metrics(grid, Style(grid.methods)) is None


def test_legend_wraps_only_at_spaces_and_fits_figure():
    title = "A-very-long-hyphenated-name-for-a-new-exploration-bonus-of-ours [learning_rate=0.001]"
    with use_rc_settings():
        figure = Figure(figsize=(3.3, 2), layout="constrained")
        Style(["mine"], titles={"mine": title}).legend(figure, ["mine"])
        figure.draw_without_rendering()
    (legend,) = figure.legends
    assert legend.get_texts()[0].get_text().splitlines() == title.split()
    assert legend.get_window_extent().width <= figure.bbox.width
