"""Run the code samples of docs/statistics.md and docs/report.md, whose names are public."""

from dataclasses import replace

import pytest

from curiobench.analysis.ranking import Summary
from curiobench.reporting.figures.render import render_figures
from curiobench.reporting.style import Style
from curiobench.store import read as store
from helpers.doc_samples import list_code_blocks
from helpers.results import BIN, TASK, add_run, add_sweep, read_single_grid


def read_sample(page):
    (sample,) = list_code_blocks(f"docs/{page}", "python")
    return sample


def test_statistics_sample_computes_standing(tmp_path, monkeypatch):
    add_sweep(tmp_path / "stored", "quick", [TASK], {"ppo": [0.25] * 5})
    add_sweep(tmp_path / "results/mine", "custom", [TASK], {"my-method": [0.75] * 5})
    monkeypatch.setattr(store, "baselines_folder", lambda: tmp_path / "stored")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(read_sample("statistics.md"), namespace)
    result = namespace["result"]
    assert (result.rank, result.score, result.iqm, result.low, result.high) == (1, *[0.75] * 4)
    row = result.against.iloc[0]
    assert (row["probability"], row["verdict"]) == (1, "better")
    assert row["smallest_effect"] == pytest.approx(0)


@pytest.mark.slow
def test_report_sample_draws_entropy_figure(tmp_path, monkeypatch, write):
    for seed in range(2):
        rows = [("entropy", index * BIN, "steps", "", index + seed) for index in (1, 2, 3)]
        add_run(tmp_path / "results", seed=seed, metrics=rows)
    monkeypatch.syspath_prepend(write("documented_figure.py", read_sample("report.md")).parent)
    grid = read_single_grid(tmp_path / "results")
    experiment = replace(grid.experiment, figures=("documented_figure:entropy",))
    style = Style(grid.methods)
    (figure,) = render_figures(Summary(replace(grid, experiment=experiment)), style)
    assert figure.name == "entropy"

    import documented_figure

    (line,) = documented_figure.entropy(grid, style).figure.axes[0].lines
    assert list(line.get_ydata()) == [1.5, 2.5, 3.5]
