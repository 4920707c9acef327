"""Every command of the tutorial, run from a wheel that is installed outside the checkout."""

import os
import re
import subprocess
import sys

import pytest

from curiobench.store.read import read
from helpers.doc_samples import ROOT, list_code_blocks, split_commands
from helpers.training import get_weights, make_trainer, train_rollouts

PAGE = "docs/tutorial.md"
TUTORIAL = (ROOT / PAGE).read_text()
FILE_NAMES = {"python": "masked_rnd.py", "toml": "ablation.toml"}
# The budget ends two rollouts after RND's warm-up.
SWEEP_OPTIONS = ["--steps", "12288", "--seeds", "0-1", "--workers", "1"]
EXTRA_OPTIONS = {
    "compare": SWEEP_OPTIONS,
    "run": SWEEP_OPTIONS,
    "evaluate": ["--seeds", "0-1", "--episodes", "16"],
}


def run_command(*arguments, **options):
    process = subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture
def wheel_environment(tmp_path):
    """The environment variables with which `curiobench` runs a newly built wheel."""
    uv, target = [sys.executable, "-m", "uv"], tmp_path / "site-packages"
    python_option = ["--python", sys.executable]
    run_command(*uv, "build", "--wheel", *python_option, "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    run_command(*uv, "pip", "install", "--no-deps", *python_option, "--target", target, wheel)
    search_path = f"{target / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PYTHONPATH": str(target), "PATH": search_path}
    for package in ("curiobench", "curiobench_baselines"):
        code = f"import {package}; print({package}.__file__)"
        location = run_command(sys.executable, "-c", code, env=environment, cwd=tmp_path)
        assert location.startswith(str(target))
    return environment


@pytest.mark.parametrize(("language", "name"), FILE_NAMES.items())
def test_tutorial_files_equal_examples(language, name):
    assert list_code_blocks(PAGE, language) == [(ROOT / "examples" / name).read_text()]


@pytest.mark.slow
def test_tutorial_bonus_equals_rnd_only_in_control_variant():
    def train_weights(method, **settings):
        with make_trainer("keycorridor-dense", method, **settings) as trainer:
            train_rollouts(trainer, 3)
            return get_weights(trainer)

    expected, method = train_weights("ppo+rnd"), f"ppo+{ROOT}/examples/masked_rnd.py:MaskedRND"
    assert train_weights(method, power=1.0, masked=False).equal(expected)
    assert not train_weights(method, power=1.0, masked=True).equal(expected)
    assert not train_weights(method, power=0.5, masked=False).equal(expected)


@pytest.mark.slow
def test_tutorial_commands_run_from_installed_wheel(wheel_environment, tmp_path):
    directory = tmp_path / "paper"
    directory.mkdir()
    for language, name in FILE_NAMES.items():
        (directory / name).write_text(*list_code_blocks(PAGE, language))
    outputs = {}
    for arguments in split_commands("".join(list_code_blocks(PAGE, "sh"))):
        options = EXTRA_OPTIONS.get(arguments[1], [])
        outputs[arguments[1]] = run_command(
            *arguments, *options, env=wheel_environment, cwd=directory
        )

    assert "curiobench.bonuses.rnd:RND" in outputs["describe"]
    assert "Masked RND" in outputs["compare"]
    for path in re.findall(r"(?<=[`{])(?:results|reports)/[\w/.-]+", TUTORIAL):
        assert (directory / path).exists(), path
    (table_path,) = re.findall(r"\\input\{(.*)\}", TUTORIAL)
    assert re.search(r"power &.*masked|masked &.*power", (directory / table_path).read_text())
    assert len(read([directory / "results/ablation"]).runs) == 2 * 4 * 2
    assert outputs["evaluate"].count("on held-out levels") == 1
    assert len(re.findall(r"^Masked RND \(.*\) +2 +0\.\d+ \[", outputs["evaluate"], re.M)) == 2 * 4
