"""`watch`: videos of trained policies."""

from dataclasses import replace
from pathlib import Path

import imageio.v3 as imageio
import pytest
from typer.testing import CliRunner

import curiobench
from curiobench import CuriobenchError, cli, registry
from curiobench.registry.hyperparameters import FROZEN_SETTINGS

pytestmark = pytest.mark.usefixtures("in_process")

EXAMPLE = f"ppo+{Path(__file__).parents[2]}/examples/my_bonus.py:FirstSight[window=8]"
TASK = "keycorridor-dense"


def train_method(directory, method, task=TASK):
    settings = ["num_envs=2", "rollout_steps=16"]
    options = {"seeds": 0, "steps": 64, "settings": settings, "device": "cpu", "quiet": True}
    curiobench.run(tasks=[task], methods=[method], out=directory, **options)


@pytest.mark.slow
def test_watch_plots_the_bonus_of_a_named_plugin(tmp_path):
    train_method(tmp_path, EXAMPLE)
    with pytest.raises(CuriobenchError, match="your own bonus"):
        curiobench.watch(tmp_path, out=tmp_path / "run.gif")
    method = EXAMPLE.replace("]", ",num_envs=2,rollout_steps=16]")
    path = curiobench.watch(tmp_path, method=method, out=tmp_path / "run.gif", frames=12)
    frames = imageio.imread(path)
    assert len(frames) == 12
    assert (frames[0, -80:] != frames[-1, -80:]).any()


def test_watch_rejects_filters_that_match_several_cells(tmp_path):
    for method in ("ppo", "a2c"):
        train_method(tmp_path, method)
    with pytest.raises(CuriobenchError, match=r"Several cells match.*a2c.*ppo"):
        curiobench.watch(tmp_path)
    with pytest.raises(CuriobenchError, match="No finished run matches"):
        curiobench.watch(tmp_path, seed=3)


def test_watch_uses_checkpoint_settings(tmp_path, monkeypatch):
    train_method(tmp_path, "ppo+rnd")
    before = curiobench.watch(tmp_path, out=tmp_path / "before.gif", frames=5)
    monkeypatch.setitem(FROZEN_SETTINGS["minigrid"], "ppo", {"agent.hidden": (8,)})
    monkeypatch.setitem(registry.BONUSES, "rnd", replace(registry.BONUSES["rnd"], revision=9))
    after = curiobench.watch(tmp_path, out=tmp_path / "after.gif", frames=5)
    assert after.read_bytes() == before.read_bytes()


@pytest.mark.parametrize(
    ("task", "method", "name"),
    [
        (TASK, "dqn+rnd", "run.gif"),
        pytest.param("montezuma", "ppo+icm", "run.mp4", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_watch_command_writes_a_video(tmp_path, task, method, name):
    train_method(tmp_path, method, task)
    path = tmp_path / name
    arguments = ["watch", str(tmp_path), "--out", str(path), "--frames", "6"]
    assert CliRunner().invoke(cli.app, arguments, catch_exceptions=False).stdout == f"{path}\n"
    frames = imageio.imread(path)
    assert (len(frames), *frames.shape[2:]) == (6, 320, 3)
    assert frames[0, :-96].std() > 10  # the environment's image is not blank


def test_watch_replaces_only_its_own_video(tmp_path):
    train_method(tmp_path, "ppo")
    path = tmp_path / "run.gif"
    for frame_count in (2, 3):
        curiobench.watch(tmp_path, out=path, frames=frame_count)
    assert len(imageio.imread(path)) == 3
    path.write_bytes(b"the user's file")
    with pytest.raises(CuriobenchError, match="Cannot overwrite"):
        curiobench.watch(tmp_path, out=path, frames=2)
    assert path.read_bytes() == b"the user's file"
