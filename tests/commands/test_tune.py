"""`tune`: the hyperparameter search."""

from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import cli
from curiobench.registry.tuning import SEARCHES
from curiobench.store.read import read
from curiobench.training.deep import DeepTrainer

pytestmark = pytest.mark.usefixtures("in_process")

METHOD = "ppo+oracle[num_envs=2,rollout_steps=16]"


@pytest.fixture
def scores(monkeypatch):
    """Shorten the search, and give each weight a known score on seeds 1000 and 1001."""
    scores = {0.02: (0.25, 0.75), 0.005: (0.125, 1.0), 0.08: (0.5, 0.5)}
    search = replace(
        SEARCHES["agents"], id="minigrid", tasks=("keycorridor-dense",), seeds=1, steps=32
    )
    monkeypatch.setitem(SEARCHES, "minigrid", search)
    initialise = DeepTrainer.__init__

    def set_score(trainer, cell, seed, device):
        initialise(trainer, cell, seed, device)
        trainer.score = scores[trainer.agent.settings.bonus_weight][seed - 1000]

    def build_tables(trainer):
        curves = {"step": [trainer.progress], "episodes": [8], "score_sum": [8 * trainer.score]}
        return trainer.recorder.build_tables() | {"curves": curves}

    monkeypatch.setattr(DeepTrainer, "__init__", set_score)
    monkeypatch.setattr(DeepTrainer, "build_tables", build_tables)
    return scores


@pytest.mark.slow
def test_tune_ranks_trials_by_auc(scores, tmp_path):
    trials = curiobench.tune("minigrid", [METHOD], out=tmp_path)
    assert trials["area"].tolist() == pytest.approx([0.5, 0.25, 0.125])
    assert "bonus_weight=0.08" in trials["reference"].iloc[0]
    assert set(read([tmp_path]).runs["seed"]) == {1000}


@pytest.mark.slow
def test_tune_ranks_finalists_on_new_seeds(scores, tmp_path):
    SEARCHES["minigrid"] = replace(SEARCHES["minigrid"], finalists=2, final_seeds=1)
    trials = curiobench.tune("minigrid", [METHOD], out=tmp_path)
    assert trials["area"].tolist() == pytest.approx([0.25, 0.5, 0.125])
    assert trials["final_area"].fillna(-1).tolist() == pytest.approx([0.75, 0.5, -1])
    assert set(read([tmp_path / "finalists"]).runs["seed"]) == {1001}
    assert pd.read_csv(tmp_path / "trials.csv")["trial"].tolist() == trials["trial"].tolist()


@pytest.mark.slow
def test_tune_extends_range_beyond_winner_at_edge(scores, tmp_path):
    scores[0.08], scores[0.3] = (0.5, 0.875), (0.0, 1.0)
    outer_values = {"agent.bonus_weight": (0.001, 0.3)}
    SEARCHES["minigrid"] = replace(
        SEARCHES["minigrid"], finalists=2, final_seeds=1, outer_values=outer_values
    )
    trials = curiobench.tune("minigrid", [METHOD], out=tmp_path)
    assert "bonus_weight=0.3" in trials["reference"].iloc[0]
    assert trials["final_area"].fillna(-1).tolist() == pytest.approx([1.0, 0.875, 0.75, -1])


@pytest.mark.slow
def test_tune_command_takes_task_and_steps_and_breaks_ties_in_order(scores, tmp_path):
    scores[0.02] = scores[0.08]
    arguments = ["tune", "minigrid", "--method", METHOD, "--out", str(tmp_path)]
    arguments += ["--task", "doorkey-dense", "--steps", "64"]
    output = CliRunner().invoke(cli.app, arguments, catch_exceptions=False).stdout
    best, second, _ = output.splitlines()[-3:]
    assert "bonus_weight=0.02," in best
    assert "bonus_weight=0.08," in second
    runs = read([tmp_path]).runs
    assert set(zip(runs["task"], runs["steps"], strict=True)) == {("doorkey-dense", 64)}


@pytest.mark.slow
def test_tune_uses_file_tasks_methods_and_budget_on_tuning_seeds(scores, write, monkeypatch):
    text = f'tasks = ["doorkey-dense"]\nmethods = ["random", "{METHOD}"]\nseeds = [0]\nsteps = 64'
    path = write("study.toml", text)
    monkeypatch.chdir(path.parent)
    assert curiobench.tune(path)["area"].tolist() == pytest.approx([0.5, 0.25, 0.125])
    runs = read(["results/tuning-study"]).runs[["task", "seed", "steps"]].drop_duplicates()
    assert runs.to_numpy().tolist() == [["doorkey-dense", 1000, 64]]
    path.write_text(text.replace('"doorkey-dense"', '"doorkey-dense", "maze-dense"'))
    with pytest.raises(curiobench.CuriobenchError, match="Set the key 'search'"):
        curiobench.tune(path)
