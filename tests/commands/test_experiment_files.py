"""`run` with an experiment's TOML file, and the stored labels of the file's methods."""

import re
import subprocess
import sys

import pytest

import curiobench
from curiobench import CuriobenchError
from curiobench.analysis.file_methods import match_stored_methods
from curiobench.registry.experiment_file import read_experiment_file
from curiobench.runner.plan import make_plan
from curiobench.store.read import read

pytestmark = pytest.mark.usefixtures("in_process")

PLUGIN = """
from dataclasses import dataclass

import curiobench


class Constant(curiobench.Bonus):
    @dataclass(frozen=True)
    class Settings:
        value: float = 1.0
        doubled: bool = False

    def reward(self, batch):
        return batch.done.float() * 0 + self.settings.value
"""
STUDY = """
tasks = ["keycorridor-dense"]
seeds = [3]
steps = 16
methods = [
    "ppo",
    { method = "ppo[rollout_steps=4]", label = "Short rollouts" },
    { method = "ppo+mine.py:Constant", label = "Ours", settings.value = [1, 2e-1] },
]

[settings]
agent.num_envs = 2
rollout_steps = 8
hidden = [[8]]
doubled = "yes"
"""


@pytest.fixture
def study(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("paper/mine.py", PLUGIN)
    return write("paper/study.toml", STUDY)


def match_methods(study, **options):
    return match_stored_methods(read_experiment_file(study), read(["results/study"]), **options)


@pytest.mark.slow
def test_run_trains_file_methods_and_labels_match(study):
    sweep = curiobench.run(study, quiet=True)
    shared = "hidden=8,num_envs=2,rollout_steps"
    assert [re.sub("@[0-9a-f]{6}", "", label) for label in sweep.methods] == [
        f"ppo[{shared}=8]",
        f"ppo[{shared}=4]",
        f"ppo+Constant[{shared}=8,doubled=true,value=1.0]",
        f"ppo+Constant[{shared}=8,doubled=true,value=0.2]",
    ]
    runs = read(["results/study"]).runs
    assert set(zip(runs["seed"], runs["steps"], strict=True)) == {(3, 16)}
    names = [None, "Short rollouts", "Ours (value=1)", "Ours (value=0.2)"]
    assert list(match_methods(study).items()) == list(zip(sweep.methods, names, strict=True))


@pytest.mark.slow
def test_match_stored_methods_uses_newest_plugin_version(study, write):
    first = curiobench.run(study, quiet=True)
    write("paper/mine.py", PLUGIN.replace("* 0 +", "* 1 +"))
    second = curiobench.run(study, quiet=True)
    assert list(match_methods(study)) == second.methods != first.methods


@pytest.mark.slow
def test_match_stored_methods_rejects_runs_without_new_setting(study):
    curiobench.run(study, quiet=True)
    study.write_text(STUDY.replace("2e-1", "3"))
    with pytest.raises(CuriobenchError, match=r"no runs: ppo\+Constant\[[^;]*value=3\]\. Train"):
        match_methods(study)
    assert len(match_methods(study, partial=True)) == 3
    study.write_text(f"{STUDY}gamma = 0.5")
    with pytest.raises(CuriobenchError, match=r"no runs: ppo\[.*gamma=0.5"):
        match_methods(study)


def test_make_plan_options_replace_file_values(study):
    plan = make_plan(
        study, tasks=["doorkey-dense"], methods=["a2c"], seeds=1, steps=64, settings=["num_envs=4"]
    )
    expected = ("doorkey-dense", "a2c[hidden=8,num_envs=4,rollout_steps=8]", 1, 64)
    assert [run.plan_row for run in plan.runs] == [expected]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ppo",', '"pop",', r"methods\[0\]: Unknown method 'pop'"),
        ("mine.py", "other.py", r"methods\[2\]: There is no file .*paper/other.py"),
        ("settings.value", "settings.valeu", r"methods\[2\].settings: .*Did you mean bonus.value"),
        ("doubled", "dubled", "settings: Unknown setting 'dubled'"),
        ("[[8]]", "[8, 8]", "settings: hidden is a tuple"),
        ("num_envs = 2", "num_envs = 0.5", "settings: agent.num_envs must be an integer"),
    ],
)
@pytest.mark.slow
def test_run_error_names_file_key(study, tmp_path, old, new, message):
    study.write_text(STUDY.replace(old, new))
    with pytest.raises(CuriobenchError, match=f"study.toml: {message}"):
        curiobench.run(study)
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_file_methods_module_does_not_load_torch():
    code = "import sys, curiobench.analysis.file_methods; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
