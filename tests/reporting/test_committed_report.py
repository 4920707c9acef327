"""The committed files of reports/ must match baselines/. `make figures` updates them."""

import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from curiobench import CuriobenchError
from curiobench.analysis.baseline_set import compute_baseline_version
from curiobench.commands.report import report
from curiobench.reporting import page
from curiobench.reporting.overview import HEADLINE_FIGURES
from curiobench.store import read as store
from curiobench.store.outputs import COMMITTED_MANIFEST_NAME, check_outputs
from helpers.results import BIN, TASK, add_sweep

ROOT = Path(__file__).parents[2]
REPORTS = ROOT / "reports"
STALE = "is stale: run `make figures`"

# `make bundle` omits the directory.
needs_reports = pytest.mark.skipif(not REPORTS.exists(), reason="no reports/ in this tree")


def copy_committed_files(source, target):
    for name in (*page.COMMITTED_NAMES, COMMITTED_MANIFEST_NAME):
        if (source / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, target / name)


def read_section(directory, section_id):
    text = (directory / "index.html").read_text("utf-8")
    return re.search(f'(?s)<section id="{section_id}">.*?</section>', text)[0]


@needs_reports
def test_committed_page_and_figures_have_current_baseline_version():
    version = compute_baseline_version()
    text = (REPORTS / "index.html").read_text("utf-8")
    assert re.search('id="baseline-version">(.*?)<', text)[1] == version, f"index.html {STALE}"
    for name in HEADLINE_FIGURES:
        with Image.open(REPORTS / f"{name}.png") as image:
            assert image.info["Source"].endswith(version), f"{name}.png {STALE}"


@needs_reports
def test_committed_page_refers_to_no_other_file():
    text = (REPORTS / "index.html").read_text("utf-8")
    targets = set(re.findall(r'(?:href|src)="(?!data:)([^"]*)"', text))
    assert targets <= {"#", *(f"#{name}" for name in re.findall(r' id="([^"]*)"', text))}
    assert "#leaderboard" in targets


@needs_reports
def test_committed_files_are_replaceable_in_fresh_clone(tmp_path):
    copy_committed_files(REPORTS, tmp_path)
    check_outputs(tmp_path, page.COMMITTED_NAMES)
    rules = (ROOT / ".gitignore").read_text().split()
    assert all(f"!/reports/{name}" in rules for name in page.COMMITTED_NAMES)


@needs_reports
@pytest.mark.slow
def test_committed_claims_and_leaderboard_match_baselines(tmp_path, monkeypatch):
    for name in ("render_figures", "make_tables", "make_interactive_curves"):
        monkeypatch.setattr(page, name, lambda *_, **__: [])
    report(out=tmp_path)
    expected_claims = (tmp_path / "tables/claims.md").read_text("utf-8")
    assert (REPORTS / "tables/claims.md").read_text("utf-8") == expected_claims, STALE
    for section_id in ("leaderboard", "claims"):
        assert read_section(REPORTS, section_id) == read_section(tmp_path, section_id), STALE
    top_rows = (tmp_path / "tables/leaderboard-top.md").read_text("utf-8")
    readme = (ROOT / "README.md").read_text("utf-8")
    for block in re.findall("(?s)<!-- leaderboard:start -->(.*?)<!-- leaderboard:end -->", readme):
        assert block.strip() in ("", top_rows.strip()), f"README.md {STALE}"


@pytest.mark.slow
def test_report_replaces_pulled_files_but_not_edited_ones(tmp_path, monkeypatch):
    stored, upstream, clone = (tmp_path / name for name in ("stored", "upstream", "clone"))
    monkeypatch.setattr(store, "baselines_folder", lambda: stored)
    add_sweep(stored, "quick", [TASK], {"ppo": [0.1]}, BIN)
    report(out=clone)
    add_sweep(stored, "quick", [TASK], {"ppo+rnd": [0.9]}, BIN)
    report(out=upstream)
    copy_committed_files(upstream, clone)
    add_sweep(stored, "quick", [TASK], {"ppo+icm": [0.5]}, BIN)
    assert "PPO + ICM" in read_section(report(out=clone).page.parent, "leaderboard")
    (clone / "tables/claims.md").write_text("my notes")
    with pytest.raises(CuriobenchError, match=r"Cannot overwrite.*claims\.md"):
        report(out=clone)
