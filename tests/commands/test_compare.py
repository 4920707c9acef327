"""`compare` on a bonus and on a results directory."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import CuriobenchError, registry
from curiobench.cli import app
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry.tasks import KEYCORRIDOR
from curiobench.registry.tuning import FIRST_SEED, SEARCHES
from curiobench.store.read import read
from helpers.results import BIN, BUDGET, add_run, add_sweep

EXAMPLE = f"{Path(__file__).parents[2]}/examples/my_bonus.py:FirstSight"
TASKS = [task.id for task in KEYCORRIDOR]


def write_runs(
    directory, method, seed_count=5, score=0.5, solved_bin=8, changes=None, experiment="custom"
):
    """Write runs with the real protocol, which score 0 before `solved_bin`."""
    for task in TASKS:
        protocol = resolve_cell(registry.TASKS[task], resolve_method(method)).protocol
        protocol = replace(protocol, settings=protocol.settings | (changes or {}))
        curves = [
            {i * BIN: score + seed / 100 if i >= solved_bin else 0.0 for i in range(1, 21)}
            for seed in range(seed_count)
        ]
        add_sweep(directory, experiment, [task], {method: curves}, protocol=protocol)
    return directory


@pytest.fixture(scope="module")
def baselines(tmp_path_factory):
    directory = tmp_path_factory.mktemp("baselines")
    write_runs(directory, "ppo", score=0.2)
    return write_runs(directory, "ppo+rnd", score=0.8)


@pytest.mark.slow
def test_compare_trains_tutorial_bonus_and_tests_it_against_stored_baselines(tmp_path, in_process):
    options = {"seeds": "0-1", "steps": 6144, "settings": ["window=8"], "workers": 1}
    comparison = curiobench.compare(EXAMPLE, out=tmp_path, **options)
    (standing,) = comparison.standings
    assert standing.method.startswith("ppo+FirstSight@")
    assert standing.method.endswith("[window=8]")
    assert {"ppo", "ppo+rnd", "ppo+noveld"} <= set(standing.against["against"])
    assert set(standing.grid.runs["budget"]) == {6144}
    assert set(read([tmp_path]).runs["method"]) == {standing.method}
    assert "FirstSight" in comparison.page.read_text()
    assert list(tmp_path.glob("tables/*.tex"))


@pytest.mark.slow
def test_compare_tune_trains_best_trial_on_reported_seeds(
    baselines, tmp_path, monkeypatch, in_process
):
    search = replace(SEARCHES["minigrid"], tasks=TASKS[:1], seeds=1, trials=2, finalists=0)
    monkeypatch.setitem(SEARCHES, "minigrid", search)
    options = {"steps": 3 * BIN, "workers": 1}
    comparison = curiobench.compare(
        EXAMPLE, tune=True, seeds=0, baselines=baselines, out=tmp_path, **options
    )
    job_count = len(in_process)
    trials = curiobench.tune("minigrid", [f"ppo+{EXAMPLE}"], out=tmp_path / "tuning", **options)
    assert len(trials) > 1
    assert len(in_process) == job_count, "compare must have stored every trial"
    assert set(read([tmp_path / "tuning"]).runs["seed"]) == {FIRST_SEED}
    best_trial = trials.loc[trials["area"].idxmax(), "trial"]
    assert [standing.method for standing in comparison.standings] == [best_trial]
    assert set(read([tmp_path]).runs["seed"]) == {0}
    assert "--tune" in comparison.page.read_text()


@pytest.mark.slow
def test_compare_prints_scores_verdicts_ties_and_speedup(baselines, tmp_path):
    directory = write_runs(tmp_path / "new", "ppo+icm", score=0.8, solved_bin=4)
    arguments = ["compare", str(directory), f"--baselines={baselines}", f"--out={tmp_path}/out"]

    def run_compare(*options):
        result = CliRunner().invoke(app, [*arguments, *options], catch_exceptions=False)
        return [" ".join(line.split()) for line in result.output.splitlines()]

    # The mean score is 0.82, in 17 of 20 bins against the baseline's 13.
    lines = run_compare()
    text = "\n".join(lines)
    assert "ppo+icm has rank 1 of 3, with a mean normalised AUC of 0.697 [" in text
    assert "Tied (no significant difference) with: none." in lines
    assert "It reaches the final score of ppo+rnd 2.0x sooner: 15 of its 15 runs do" in text
    assert f"{TASKS[2]} 0.697 0.820 1 0.533 (ppo+rnd)" in lines
    (row,) = (line for line in lines if line.startswith("ppo+rnd"))
    assert row.startswith("ppo+rnd 0.164 [0.1")
    assert row.endswith("< 0.001 better not distinguishable 2.0x sooner (15/15, 15/15)")

    assert "Tied (no significant difference) with: ppo+rnd." in run_compare("--metric=final")


@pytest.mark.slow
def test_compare_agrees_with_its_page_and_with_report(baselines, tmp_path):
    directory = write_runs(tmp_path / "new", "ppo+icm", score=0.7, solved_bin=2)
    write_runs(directory, "ppo+re3", score=0.9, solved_bin=12)
    comparison = curiobench.compare(directory, baselines=baselines, out=tmp_path / "out")
    ranks = {standing.method: standing.rank for standing in comparison.standings}
    assert list(ranks.items()) == [("ppo+icm", 1), ("ppo+re3", 3)]

    report = curiobench.report([directory, baselines], tmp_path / "report")
    page_ranking = pd.read_csv(tmp_path / "out/tables/comparison-ranking.csv")
    for ranking in (page_ranking, report.rankings["custom"]):
        assert list(ranking["method"]) == ["ppo+icm", "ppo+rnd", "ppo+re3", "ppo"]
        assert ranking["auc"][0] == pytest.approx(comparison.standings[0].score)
    page_verdicts = pd.read_csv(tmp_path / "out/tables/comparison-verdicts.csv")
    assert list(page_verdicts["p"]) == pytest.approx(list(comparison.standings[0].against["p"]))
    assert '<tr class="highlight"><td>1</td><td>PPO + ICM</td>' in comparison.page.read_text()
    assert r"\textbf{PPO + ICM}" in (tmp_path / "out/tables/comparison-ranking.tex").read_text()


@pytest.mark.slow
def test_compare_takes_budget_from_baselines_not_other_new_methods(baselines, tmp_path):
    scores = {"first": [0.9] * 2, "second": [0.1] * 2}
    add_sweep(tmp_path / "new", "custom", TASKS[:1], scores, steps=2 * BUDGET, verified=False)
    comparison = curiobench.compare(tmp_path / "new", baselines=baselines, out=tmp_path / "out")
    assert [(s.rank, s.out_of) for s in comparison.standings] == [(1, 4), (4, 4)]
    assert "Longer runs are cut to 40,960 steps" in str(comparison)


@pytest.mark.slow
def test_compare_renames_method_with_baseline_name(baselines, tmp_path):
    directory = write_runs(tmp_path / "new", "ppo", score=0.9)
    (standing,) = curiobench.compare(directory, baselines=baselines, out=tmp_path / "out").standings
    assert (standing.method, standing.rank, standing.out_of) == ("ppo (yours)", 1, 3)
    assert standing.iqm == pytest.approx(0.92, abs=0.005)
    assert list(standing.against["verdict"]) == ["better", "better"]


@pytest.mark.slow
def test_compare_ignores_plans_of_unselected_baselines(baselines, tmp_path):
    runs = write_runs(tmp_path / "new", "ppo+rnd", seed_count=2, score=0.9, experiment="mine")
    options = {"against": ["ppo"], "baselines": baselines, "out": tmp_path / "out"}
    (standing,) = curiobench.compare(runs, **options).standings
    assert (standing.method, standing.rank, standing.out_of) == ("ppo+rnd", 1, 2)


@pytest.mark.slow
def test_compare_prints_one_final_score_without_interval(baselines, tmp_path):
    add_run(tmp_path / "new", TASKS[0], "mine", scores=0.9, steps=0, verified=False)
    text = str(curiobench.compare(tmp_path / "new", baselines=baselines, out=tmp_path / "out"))
    assert "with a mean normalised final score of 0.900." in text
    assert "too few seeds" in text
    assert "nan" not in text


@pytest.mark.slow
def test_compare_skips_methods_that_lack_a_selected_task(baselines, tmp_path):
    directory = write_runs(tmp_path / "new", "ppo+icm", seed_count=2)
    add_run(directory, "pong", "other")
    add_run(directory, TASKS[0], "incomplete")
    options = {"tasks": TASKS, "baselines": baselines, "out": tmp_path / "out"}
    comparison = curiobench.compare(directory, **options)
    assert [standing.method for standing in comparison.standings] == ["ppo+icm"]
    assert "Not compared, as they lack a task: incomplete." in str(comparison)


@pytest.mark.parametrize("tasks", [["my-task"], ["my-task", TASKS[0]]])
@pytest.mark.slow
def test_compare_rejects_directory_with_task_without_baselines(baselines, tmp_path, tasks):
    add_sweep(tmp_path, "custom", tasks, {"mine": [1.0], "other": [0.0]}, verified=False)
    with pytest.raises(CuriobenchError, match="No baseline has runs on my-task"):
        curiobench.compare(tmp_path, baselines=baselines, out=tmp_path / "out")


@pytest.mark.slow
def test_compare_rejects_incomparable_input_before_training(baselines, tmp_path):
    other_task = write_runs(tmp_path / "other", "ppo+icm", 1, changes={"task.revision": 9})
    other_agent = write_runs(tmp_path / "old", "ppo", 1, changes={"agent.clip": 0.123})
    for target, options, message in (
        (other_task, {}, "task.revision"),
        (EXAMPLE, {"baselines": other_agent}, "agent.clip"),
        (EXAMPLE, {"steps": "1M"}, "exceeds the baselines' budget"),
        (EXAMPLE, {"experiment": "atari-hard"}, "No baseline is stored"),
        (EXAMPLE, {"settings": ["windw=3"]}, "Did you mean bonus.window"),
        (EXAMPLE, {"metric": "area"}, "--metric must be"),
    ):
        with pytest.raises(CuriobenchError, match=message):
            curiobench.compare(target, out=tmp_path / "out", **{"baselines": baselines} | options)
    assert not (tmp_path / "out").exists()


def test_compare_rejects_user_page_before_training(baselines, tmp_path, write):
    path = write("out/index.html", "my own page")
    with pytest.raises(CuriobenchError, match=r"Cannot overwrite.*index\.html"):
        curiobench.compare(EXAMPLE, baselines=baselines, out=tmp_path / "out")
    assert path.read_text() == "my own page"
    assert list(path.parent.iterdir()) == [path]
