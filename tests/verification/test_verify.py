import json
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import registry
from curiobench.cli import app
from curiobench.commands.verify import VerificationError
from curiobench.errors import CuriobenchError
from curiobench.store.files import list_table_files, read_table, write_table
from curiobench.store.schema import SCHEMAS
from curiobench.store.write import RunRecord, write_run
from curiobench.training import provenance
from curiobench.verification import plan, statistics
from helpers.files import read_contents
from helpers.sweeps import DEFAULT_SWEEP, ROLLOUT, SCRIPTED, pack_results

BANDIT = {"tasks": ["bandit"], "methods": ["sample-average[epsilon=0.1]"], "steps": 400}
ON_A_GPU = "Some CPU AVX2, NVIDIA H100"


def change_versions(**changes):
    versions = json.loads(provenance.get_versions()) | changes
    return json.dumps({name: version for name, version in versions.items() if version})


def verify_failure(directory, message, **options):
    """Return the results of a verification that must fail with `message`, as text."""
    with pytest.raises(VerificationError, match=message) as error:
        curiobench.verify(directory, **options)
    return "\n".join(map(str, error.value.results))


def set_columns(directory, table, **columns):
    for path in list_table_files(directory, table):
        rows = read_table(table, [path]).to_pandas().assign(**columns)
        write_table(directory / path, pa.Table.from_pandas(rows, SCHEMAS[table]))


@pytest.fixture
def bandit(tmp_path, in_process):
    curiobench.run(**BANDIT, out=tmp_path, quiet=True)
    pack_results(tmp_path)
    in_process.clear()
    return tmp_path


@pytest.mark.slow
def test_verify_reruns_plugin_only_from_its_named_source(reference_results, tmp_path, in_process):
    output = verify_failure(reference_results, "Nothing could be checked")
    assert "--method ppo+FILE.py:Scripted" in output

    edited = tmp_path / "edited.py"
    shutil.copy(SCRIPTED.removeprefix("ppo+").rpartition(":")[0], edited)
    edited.write_text(edited.read_text() + "\nScripted.episodic = True\n")
    with pytest.raises(CuriobenchError, match="other source"):
        curiobench.verify(reference_results, methods=[f"ppo+{edited}:Scripted"])

    before = read_contents(reference_results)
    (check,) = curiobench.verify(reference_results, methods=[SCRIPTED], steps=2100)  # within a bin
    assert check.verdict == "identical"
    assert "exact check of seed 0 over 2,112 steps" in check.detail
    assert read_contents(reference_results) == before


@pytest.mark.slow
def test_verify_defaults_to_stored_baselines(bandit, monkeypatch, in_process):
    monkeypatch.setattr("curiobench.store.read.baselines_folder", lambda: bandit)
    assert [check.verdict for check in curiobench.verify()] == ["identical"]
    assert [(job.seed, job.steps) for job in in_process] == [(0, 340)]


@pytest.mark.parametrize(("table", "column"), [("curves", "score_sum"), ("metrics", "value")])
@pytest.mark.slow
def test_verify_exact_check_detects_one_ulp(bandit, table, column):
    set_columns(bandit, table, **{column: lambda rows: np.nextafter(rows[column], np.inf)})
    output = verify_failure(
        bandit, "does not reproduce bandit sample-average", methods=["sample-average"]
    )
    assert "DIFFERENT (exact check" in output


@pytest.mark.parametrize(
    ("origin", "reason"),
    [
        ({"hardware": ON_A_GPU}, "trained on a GPU"),
        ({"versions": "{}"}, "other library versions"),
        ({"versions": change_versions(curiobench=None)}, "trained by curiobench 0.5.1"),
        ({"versions": change_versions(curiobench=None, envpool="1.2.5")}, "other library versions"),
        ({"commit": f"{'a' * 40}; {'b' * 40}"}, "resumed under another commit"),
    ],
)
@pytest.mark.slow
def test_verify_uses_spread_check_for_unrepeatable_runs(bandit, in_process, origin, reason):
    set_columns(bandit, "runs", **origin)
    (check,) = curiobench.verify(bandit)
    assert check.verdict == "within the spread"
    assert f"spread check, {reason}" in check.detail
    assert min(job.seed for job in in_process) == 5


@pytest.mark.slow
def test_verify_checks_other_release_exactly(bandit):
    set_columns(bandit, "runs", versions=change_versions(curiobench="0.0.9"))
    assert [result.verdict for result in curiobench.verify(bandit)] == ["identical"]


@pytest.mark.slow
def test_verify_fails_on_shifted_scores_after_more_seeds(bandit):
    set_columns(bandit, "runs", hardware=ON_A_GPU)
    set_columns(bandit, "curves", score_sum=lambda rows: rows["score_sum"] + 1)
    output = verify_failure(bandit, "does not reproduce")
    assert "7 fresh seeds and 5 stored, 340 steps: score was" in output


@pytest.mark.slow
def test_verify_command_prints_results_before_it_fails(bandit, capsys):
    set_columns(bandit, "curves", score_sum=0.0)
    result = CliRunner().invoke(app, ["verify", str(bandit), "--task", "bandit", "--steps", "40"])
    assert isinstance(result.exception, VerificationError)
    assert "DIFFERENT (exact check of seed 0 over 40 steps: score_sum at" in result.output
    assert result.output.endswith("\n1 DIFFERENT.\n")
    capsys.readouterr()
    verify_failure(bandit, "does not reproduce")
    assert not capsys.readouterr().out  # the function prints nothing


@pytest.mark.slow
def test_verify_compares_entropy_and_bonus_of_deep_agent(tmp_path, in_process):
    curiobench.run(**DEFAULT_SWEEP | {"seeds": "0-4", "steps": 4 * ROLLOUT}, out=tmp_path)
    set_columns(tmp_path, "runs", hardware=ON_A_GPU)
    (check,) = curiobench.verify(tmp_path, methods=[SCRIPTED])
    assert check.detail.endswith("score, entropy, bonus_mean")


@pytest.mark.slow
def test_verify_reports_not_checked_without_enough_seeds(tmp_path, in_process):
    curiobench.run(**BANDIT, seeds="0-1", out=tmp_path)
    write_run(tmp_path, RunRecord(task="bandit", method="x", seed=0, steps=5, verified=False), {})
    assert [check.verdict for check in curiobench.verify(tmp_path)] == ["not checked", "identical"]
    set_columns(tmp_path, "runs", hardware=ON_A_GPU)
    output = verify_failure(tmp_path, "Nothing could be checked")
    assert "trained elsewhere" in output
    assert "too few stored seeds" in output


@pytest.mark.slow
def test_verify_default_length_exceeds_warm_up(tmp_path, in_process):
    method = "ppo+rnd[warmup_steps=2048,bonus.minibatches=1]"
    curiobench.run(**DEFAULT_SWEEP | {"methods": [method], "seeds": 0, "steps": 2112}, out=tmp_path)
    assert "warm-up" not in curiobench.verify(tmp_path)[0].detail
    assert "only the warm-up" in curiobench.verify(tmp_path, steps=2048)[0].detail
    runs = curiobench.store.read.read([tmp_path]).runs.assign(steps=10**6)
    assert plan.plan_rerun(runs, {}, None, "auto").steps == 2048 + 17 * 2048


@pytest.mark.slow
def test_verify_fails_on_outdated_protocol(bandit, monkeypatch, in_process):
    monkeypatch.setitem(registry.TASKS, "bandit", replace(registry.TASKS["bandit"], revision=99))
    output = verify_failure(bandit, "does not reproduce")
    assert "task.revision" in output
    assert not in_process


@pytest.mark.slow
def test_verify_command_samples_cells_by_default(tmp_path, in_process, monkeypatch):
    curiobench.run(**BANDIT, settings=["epsilon=0.1,0.2,0.3"], seeds=0, out=tmp_path)
    monkeypatch.setattr(plan, "DEFAULT_SECONDS", 0)
    output = CliRunner().invoke(app, ["verify", str(tmp_path)]).output
    assert output.startswith("2 more are left out")
    assert "]: identical (exact check of seed 0 over 340 steps" in output
    assert output.endswith("\n1 identical.\n")
    assert len(curiobench.verify(tmp_path, tasks=["bandit"])) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": ["montezuma"]}, "Unknown stored task"),
        ({"methods": ["ppo"]}, "Unknown stored method"),
        ({"steps": "-1"}, "--steps must"),
        ({"workers": 0}, "--workers must"),
        ({"device": "tpu"}, "--device must"),
    ],
)
@pytest.mark.slow
def test_verify_rejects_invalid_argument(bandit, options, message):
    with pytest.raises(CuriobenchError, match=message):
        curiobench.verify(bandit, **options)


@pytest.mark.parametrize(
    "scores", [range(8), [0] * 5 + [0.9, 0.95, 1], [np.nan] * 4 + [1, 2, 3, 4]]
)
@pytest.mark.slow
def test_p_values_control_false_positive_rate(scores):
    runs = pd.DataFrame({"score": scores, "entropy": np.nan, "bonus_mean": 1.0})
    splits = [list(fresh) for fresh in combinations(range(8), 3)]
    p = [
        statistics.compute_p_values(runs.drop(fresh), runs.loc[fresh], 0.05)["score"]
        for fresh in splits
    ]
    assert 0 < np.mean(np.array(p) <= 0.15) <= 0.15
