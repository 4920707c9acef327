import pytest

from curiobench.analysis.leaderboard import make_leaderboard
from curiobench.analysis.ranking import Summary
from curiobench.analysis.selection import make_experiment_grids
from curiobench.analysis.task_groups import group_tasks
from curiobench.reporting.leaderboard_table import make_heat_map, make_top_table
from curiobench.store.read import read
from curiobench.store.write import write_plan
from helpers.results import BIN, add_run, add_sweep

MAZE = ["maze-dense", "maze-sparse"]


def make_seed_scores(mean):
    return [mean + offset for offset in (-0.02, -0.01, 0, 0.01, 0.02)]


def read_leaderboard(directory, methods=None):
    return make_leaderboard(list(map(Summary, make_experiment_grids(read([directory])))), methods)


@pytest.fixture(scope="module")
def leaderboard(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    for experiment, tasks, means in (
        ("maze", MAZE, {"ppo": 0.1, "ppo+icm": 0.5, "ppo+rnd": 0.505, "ppo+etd": 0.3}),
        ("doors", ["doorkey-dense"], {"ppo": 0.4, "ppo+icm": 0.8, "ppo+rnd": 0.19}),
        ("doom", ["vizdoom-dense"], {"ppo": 0.2, "ppo+oracle": 0.9}),
    ):
        scores = {method: make_seed_scores(mean) for method, mean in means.items()}
        add_sweep(directory, experiment, tasks, scores, BIN)
    return read_leaderboard(directory)


def test_leaderboard_overall_covers_only_methods_with_all_its_tasks(leaderboard):
    overall = leaderboard.columns[0]
    assert list(overall.grids) == [*MAZE, "doorkey-dense"]
    expected = {"ppo": 0.2, "ppo+icm": 0.6, "ppo+rnd": 0.4}
    assert overall.scores["value"].to_dict() == pytest.approx(expected)
    assert list(leaderboard.titles) == ["ppo+icm", "ppo+rnd", "ppo", "ppo+etd", "ppo+oracle"]


def test_leaderboard_ties_methods_that_are_not_significantly_below_the_best(leaderboard):
    maze = leaderboard.columns[1].scores
    assert list(maze.index[maze["tied"]]) == ["ppo+icm", "ppo+rnd"]
    assert maze["rank"].to_dict() == {"ppo+rnd": 1, "ppo+icm": 2, "ppo+etd": 3, "ppo": 4}
    assert ((maze["low"] < maze["value"]) & (maze["value"] < maze["high"])).all()


def test_heat_map_leaves_cells_without_runs_empty_and_oracle_unranked(leaderboard):
    *_, plain, etd, oracle = make_heat_map(leaderboard, None).rows
    assert [cell and cell.text for cell in etd.cells] == [None, "0.300", None, None]
    assert (oracle.cells[3].rank, oracle.cells[3].is_tied) == ("–", False)
    assert (plain.cells[3].rank, plain.cells[3].is_tied) == ("1", True)


def test_top_table_has_ties_in_bold_and_version(leaderboard):
    markdown = make_top_table(leaderboard, "1+abc").format_files()["md"]
    assert "| 2 | PPO + RND | 0.400 | **0.505** | 0.190 | – |" in markdown
    assert "Baseline set 1+abc." in markdown


def test_leaderboard_never_mixes_budgets_in_a_column(tmp_path):
    task = MAZE[0]
    for method in ("ppo", "ppo+icm", "ppo+rnd"):
        add_run(tmp_path, task, method, scores={BIN: 0.0, 2 * BIN: 1.0}, steps=2 * BIN)
    add_run(tmp_path, task, "ppo+etd", scores=0.5, steps=BIN)
    write_plan(tmp_path, "short", [(task, m, 0, BIN) for m in ("ppo", "ppo+etd")])
    write_plan(tmp_path, "long", [(task, m, 0, 2 * BIN) for m in ("ppo", "ppo+icm", "ppo+rnd")])
    (column,) = read_leaderboard(tmp_path).columns
    assert column.scores["value"].to_dict() == {"ppo": 0.5, "ppo+icm": 0.5, "ppo+rnd": 0.5}
    assert read_leaderboard(tmp_path, {"ppo"}) is None


def test_leaderboard_never_averages_raw_scores_of_different_tasks(tmp_path):
    add_sweep(tmp_path, "custom", ["a", "b"], {"x": [900.0], "y": [5.0]}, BIN)
    assert [column.title for column in read_leaderboard(tmp_path).columns] == ["a", "b"]


def test_group_tasks_separates_series_suites_and_protocols():
    tasks = ["maze-sparse", "maze-noisy-tv", "maze-dense", "multiroom-n6", "doorkey-16x16"]
    assert group_tasks([*tasks, "vizdoom-dense", "vizdoom-dense-paper"]) == {
        "Maze": ["maze-dense", "maze-sparse"],
        "Maze, noisy TV": ["maze-noisy-tv"],
        "Hard MiniGrid": ["multiroom-n6", "doorkey-16x16"],
        "ViZDoom": ["vizdoom-dense"],
        "ViZDoom (paper protocol)": ["vizdoom-dense-paper"],
    }
