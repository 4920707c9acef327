"""A policy that has solved a task keeps solving it."""

import numpy as np
import pytest

from curiobench.registry.hyperparameters import get_frozen_settings
from helpers.training import make_trainer, train_rollouts


@pytest.mark.slow
def test_relative_advantage_floor_prevents_collapse():
    floor = get_frozen_settings("maze", "ppo", None)["agent.relative_advantage_floor"]
    # At four times the default learning rate, most runs without the floor collapse in this time.
    method = f"ppo+oracle[learning_rate=0.004,relative_advantage_floor={floor}]"
    with make_trainer("keycorridor-dense", method, seed=1000, tiny=False) as trainer:
        statistics = train_rollouts(trainer, 130)[30:]
    assert min(rollout.get("score", 0) for rollout in statistics) > 0.8
    assert np.mean([rollout["entropy"] for rollout in statistics[-20:]]) > 0.05
