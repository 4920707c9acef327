import re
import subprocess
import sys

import pandas as pd
import pytest

from curiobench import CuriobenchError
from curiobench.commands.report import report
from curiobench.store import read as store
from helpers.files import read_contents
from helpers.results import BIN, add_run, add_sweep

SPARSE = ["vizdoom-sparse", "vizdoom-very-sparse"]


def read_page(written):
    return re.sub(r'src="data:[^"]*"', "", written.page.read_text("utf-8"))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    scores = {"ppo": [0.0, 0.1, 0.2], "ppo+icm": [0.7, 0.8, 0.9]}
    add_sweep(directory, "vizdoom-density", SPARSE, scores, wall_seconds=20.0, hardware="a core")
    return directory


@pytest.fixture(scope="module")
def written(sweep, tmp_path_factory):
    return report([sweep], tmp_path_factory.mktemp("report"))


@pytest.mark.slow
def test_report_writes_aggregates_and_ranking(written):
    table = pd.read_csv(written.page.parent / "aggregates.csv").query("method == 'ppo+icm'")
    values = dict(zip(table["metric"], table["value"], strict=True))
    assert values == pytest.approx({"iqm": 0.8, "median": 0.8, "mean": 0.8, "optimality_gap": 0.2})
    assert ((table["low"] < table["value"]) & (table["value"] < table["high"])).all()
    assert list(written.rankings["vizdoom-density"]["method"]) == ["ppo+icm", "ppo"]


def test_report_writes_cost_task_and_density_tables(written):
    cost, tasks, densities = (
        pd.read_csv(written.page.parent / f"tables/vizdoom-density-{name}.csv")
        for name in ("cost", "tasks", "densities")
    )
    assert list(cost["rate"]) == [BIN, BIN]
    assert list(tasks["halfway"]) == [float("inf"), BIN] * 2
    assert list(densities.query("rank == 1")["density"]) == ["sparse", "very-sparse"]


def test_page_is_self_contained_with_valid_links(written):
    page = read_page(written)
    assert "src=" not in page
    links = set(re.findall(r'href="([^"#]+)"', page))
    assert {"vizdoom-density-curves.pdf", "tables/vizdoom-density-ranking.tex"} <= links
    assert all((written.page.parent / link).is_file() for link in links)


def test_captions_give_seeds_budget_and_command(written):
    page = read_page(written)
    assert "3 seeds per task and method; 41k steps, 0.2% of the paper&#39;s 20M." in page
    assert (
        "curiobench run vizdoom-density --task vizdoom-sparse --task vizdoom-very-sparse "
        "--method ppo --method ppo+icm --seeds 0-2 --steps 40960"
    ) in page


def test_directory_report_starts_with_figure_and_lists_only_tested_claims(written):
    claims = pd.read_csv(written.page.parent / "tables/claims.csv")
    assert "icm-solves-sparse" in set(claims["claim"])
    assert "not run" not in set(claims["verdict"])
    assert read_page(written).index("<figure") < read_page(written).index('id="claims"')


@pytest.mark.slow
def test_report_is_reproducible_without_torch_or_simulators(sweep, written, tmp_path):
    code = (
        "import sys; from curiobench import report; report(sys.argv[1]);"
        "assert not {'torch', 'minigrid', 'vizdoom', 'ale_py', 'gymnasium'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, sweep], cwd=tmp_path, check=True)
    assert read_contents(tmp_path / "reports/fresh" / sweep.name) == read_contents(
        written.page.parent
    )


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.slow
def test_stored_report_starts_with_leaderboard_and_lists_missing_experiments(
    stored, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "baselines_folder", lambda: tmp_path)
    monkeypatch.chdir(tmp_path)
    if stored:
        add_sweep(tmp_path, "vizdoom-density", SPARSE[:1], {"ppo": [0.0], "ppo+icm": [1.0]})
    page = read_page(report())
    assert (tmp_path / "reports/fresh/index.html").exists()
    expected = ["leaderboard", "claims", "vizdoom-density"] if stored else ["claims"]
    assert re.findall('<section id="(.*?)"', page) == [*expected, "not-run"]
    assert re.search(
        r"run vizdoom-noise</code></td><td>15 runs, 22.5M steps in all, about \d", page
    )


@pytest.mark.slow
def test_report_escapes_user_names(tmp_path):
    names = ["<script>alert(1)</script>", r"_$\frac$"]
    add_sweep(tmp_path, "../custom", names, {name: [1.0, 2.0] for name in names}, verified=False)
    written = report([tmp_path], tmp_path / "out")
    page = read_page(written)
    assert "<script>" not in page and "&lt;script&gt;alert(1)&lt;/script&gt; (unverified)" in page
    assert "curiobench run" not in page
    assert {path.parent.name for path in tmp_path.rglob("*.png")} == {"out"}


@pytest.mark.slow
def test_report_of_final_scores_has_no_curves(tmp_path):
    add_sweep(tmp_path, "custom", ["a"], {"x": [3.0, 5.0], "y": [1.0]}, steps=0, verified=False)
    written = report([tmp_path], tmp_path / "out")
    assert list(written.rankings["custom"]["iqm"]) == [4, 1]
    assert "final scores only" in read_page(written)
    assert not (tmp_path / "out/custom-curves.png").exists()


@pytest.mark.slow
def test_report_names_run_without_episodes(tmp_path):
    add_run(tmp_path, "vizdoom-dense", scores={}, steps=2 * BIN)
    assert "No episode ended in these runs" in read_page(report([tmp_path], tmp_path / "out"))


@pytest.mark.slow
def test_report_has_no_optimality_gap_without_bounds(tmp_path):
    scores = {"strong": [9000.0, 9001.0], "weak": [10.0, 11.0]}
    add_sweep(tmp_path, "custom", ["points", "penalty"], scores, steps=0, verified=False)
    written = report([tmp_path], tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/aggregates.csv")["metric"]) == {"iqm", "median", "mean"}
    assert "ptimality" not in read_page(written)


@pytest.mark.parametrize("name", ["index.html", "aggregates.csv", "tables/custom-ranking.tex"])
@pytest.mark.slow
def test_report_never_overwrites_user_file(tmp_path, write, name):
    add_run(tmp_path / "results")
    path = write(f"out/{name}", "my own work")
    with pytest.raises(CuriobenchError, match=f"Cannot overwrite.*{name}"):
        report([tmp_path / "results"], tmp_path / "out")
    assert path.read_text() == "my own work"


def test_report_rejects_unwritable_directory(tmp_path):
    add_run(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(CuriobenchError, match=r"Cannot (write|overwrite)"):
        report([tmp_path], tmp_path / "file")
