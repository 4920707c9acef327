"""`promote`, and the stored baselines that it writes."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import CuriobenchError, registry
from curiobench.cli import app
from curiobench.config.cell import find_protocol_mismatches, resolve_cell
from curiobench.config.method import resolve_method
from curiobench.store.read import baselines_folder, read
from curiobench.store.write import RunRecord, write_plan, write_run
from helpers.files import read_contents

TASK = "keycorridor-dense"
METHODS = ("ppo", "ppo+rnd")
BUDGET = 8192


@pytest.fixture(autouse=True)
def register_experiment(monkeypatch):
    """Make "small" the only experiment. The fixture's value registers it with other methods."""

    def register(methods=METHODS, name="small"):
        record = registry.Experiment(
            id=name, title=name, tasks=(TASK,), methods=methods, seeds=3, steps=BUDGET
        )
        monkeypatch.setitem(registry.EXPERIMENTS, name, record)

    monkeypatch.setattr(registry, "EXPERIMENTS", {})
    register()
    return register


@pytest.fixture
def make_sweep(tmp_path):
    def write_sweep(
        methods=METHODS, seeds=range(3), experiment="small", steps=BUDGET, score=0.5, **fields
    ):
        directory = tmp_path / f"sweep-{len(list(tmp_path.iterdir()))}"
        changes = fields.pop("changes", {})
        runs = [(TASK, method, seed, steps) for method in methods for seed in seeds]
        for task, method, seed, _ in runs:
            protocol = resolve_cell(registry.TASKS[task], resolve_method(method)).protocol
            protocol = replace(protocol, settings=protocol.settings | changes)
            record = RunRecord(task=task, method=method, seed=seed, steps=steps, protocol=protocol)
            tables = {
                "curves": {"step": [2048], "episodes": [2], "score_sum": [2 * score + seed]},
                "metrics": {"name": ["a"], "x": [1], "x_unit": [""], "key": [""], "value": [seed]},
            }
            write_run(directory, replace(record, **{"commit": "a" * 40} | fields), tables)
        write_plan(directory, experiment, runs)
        return directory

    return write_sweep


@pytest.fixture
def stored(tmp_path, make_sweep):
    assert curiobench.promote([make_sweep()], into=tmp_path / "stored") == {"small": 3}
    return tmp_path / "stored"


@pytest.fixture
def revise_rnd(monkeypatch):
    entry = registry.BONUSES["rnd"]
    return lambda: monkeypatch.setitem(registry.BONUSES, "rnd", replace(entry, revision=99))


def get_scores(directory, method):
    return curiobench.load(directory).query("method == @method")["score"].tolist()


@pytest.mark.slow
def test_promote_packs_runs_and_adds_later_seeds(stored, make_sweep):
    later = make_sweep(seeds=range(5))
    next(later.glob("runs/*_ppo_seed4*")).unlink()
    with pytest.raises(CuriobenchError, match=r"unfinished.*seeds 4"):
        curiobench.promote([later], into=stored)
    assert curiobench.promote([later], into=stored, partial=True) == {"small": 4}
    assert len(list(stored.glob("curves/*"))) == 2
    for table in ("curves", "metrics"):
        actual, expected = (getattr(read([each]), table) for each in (stored, later))
        pd.testing.assert_frame_equal(
            actual.sort_values("run", ignore_index=True),
            expected.query("seed < 4").sort_values("run", ignore_index=True),
        )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"commit": "a" * 40 + "+uncommitted"}, "uncommitted code"),
        ({"changes": {"agent.gamma": 0.9}}, "agent.gamma"),
        ({"steps": 4096}, "short of its budget"),
        ({"steps": 4096, "experiment": "custom"}, "at its budget"),
        ({"methods": ["ppo"]}, "unfinished"),
        ({"methods": ["ppo"], "experiment": "custom"}, "do not complete a seed"),
        ({"methods": ["a2c"], "experiment": "custom"}, "belong to a registered experiment"),
    ],
)
@pytest.mark.slow
def test_promote_rejects_runs_and_writes_nothing(tmp_path, make_sweep, fields, message):
    with pytest.raises(CuriobenchError, match=message):
        curiobench.promote([make_sweep(**fields)], into=tmp_path / "stored")
    assert not read_contents(tmp_path / "stored")


@pytest.mark.slow
def test_promote_adds_custom_gpu_runs_of_one_method(stored, make_sweep, register_experiment):
    register_experiment((*METHODS, "a2c"))
    options = {"methods": ["a2c"], "experiment": "custom", "hardware": "CPU AVX2, GPU"}
    with pytest.raises(CuriobenchError, match="lack the stored seeds 2 of small"):
        curiobench.promote([make_sweep(**options, seeds=range(2))], into=stored)
    assert curiobench.promote([make_sweep(**options)], into=stored) == {"small": 3}
    assert len(read([stored]).plans) == len(read([stored]).runs) == 9


@pytest.mark.parametrize("stored_steps", [4096, BUDGET])
@pytest.mark.slow
def test_promote_keeps_stored_plan_when_one_seed_is_longer(tmp_path, make_sweep, stored_steps):
    stored, first = tmp_path / "stored", make_sweep(steps=stored_steps)
    curiobench.promote([first], into=stored, partial=True)
    before = read([stored]).plans
    longer = make_sweep(["ppo"], [0], "custom", steps=2 * BUDGET)
    assert curiobench.promote([first, longer], into=stored, partial=True) == {"small": 3}
    pd.testing.assert_frame_equal(read([stored]).plans, before)


@pytest.mark.slow
def test_promote_keeps_plan_of_experiment_that_gained_a_method(
    stored, make_sweep, register_experiment
):
    register_experiment((*METHODS, "dqn"))
    register_experiment(("a2c",), "other")
    source = make_sweep(["a2c"], [0], "other")
    assert curiobench.promote([source], into=stored) == {"small": 3, "other": 1}


@pytest.mark.slow
def test_promote_replaces_revised_cell_only_on_request(stored, make_sweep, revise_rnd):
    revise_rnd()
    before = read_contents(stored)
    source = make_sweep(["ppo+rnd"], experiment="custom", score=0.25)
    with pytest.raises(CuriobenchError, match=r"bonus\.revision.*--replace"):
        curiobench.promote([source], into=stored)
    for incomplete in ({"seeds": [0]}, {"seeds": [1, 2]}, {"steps": 4096}):
        with pytest.raises(CuriobenchError, match="unfinished"):
            fewer = make_sweep(["ppo+rnd"], experiment="custom", **incomplete)
            curiobench.promote([fewer], into=stored, replace=True)
    assert read_contents(stored) == before

    result = CliRunner().invoke(app, ["promote", str(source), "--into", str(stored), "--replace"])
    assert result.output == "small: every task has seeds 0 to 2\n"
    assert get_scores(stored, "ppo+rnd") == [0.25, 0.75, 1.25]
    assert get_scores(stored, "ppo") == [0.5, 1.0, 1.5]


@pytest.mark.slow
def test_promote_replaces_only_given_seeds_of_unchanged_protocol(stored, make_sweep):
    source = make_sweep(["ppo"], [1], "custom", score=0.0)
    curiobench.promote([source], into=stored)
    assert get_scores(stored, "ppo") == [0.5, 1.0, 1.5]
    curiobench.promote([source], into=stored, replace=True)
    assert get_scores(stored, "ppo") == [0.5, 0.5, 1.5]


@pytest.mark.slow
def test_promote_restores_files_after_write_error(stored, make_sweep, revise_rnd, monkeypatch):
    revise_rnd()
    before, source, move = read_contents(stored), make_sweep(), Path.replace

    def fail_on_plan(path, target):
        if target == stored / "plans/stored.parquet":
            raise OSError(5, "Input/output error")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", fail_on_plan)
    with pytest.raises(CuriobenchError, match="Input/output error"):
        curiobench.promote([source], into=stored, replace=True)
    assert read_contents(stored) == before


@pytest.mark.slow
def test_promote_keeps_user_file_with_a_target_name(tmp_path, make_sweep, write):
    path = write("stored/plans/stored.parquet", pd.DataFrame({"trip": [1]}).to_parquet())
    with pytest.raises(CuriobenchError, match="did not write"):
        curiobench.promote([make_sweep()], into=tmp_path / "stored")
    assert list(read_contents(tmp_path / "stored")) == [Path("plans/stored.parquet")]
    assert list(pd.read_parquet(path)) == ["trip"]


@pytest.mark.slow
def test_stored_baselines_match_registry():
    runs = read().runs
    assert not list(find_protocol_mismatches(runs))
    assert runs["commit"].str.fullmatch("[0-9a-f]{40}(; [0-9a-f]{40})*").all()
    assert sum(file.stat().st_size for file in baselines_folder().rglob("*.parquet")) < 15_000_000
