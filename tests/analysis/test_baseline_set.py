import re
import shutil

import pytest
from typer.testing import CliRunner

from curiobench.analysis.baseline_set import compute_baseline_version
from curiobench.cli import app
from curiobench.reporting import page
from curiobench.store import read as store
from helpers.results import BIN, TASK, add_run, add_sweep


@pytest.fixture
def stored(tmp_path, monkeypatch):
    directory = tmp_path / "stored"
    add_sweep(directory, "quick", [TASK], {"ppo": [0.1]}, BIN)
    monkeypatch.setattr(store, "baselines_folder", lambda: directory)
    return directory


@pytest.mark.parametrize("table", ["runs", "curves", "metrics", "plans"])
def test_baseline_version_changes_with_any_table(stored, table):
    version = compute_baseline_version()
    assert re.fullmatch(r"\d+\+[0-9a-f]{10}", version)
    (path,) = (stored / table).glob("*.parquet")
    path.write_bytes(path.read_bytes()[::-1])
    assert compute_baseline_version() != version


def test_baseline_version_ignores_location_and_counts_new_runs(stored, tmp_path, monkeypatch):
    version = compute_baseline_version()
    copy = shutil.copytree(stored, tmp_path / "copy")
    monkeypatch.setattr(store, "baselines_folder", lambda: copy)
    assert compute_baseline_version() == version
    add_run(copy, seed=1)
    assert compute_baseline_version() != version


@pytest.mark.parametrize(
    ("command", "uses_stored"),
    [
        ("report", True),
        ("compare mine", True),
        ("report mine", False),
        ("compare mine --baselines other", False),
    ],
)
@pytest.mark.slow
def test_commands_print_version_only_of_stored_runs(stored, monkeypatch, command, uses_stored):
    monkeypatch.chdir(stored.parent)
    monkeypatch.setattr(page, "render_figures", lambda *_, **__: [])
    add_sweep(stored.parent / "mine", "custom", [TASK], {"mine": [0.5]}, BIN)
    shutil.copytree(stored, "other")
    result = CliRunner().invoke(app, [*command.split(), "--out=out"], catch_exceptions=False)
    version = compute_baseline_version()
    assert (f"Baseline set: {version}\n" in result.output) == uses_stored
    assert (version in (stored.parent / "out/index.html").read_text()) == uses_stored
