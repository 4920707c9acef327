"""Load, report, play and resume the results that commit 9556505 wrote."""

import shutil
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import imageio.v3 as imageio
import pandas as pd
import pytest
import torch

import curiobench
from curiobench import registry
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.learning.block_sparse import unpack_tensor
from curiobench.registry.labels import MethodLabel
from curiobench.runner.plan import make_plan
from curiobench.runner.released_settings import match_stored_settings
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import read
from curiobench.store.run_files import RunFiles
from curiobench.training.checkpoint import load_checkpoint
from curiobench.training.deep import DeepTrainer
from curiobench.verification.plan import plan_rerun

ARCHIVE_PATH = Path(__file__).parent / "fixtures/format-1.tar.xz"
BONUS_IDS = """cts disagreement drnd dynamics e3b ec ec-dot ec-dot-unshared ec-random-embedding
ec-transfer eco icm icm-pixels ngu noveld oracle re3 ride rnd simhash MeanDistance"""
METHOD_NAMES = [
    *("ppo", "a2c", "dqn", "reinforce", "random"),
    *(f"ppo+{bonus_id}" for bonus_id in BONUS_IDS.split()),
    "dqn+rnd",  # on mountain-car; all the others are on keycorridor-dense
]


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE_PATH) as archive:
        archive.extractall(directory, filter="data")
    return directory / "results"


@pytest.fixture(scope="module")
def stored_runs(results_directory):
    """The runs table by method name, with the `reference` that a user passes as `method`."""
    runs = read([results_directory]).runs
    plugin_reference = f"{results_directory.parent}/plugin.py:MeanDistance"
    references = runs["method"].str.replace("MeanDistance", plugin_reference)
    return runs.assign(reference=references).set_index(runs["method"].str.split(r"[\[@]").str[0])


def flatten_state(value, path=""):
    """Map each leaf's path to a value that `==` compares exactly, NaN included."""
    if isinstance(value, dict) and "blocks" in value:
        value = unpack_tensor(value)
    if isinstance(value, torch.Tensor):
        return {path: (value.dtype, value.shape, value.numpy().tobytes())}
    if isinstance(value, tuple) and value[:1] in (("set",), ("frozenset",)):
        return {path: sorted(value[1])}
    if isinstance(value, dict | list | tuple) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        leaves = {}
        for key, item in items:
            leaves |= flatten_state(item, f"{path}/{key}")
        return leaves
    return {path: value}


def remove_hash(reference):
    return str(replace(MethodLabel.parse(reference), source_hash=None))


def select_rows(table, run):
    return table[table["method"] == run["method"]].reset_index(drop=True)


@pytest.mark.slow
def test_load_reads_every_released_run(results_directory, stored_runs):
    curves = curiobench.load(results_directory)
    assert sorted(stored_runs.index) == sorted(METHOD_NAMES)
    assert curves.groupby("method")["step"].max().to_dict() == dict(
        zip(stored_runs["method"], stored_runs["steps"], strict=True)
    )
    # Neither mountain-car episode reaches the goal within the limit of 200 steps.
    assert select_rows(curves, stored_runs.loc["dqn+rnd"])["score"].tolist() == [-200, -200]


@pytest.mark.slow
def test_report_ranks_every_released_method(results_directory, stored_runs, tmp_path):
    report = curiobench.report(results_directory, tmp_path)
    assert sum(map(len, report.rankings.values())) == len(stored_runs)
    assert "MeanDistance" in report.page.read_text()


@pytest.mark.parametrize("name", METHOD_NAMES)
@pytest.mark.slow
def test_restore_sets_every_released_value(name, results_directory, stored_runs):
    run = stored_runs.loc[name]
    path = RunFiles(results_directory, run["task"], run["method"], 0).checkpoint
    cell = resolve_cell(registry.find_task(run["task"]), resolve_method(run["reference"]))
    cell = match_stored_settings(cell, RunProtocol.from_json(run["protocol"]))
    with closing(DeepTrainer(cell, 0, torch.device("cpu"))) as trainer:
        trainer.restore(load_checkpoint(path).snapshot)
        actual, expected = trainer.snapshot(), load_checkpoint(path).snapshot
    if run["task"] != "mountain-car":  # the running episodes of a MiniGrid run are discarded
        del actual["recorder"]["running"], expected["recorder"]["running"]
    if name == "ppo+MeanDistance":  # its attributes are now saved as "bonus objects"
        actual["bonus"] = trainer.bonus.state_dict()
    for part in ("agent", "bonus", "recorder"):
        assert flatten_state(actual[part], part) == flatten_state(expected[part], part)


@pytest.mark.parametrize("name", METHOD_NAMES)
@pytest.mark.slow
def test_watch_plays_a_released_checkpoint(name, results_directory, stored_runs, tmp_path):
    method = remove_hash(stored_runs.loc[name, "reference"])
    path = curiobench.watch(results_directory, method=method, out=tmp_path / "run.gif", frames=2)
    assert len(imageio.imread(path)) == 2


@pytest.mark.slow
def test_evaluate_scores_every_released_checkpoint(results_directory, stored_runs):
    episodes = curiobench.evaluate(results_directory, episodes=1).episodes.set_index("method")
    assert episodes["steps"].to_dict() == stored_runs.set_index("method")["steps"].to_dict()
    assert episodes.loc[stored_runs.loc["dqn+rnd", "method"], "score"] == -200


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("name", METHOD_NAMES)
@pytest.mark.slow
def test_run_resumes_a_released_checkpoint(
    name, results_directory, stored_runs, tmp_path, monkeypatch
):
    run = stored_runs.loc[name]
    output_directory = shutil.copytree(results_directory, tmp_path / "results")
    # Long enough for another episode to end: MiniGrid's limit is 270 steps in each of 2 envs.
    budget = int(run["steps"]) + (1 if run["task"] == "mountain-car" else 576)
    progress_values = []
    advance = DeepTrainer.advance

    def record_progress(trainer):
        progress_values.append(trainer.progress)
        return advance(trainer)

    monkeypatch.setattr(DeepTrainer, "advance", record_progress)
    curiobench.run(
        tasks=[run["task"]],
        methods=[remove_hash(run["reference"])],
        seeds=[0],
        steps=budget,
        out=output_directory,
        device="cpu",
        quiet=True,
    )
    assert progress_values[0] == run["steps"]  # a restart from step 0 would give the same prefix
    stored_curve = select_rows(curiobench.load(results_directory), run)
    resumed_curve = select_rows(curiobench.load(output_directory), run)
    assert resumed_curve["step"].iloc[-1] == budget
    pd.testing.assert_frame_equal(
        resumed_curve[: len(stored_curve)], stored_curve, check_exact=True
    )


def plan_ppo_run(stored_runs, directory):
    run = stored_runs.loc["ppo"]
    (cell,) = make_plan(tasks=[run["task"]], methods=[run["reference"]], out=directory).cells
    return cell


@pytest.mark.parametrize("removed_table", ["checkpoints", "runs"])
def test_released_settings_continue_from_either_file(
    removed_table, results_directory, stored_runs, tmp_path, caplog
):
    directory = shutil.copytree(
        results_directory, tmp_path / "results", ignore=shutil.ignore_patterns(removed_table)
    )
    with caplog.at_level("INFO", "curiobench"):
        cell = plan_ppo_run(stored_runs, directory)
    assert cell.settings["agent"].relative_advantage_floor == 0
    assert "continue with the settings of release 0.5.1" in caplog.text


def test_new_directory_gets_current_settings(stored_runs, tmp_path):
    assert plan_ppo_run(stored_runs, tmp_path).settings["agent"].relative_advantage_floor == 0.25


def test_verify_reruns_with_released_settings(stored_runs):
    rerun = plan_rerun(stored_runs.loc[["ppo"]], {}, None, "cpu")
    assert rerun.cell.settings["agent"].relative_advantage_floor == 0
