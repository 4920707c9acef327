"""Runs that release 0.5.1 stored under its hash of a plug-in's bytes can be continued."""

import hashlib
import os

import pytest

import curiobench
from helpers.training import write_files

pytestmark = pytest.mark.usefixtures("in_process")

SOURCE = """\
from curiobench.bonuses.oracle import GridOracle
import lab_constants
class Mine(GridOracle):
    pass
"""
RELEASED_HASH = hashlib.sha256(SOURCE.encode()).hexdigest()[:6]  # omits lab_constants.py
METHOD = "ppo+mine/bonus.py:Mine"


def train_method(method, steps):
    options = {"seeds": 0, "settings": ["num_envs=2", "rollout_steps=8"], "device": "cpu"}
    tasks = ["keycorridor-dense"]
    return curiobench.run(tasks=tasks, methods=[method], steps=steps, out="out", **options).methods


@pytest.fixture
def released_labels(tmp_path, monkeypatch):
    write_files(tmp_path, {"mine/bonus.py": SOURCE, "lab/lab_constants.py": "A = 1"})
    os.utime(tmp_path / "lab/lab_constants.py", (0, 0))
    monkeypatch.syspath_prepend(tmp_path / "lab")
    monkeypatch.chdir(tmp_path)
    return train_method(f"{METHOD}@{RELEASED_HASH}", 16)


@pytest.mark.slow
def test_unchanged_source_resumes_and_verifies(released_labels):
    assert f"@{RELEASED_HASH}" in released_labels[0]
    assert train_method(METHOD, 32) == released_labels
    (result,) = curiobench.verify("out", methods=[METHOD], device="cpu")
    assert (result.method, result.verdict) == (released_labels[0], "identical")


@pytest.mark.slow
def test_edit_that_the_released_hash_omits_starts_new_runs(released_labels, tmp_path):
    write_files(tmp_path, {"lab/lab_constants.py": "A = 2"})
    os.utime(tmp_path / "lab/lab_constants.py", (2**32, 2**32))
    assert train_method(METHOD, 32) != released_labels
