import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from curiobench import __version__, cli, registry
from helpers.results import add_sweep


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    def call(line):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["curiobench", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize("kind", registry.LISTS)
def test_list_json_matches_registry(run_cli, kind):
    _, out, _ = run_cli(f"list {kind} --json")
    assert [record["id"] for record in json.loads(out)] == list(registry.LISTS[kind])


def test_version_prints_package_version(run_cli):
    assert run_cli("--version")[:2] == (0, f"curiobench {__version__}\n")


def test_cli_import_loads_no_heavy_library():
    code = "import sys, curiobench.cli; print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_report_reads_results_of_run(run_cli, tmp_path):
    sweep = "run quick --task doorkey-dense --method ppo --method ppo+rnd --seeds 0-1 --steps 6k"
    assert "4 planned" in run_cli(f"{sweep} --dry-run")[1]
    assert not list(tmp_path.iterdir())
    assert run_cli(f"{sweep} --workers 1")[0] == 0
    assert "4 already finished" in run_cli(sweep)[1]
    for table in ("runs", "curves", "metrics", "episodes"):
        assert set(pd.read_parquet(tmp_path / "results/quick" / table)["seed"]) == {0, 1}
    code, out, _ = run_cli("report results/quick")
    assert code == 0
    assert re.search(r"1 +ppo(\+rnd)? +0\.\d+", out)
    assert (tmp_path / out.split()[-1]).name == "index.html"
    aggregates = pd.read_csv(tmp_path / "reports/fresh/quick/aggregates.csv")
    assert set(aggregates["metric"]) == {"iqm", "median", "mean", "optimality_gap"}


@pytest.mark.slow
def test_report_omits_interval_for_one_seed(run_cli, tmp_path):
    add_sweep(tmp_path / "one", "custom", ["doorkey-dense"], {"ppo": [0.5]})
    out = run_cli("report one")[1]
    assert re.search(r"1 +ppo +0\.500 +0\.500\nOne seed gives no interval", out)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run quik", "Did you mean quick"),
        ("run --task Montezuma --method ppo", "Did you mean montezuma"),
        ("run quick --method ppo+nveld", r"Did you mean ppo\+noveld"),
        ("run quick --method random+rnd", "takes no bonus"),
        ("run quick --method dqn+e3b --set bonus_replay=rescore", "order of steps"),
        ("run quick --seeds 4-2", "--seeds must be"),
        ("run quick --seeds 0-999999999", "Too many seeds"),
        ("run quick --steps 0", "--steps must be"),
        ("run quick --steps nan", "--steps must be"),
        ("run quick --set gamma=2", "at most 1"),
        ("run quick --set learning_rate=0.1", "ambiguous"),
        ("run --task gym:Nothing-v0 --method ppo", "Unknown task"),
        ("run", "Name an experiment"),
        ("list task", "Did you mean tasks"),
        ("report nowhere", "no results directory"),
        ("check nowhere.py:Mine", "no file"),
        ("compare nowhere", "FILE.py:CLASS"),
    ],
)
@pytest.mark.slow
def test_bad_input_exits_with_message_and_writes_nothing(run_cli, tmp_path, line, message):
    code, _, error = run_cli(line)
    assert code == 1
    assert re.search(message, error)
    assert not list(tmp_path.iterdir())
