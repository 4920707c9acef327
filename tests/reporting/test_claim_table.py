import io
from dataclasses import replace

import pandas as pd
import pytest

from curiobench.analysis.claims import ALL_CLAIMS, evaluate_claims
from curiobench.registry.claims import CLAIMS
from curiobench.registry.hypotheses import Measure
from curiobench.reporting.claim_table import make_claim_table
from curiobench.reporting.page import write_report
from helpers.claims import CONTROL, OFFSETS, evaluate_claim, make_grid, make_level_grid


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return make_level_grid(tmp_path_factory.mktemp("results"))


def make_row(grid, **changes):
    return make_claim_table([evaluate_claim(grid, **changes)]).data.iloc[0]


@pytest.mark.parametrize(
    ("changes", "threshold_text", "result_text"),
    [
        (
            {"margin": 0.2},
            "at least the baseline's plus 0.2",
            "high: 0.820; low: 0.520; threshold: at least 0.720. "
            "One-sided p = 0.004 for a mean above the baseline's. 5 seeds, unpaired.",
        ),
        (
            {"method": "low", "against": "high", "ratio": 0.5},
            "at least 0.5 times the baseline's",
            "low: 0.520; high: 0.820; threshold: at least 0.410. "
            "One-sided p = 0.004 for a mean above the threshold. 5 seeds, unpaired.",
        ),
        (
            {"direction": "lower", "paired": True},
            "at most the baseline's",
            "high: 0.820; low: 0.520; threshold: at most 0.520. "
            "One-sided p = 0.031 for a mean above the threshold. 5 seeds, paired.",
        ),
        (
            {"against": 0.0},
            "at least 0",
            "high: 0.820; threshold: at least 0.000. "
            "One-sided p = 0.031 for a mean above the threshold. 5 seeds.",
        ),
        (
            {"against": "few", "margin": 0.8},
            "at least the baseline's plus 0.8",
            "high: 0.820; few: 0.000; threshold: at least 0.800. "
            "One-sided p = 0.048 for a mean above the baseline's. 2 to 5 seeds, unpaired.",
        ),
    ],
)
def test_claim_row_states_threshold_and_alternative(grid, changes, threshold_text, result_text):
    row = make_row(grid, **changes)
    assert row["test"].endswith(f"The mean final score after 41k steps must be {threshold_text}.")
    assert row["result"] == result_text


def test_claim_row_shows_near_miss_with_more_decimals(grid):
    result_text = make_row(grid, margin=0.3002)["result"]
    assert "high: 0.8200; low: 0.5200; threshold: at least 0.8202." in result_text


def test_claim_csv_gives_deciding_p_value_with_its_alternative(grid):
    table = make_claim_table([evaluate_claim(grid, against="equal", margin=0.1)])
    row = pd.read_csv(io.StringIO(table.format_files()["csv"])).iloc[0]
    assert (row["verdict"], row["p_alternative"]) == (
        "smaller than claimed",
        "a mean below the threshold",
    )
    numbers = row[["ours", "theirs", "threshold", "p", "step"]].tolist()
    assert numbers == pytest.approx([0.82, 0.82, 0.92, 1 / 252, 40_960])


@pytest.mark.parametrize(("at", "step_text"), [(1024, "1,024"), (None, "4,096")])
def test_claim_row_names_step_of_metric_once(tmp_path, at, step_text):
    metrics = [("error", step, "steps", "", 1.0) for step in (1024, 4096)]
    grid = make_grid(tmp_path, {"high": OFFSETS, "low": OFFSETS}, metrics=metrics)
    row = make_row(grid, measure=Measure("last", "error", at=at, label="KL distance"))
    assert f"The mean KL distance after {step_text} steps must be" in row["test"]
    assert row["test"].count(step_text) == 1


@pytest.mark.parametrize(
    "path", ["index.html", "tables/claims.md", "tables/claims.tex", "tables/claims.csv"]
)
def test_claim_row_is_complete_in_every_format(grid, tmp_path, path):
    result = evaluate_claim(
        grid,
        margin=0.4,
        confirmed=False,
        revised="Revised after a run.",
        controls=(replace(CONTROL, against=0.9),),
        caveats=(replace(CONTROL, statement="the task is easy"),),
    )
    write_report([], tmp_path, claims=make_claim_table([result]))
    text = (tmp_path / path).read_text()
    for expected in (
        "inconclusive",
        "Not checked in the source",
        "after 41k steps",
        "threshold: at least 0.920",
        "p = 0.004 for a mean below the threshold",
        "fails (final score on keycorridor-sparse; low: 0.520; threshold: at least 0.900)",
        "Caveat: the task is easy",
        "Revised after a run.",
    ):
        assert expected in text


def test_claim_row_without_runs_gives_commands_for_claim_and_controls():
    row = make_claim_table(evaluate_claims([CLAIMS["icm-withstands-noise"]], [])).data.iloc[0]
    methods = "--method ppo+icm --method ppo+icm-pixels"
    assert row["command"] == (
        f"curiobench run vizdoom-noise {methods} && "
        f"curiobench run vizdoom-density --task vizdoom-sparse {methods}"
    )
    assert "on vizdoom-sparse; final score at least 0.5" in row["control"]


def test_claim_table_describes_every_registered_claim_without_runs():
    data = make_claim_table(evaluate_claims(ALL_CLAIMS, [])).data
    assert data["claim"].tolist() == [claim.id for claim in ALL_CLAIMS]
    assert data["test"].str.contains(r"(?:after|within) \d.* must be at (?:least|most) ").all()
    assert data["command"].str.startswith("curiobench run ").all()
