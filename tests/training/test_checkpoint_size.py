"""A checkpoint grows with the filled part of each buffer, not with its capacity."""

import pytest
import torch

from curiobench.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from helpers.training import get_weights, make_trainer, train_rollouts

TASK = "keycorridor-sparse"
FRAME_BYTES = 147 * 4


def measure_checkpoint_bytes(trainer, path):
    save_checkpoint(path, Checkpoint(trainer.snapshot(), "", "", 0, [], []))
    return path.stat().st_size


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("dqn", {"replay_steps": 100_000}),
        ("ppo+eco", {"replay_steps": 100_000, "memory_size": 10_000}),
        ("ppo+deir", {"queue_size": 100_000}),
        ("ppo+simhash", {}),
    ],
)
def test_checkpoint_of_a_short_run_is_under_one_megabyte(tmp_path, method, settings):
    with make_trainer(TASK, method, **settings) as trainer:
        train_rollouts(trainer, 2)
        assert measure_checkpoint_bytes(trainer, tmp_path / "checkpoint.pt") < 1e6


def test_dqn_checkpoint_grows_by_two_frames_per_step_and_resumes_exactly(tmp_path):
    path, settings = tmp_path / "checkpoint.pt", {"replay_steps": 10_000}
    with make_trainer(TASK, "dqn", **settings) as trainer:
        train_rollouts(trainer, 1)
        initial_bytes = measure_checkpoint_bytes(trainer, path)
        train_rollouts(trainer, 5)
        added_bytes = measure_checkpoint_bytes(trainer, path) - initial_bytes
        assert added_bytes == pytest.approx(5 * 64 * 2 * FRAME_BYTES, rel=0.1)
        train_rollouts(trainer, 2)
    with make_trainer(TASK, "dqn", **settings) as resumed:
        resumed.restore(load_checkpoint(path).snapshot)
        train_rollouts(resumed, 2)
    assert torch.equal(get_weights(resumed), get_weights(trainer))
