"""The options of `compare` and `report` that select methods and tasks and name them."""

from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import CuriobenchError, registry
from curiobench.cli import app
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry.hyperparameters import FROZEN_SETTINGS
from curiobench.registry.tasks import KEYCORRIDOR, MAZE
from curiobench.reporting import page
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import read
from helpers.results import BIN, TASK, add_sweep

PLUGIN = """
import curiobench


class Zero(curiobench.Bonus):
    def reward(self, batch):
        return batch.done.float() * 0
"""
STUDY = """
tasks = ["keycorridor-sparse"]
seeds = [0]
steps = 16
settings = { num_envs = 2, rollout_steps = 8 }
methods = [
    { method = "ppo", label = "No bonus" },
    { method = "ppo+zero.py:Zero", label = "Ours", settings.gamma = [0.5, 0.9] },
]
"""
MINE = "ppo+Mine@abc123"
DENSE = "keycorridor-dense"


@pytest.fixture(autouse=True)
def legend_titles(monkeypatch):
    """Skip rendering, and collect the titles that each section's figures would show."""
    titles = []

    def render_figures(summary, style, **_):
        titles.append([style.titles[method] for method in summary.grid.methods])
        return []

    monkeypatch.setattr(page, "render_figures", render_figures)
    return titles


@pytest.fixture
def bonus(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return f"{write('zero.py', PLUGIN)}:Zero"


def add_baselines(directory, tasks, scores, seed_count=5):
    for task in tasks:
        for method, score in scores.items():
            protocol = resolve_cell(registry.TASKS[task], resolve_method(method)).protocol
            seed_scores = {method: [score + seed / 100 for seed in range(seed_count)]}
            add_sweep(directory, "stored", [task], seed_scores, BIN, protocol=protocol)
    return directory


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.slow
def test_compare_against_sets_holm_family_and_label_replaces_hash(tmp_path, legend_titles):
    scores = {"ppo": 0.1, "ppo+rnd": 0.2, "ppo+icm": 0.3}
    stored = add_baselines(tmp_path / "stored", [TASK], scores)
    add_sweep(tmp_path / "new", "custom", [TASK, DENSE], {MINE: [0.9] * 5}, BIN)
    options = [f"--baselines={stored}", f"--out={tmp_path}/out", f"--task={TASK}"]
    options += ["--against=ppo", "--against=ppo+icm", "--label=A&B <i>"]
    output = invoke_cli("compare", tmp_path / "new", *options)
    assert "A&B <i> has rank 1 of 3" in output
    assert "Holm's correction covers this table's 2 comparisons." in output
    assert legend_titles == [["PPO", "PPO + ICM", "A&B <i>"]]
    verdicts = pd.read_csv(tmp_path / "out/tables/comparison-verdicts.csv")
    assert list(verdicts["method"]) == [MINE] * 2
    # Two sides and two tests, each with 252 permutations.
    assert list(verdicts["p"]) == pytest.approx([2 * 2 / 252] * 2)
    for name, expected in {
        "index.html": "A&amp;B &lt;i&gt;",
        "tables/comparison-ranking.md": r"A\&B \<i\>",
        "tables/comparison-ranking.tex": r"A\&B \textless{}i\textgreater{}",
    }.items():
        text = (tmp_path / "out" / name).read_text()
        assert expected in text
        assert "abc123" not in text


@pytest.mark.slow
def test_report_selects_orders_and_names_methods_across_experiments(tmp_path, legend_titles):
    add_sweep(tmp_path, "quick", [TASK, DENSE], {"ppo": [0.1], "ppo+rnd": [0.2]}, BIN)
    add_sweep(tmp_path, "custom", [TASK], {MINE: [0.9]}, BIN)
    options = ["--method=ppo+Mine", "--method=ppo+rnd", f"--task={TASK}", "--label=ppo+rnd=RND"]
    output = invoke_cli("report", tmp_path, f"--out={tmp_path}/out", *options)
    assert legend_titles == [["PPO + Mine", "RND"]]
    assert "ppo+rnd" not in output
    tasks = pd.read_csv(tmp_path / "out/tables/selection-tasks.csv")
    assert tasks[["task", "method"]].to_numpy().tolist() == [[TASK, MINE], [TASK, "ppo+rnd"]]
    assert not (tmp_path / "out/tables/claims.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["ppo+rdn"]}, r"Did you mean ppo\+rnd"),
        ({"tasks": [DENSE]}, f"--task {DENSE} has no runs"),
        ({"labels": {"ppo+icm": "ICM"}}, "Unknown method"),
        ({"labels": ["ppo=Same", "ppo+rnd=Same"]}, "would both be shown as 'Same'"),
    ],
)
@pytest.mark.slow
def test_report_rejects_invalid_selection(tmp_path, options, message):
    add_sweep(tmp_path, "custom", [TASK], {"ppo": [0.1], "ppo+rnd": [0.2]}, BIN)
    with pytest.raises(CuriobenchError, match=message):
        curiobench.report(tmp_path, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_compare_trains_only_named_baselines_that_are_not_stored(tmp_path, bonus, in_process):
    stored = add_baselines(tmp_path / "stored", [TASK], {"ppo": 0.1, "ppo+rnd": 0.2}, 1)
    options = {"tasks": [TASK, DENSE], "baselines": stored, "seeds": 0, "steps": BIN, "workers": 1}
    with pytest.raises(CuriobenchError, match=f"No baseline is stored for {DENSE}.*--against"):
        curiobench.compare(bonus, **options)
    with pytest.raises(CuriobenchError, match=r"Did you mean ppo\+rnd"):
        curiobench.compare(bonus, against="ppo+rdn", **options)
    assert not in_process
    (standing,) = curiobench.compare(bonus, against="ppo", **options).standings
    assert [job.task for job in in_process if job.method == "ppo"] == [DENSE]
    assert list(standing.against["against"]) == ["ppo"]
    assert standing.grid.tasks == (TASK, DENSE)


@pytest.mark.slow
def test_compare_uses_each_task_family_settings(tmp_path, bonus, in_process, monkeypatch):
    tasks = (MAZE[0].id, KEYCORRIDOR[0].id)
    monkeypatch.setitem(
        registry.EXPERIMENTS, "quick", replace(registry.EXPERIMENTS["quick"], tasks=tasks)
    )
    monkeypatch.setitem(FROZEN_SETTINGS["maze"], "ppo", {"agent.layer_norm": True})
    stored = add_baselines(tmp_path / "stored", tasks, {"ppo": 0.1}, 1)
    options = {"experiment": "quick", "baselines": stored, "seeds": 0, "workers": 1}
    with pytest.raises(CuriobenchError, match=f"once for each: --task {tasks[0]}; --task"):
        curiobench.compare(bonus, tune=True, **options)
    assert not in_process
    curiobench.compare(bonus, **options)
    agent_settings = []
    for task, text in read(["results/compare"]).runs[["task", "protocol"]].to_numpy():
        protocol = RunProtocol.from_json(text)
        untuned_method = resolve_method("ppo+cts")
        expected = resolve_cell(registry.TASKS[task], untuned_method).protocol
        assert not protocol.describe_difference(expected, "agent.")
        agent_settings.append({k: v for k, v in protocol.settings.items() if "agent." in k})
    assert agent_settings[0] != agent_settings[1]


@pytest.mark.slow
def test_compare_and_report_take_experiment_file(bonus, write, in_process, legend_titles):
    study = write("study.toml", STUDY)
    with pytest.raises(CuriobenchError, match="Train the runs with"):
        curiobench.report(study)
    comparison = curiobench.compare(study, workers=1)
    assert [standing.out_of for standing in comparison.standings] == [3, 3]
    written = curiobench.report(study, labels={"ppo": "Plain"})
    assert list(written.rankings) == ["study"]
    assert sorted(legend_titles[0]) == ["No bonus", "Ours (gamma=0.5)", "Ours (gamma=0.9)"]
    assert legend_titles[1] == ["Plain", "Ours (gamma=0.5)", "Ours (gamma=0.9)"]
    assert len(in_process) == 3
