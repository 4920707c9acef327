import pytest

from curiobench import CuriobenchError
from curiobench.analysis.ranking import Summary
from curiobench.analysis.scores import compute_final_scores
from curiobench.analysis.selection import make_experiment_grids
from curiobench.store.read import read
from curiobench.store.write import write_plan
from helpers.results import BIN, BUDGET, TASK, add_run, add_sweep, read_single_grid

RISING = {i * BIN: i / 20 for i in range(1, 21)}


@pytest.fixture
def unfinished_directory(tmp_path):
    methods = ("ppo", "ppo+rnd")
    write_plan(tmp_path, "quick", [(TASK, m, seed, BUDGET) for m in methods for seed in range(3)])
    for seed in range(3):
        add_run(tmp_path, seed=seed, scores=RISING)
    add_run(tmp_path, method="ppo+rnd", seed=0)
    add_run(tmp_path, method="ppo+rnd", seed=1, steps=10 * BIN)
    return tmp_path


def test_grid_error_names_absent_and_short_runs(unfinished_directory):
    with pytest.raises(CuriobenchError) as error:
        read_single_grid(unfinished_directory)
    assert f"ppo+rnd on {TASK}, seed 2 (absent)" in str(error.value)
    assert f"ppo+rnd on {TASK}, seed 1 (20,480 of 40,960)" in str(error.value)


def test_partial_keeps_common_seeds_and_budget(unfinished_directory):
    grid = read_single_grid(unfinished_directory, partial=True)
    assert list(grid.runs["seed"]) == [0, 1, 0, 1]
    assert list(compute_final_scores(grid)) == [0.5, 0.5, 0, 0]
    assert "seed 2 (absent)" in grid.notes[0]


def test_partial_needs_one_complete_seed(tmp_path):
    write_plan(tmp_path, "quick", [(TASK, method, 0, BUDGET) for method in ("ppo", "ppo+rnd")])
    add_run(tmp_path)
    with pytest.raises(CuriobenchError, match="No seed of quick"):
        read_single_grid(tmp_path, partial=True)
    add_sweep(tmp_path, "custom", ["a"], {"ppo": [0.0]})
    assert "No seed of quick" in read_single_grid(tmp_path, partial=True).notes[0]


def test_experiments_use_common_runs_at_their_own_budgets(tmp_path):
    add_sweep(tmp_path, "minigrid-density", [TASK], {"ppo": [RISING] * 2})
    write_plan(tmp_path, "quick", [(TASK, "ppo", 0, 10 * BIN - 100)])
    add_run(tmp_path, method="mine", scores=0.3)
    scores = {
        grid.id: list(compute_final_scores(grid))
        for grid in make_experiment_grids(read([tmp_path]))
    }
    expected = {"quick": [0.5] * 2, "minigrid-density": [0.975] * 2, "custom": [0.3]}
    assert scores == {name: pytest.approx(values) for name, values in expected.items()}


def test_grid_excludes_and_names_short_unplanned_run(tmp_path):
    add_sweep(tmp_path, "quick", [TASK], {"ppo": [1.0]})
    add_run(tmp_path, seed=7, steps=BIN)
    grid = read_single_grid(tmp_path)
    assert list(grid.runs["seed"]) == [0]
    assert "seed 7" in grid.notes[0]


def test_grids_group_tasks_with_identical_methods(tmp_path):
    add_sweep(tmp_path, "custom", ["a", "b", "c"], {"ppo": [0.0]})
    add_sweep(tmp_path, "custom", ["a", "c"], {"mine": [1.0]})
    shapes = [(g.id, g.tasks, g.methods) for g in make_experiment_grids(read([tmp_path]))]
    assert shapes == [("custom", ("a", "c"), ("ppo", "mine")), ("custom-2", ("b",), ("ppo",))]


def test_ranking_cuts_methods_to_one_budget(tmp_path):
    add_sweep(tmp_path, "custom", [TASK], {"ppo": [RISING]})
    add_sweep(tmp_path, "custom", [TASK], {"mine": [0.6]}, steps=10 * BIN)
    grid = read_single_grid(tmp_path)
    assert list(Summary(grid).ranking["method"]) == ["mine", "ppo"]
    assert "20,480 steps" in grid.notes[0]


def test_shorter_plan_notes_cut_of_longer_runs(tmp_path):
    add_sweep(tmp_path, "custom", [TASK], {"ppo": [RISING] * 2})
    assert read_single_grid(tmp_path).notes == ()
    write_plan(tmp_path, "custom", [(TASK, "ppo", seed, 5 * BIN) for seed in (0, 1)])
    assert read_single_grid(tmp_path).notes == (
        f"Longer runs are cut to 10,240 steps on {TASK}: 2 of them, from up to 40,960.",
    )


def test_cut_note_names_short_seed(tmp_path):
    for seed, steps in enumerate([1000, 1000, 100]):
        add_run(tmp_path, "my-task", seed=seed, scores={100: 1.0, steps: 8.0}, steps=steps)
    (note,) = read_single_grid(tmp_path).notes
    assert "cut to 100 steps on my-task: 2 of them, from up to 1,000." in note
    assert "ppo on my-task, seed 2" in note


def test_replaced_plugin_version_is_excluded_and_named(tmp_path):
    old, new = "ppo+Mine@aaaaaa", "ppo+Mine@bbbbbb"
    write_plan(tmp_path, "custom", [(TASK, old, seed, BUDGET) for seed in (0, 1)])
    add_run(tmp_path, method=old, steps=BIN)
    add_sweep(tmp_path, "custom", [TASK], {"ppo": [0.0] * 2, new: [1.0] * 2})
    grid = read_single_grid(tmp_path)
    assert (grid.methods, grid.budgets) == (("ppo", new), {TASK: BUDGET})
    assert old in grid.notes[0]
