"""Each built-in loss gives the same gradients on the dense backend as under torch's autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from curiobench.bonuses.icm import ICM
from curiobench.bonuses.noveld import NovelD
from curiobench.bonuses.rnd import RND
from curiobench.checking.synthetic import round_trip_checkpoint
from curiobench.learning.optimiser import Adam
from helpers.training import make_trainer, make_transitions, make_vector_spec, train_rollouts

TRAINED_BONUSES = """icm icm-pixels rnd dynamics noveld drnd disagreement ride e3b ngu e3b-rnd deir
eco"""
CASES = [
    ("gym:CartPole-v1", method)
    for method in [
        "ppo[clip=0.002]",  # so small that some ratios are clipped
        "ppo[layer_norm=true]",
        "ppo[recurrence=lstm,recurrent_size=8]",
        "a2c[recurrent_size=8]",
        "a2c[recurrence=none]",
        "reinforce",
        "dqn[reward_scale=1]",  # errors on both sides of the Huber threshold
        *(f"a2c+{bonus}[recurrence=none]" for bonus in TRAINED_BONUSES.split()),
        "a2c+icm[recurrence=none,paper_losses=true]",
        # With fixed weights, because its maximum over features amplifies their rounding errors.
        "a2c+etd[recurrence=none,bonus.learning_rate=0]",
    ]
]


def get_optimisers(*modules):
    children = nn.ModuleList(filter(None, modules)).modules()
    return [child for child in children if isinstance(child, Adam)]


def train(task, method, dense):
    """Return the last statistics, and each optimiser's moving average of the gradients."""
    with make_trainer(task, method) as trainer:
        optimisers = get_optimisers(trainer.agent, trainer.bonus)
        if dense:
            assert optimisers[-1]._dense_step is not None
        else:
            for optimiser in optimisers:
                optimiser._dense_step = None
        return train_rollouts(trainer, 3)[-1], [optimiser.means for optimiser in optimisers]


@pytest.mark.parametrize(("task", "method"), [*CASES, ("gym:Pendulum-v1", "ppo+icm")])
@pytest.mark.slow
def test_dense_training_matches_autograd(task, method):
    statistics, gradients = train(task, method, dense=True)
    expected_statistics, expected_gradients = train(task, method, dense=False)
    assert statistics == pytest.approx(expected_statistics, rel=1e-3, abs=1e-6)
    assert all(tensors[-1].any() for tensors in expected_gradients)
    torch.testing.assert_close(gradients, expected_gradients, rtol=1e-3, atol=1e-5)


def update_bonus(bonus_class, update_count=1):
    bonus = bonus_class(make_vector_spec(4))
    batch = make_transitions(np.random.default_rng(0).normal(size=(17, 4)))
    losses = [float(bonus.update(replace(batch))["bonus_loss"]) for _ in range(update_count)]
    return bonus, losses


def test_subclass_with_own_reward_trains_identically():
    class DoubledNovelD(NovelD):
        factor: int = 2

        def reward(self, batch):
            return self.factor * super().reward(batch)

    actual, expected = (update_bonus(cls)[0].predictor for cls in (DoubledNovelD, NovelD))
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_subclass_loss_may_use_any_torch_operation():
    class OffsetICM(ICM):
        def compute_loss(self, obs, action, weight):
            loss = super().compute_loss(obs, action, weight)
            return loss + torch.ones_like(loss).log1p()

    assert update_bonus(OffsetICM)[1] == pytest.approx(update_bonus(ICM)[1] + np.log(2), rel=1e-4)


class TanhPredictor(RND):
    def make_predictor(self):
        return nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, self.settings.features))


class EditedPredictor(RND):
    def __init__(self, spec):
        super().__init__(spec)
        self.predictor[1] = nn.Tanh()


@pytest.mark.parametrize("bonus_class", [TanhPredictor, EditedPredictor])
def test_subclass_may_use_any_torch_layer(bonus_class):
    _, losses = update_bonus(bonus_class, 6)
    assert losses[-1] < losses[1]


class UnchangedRND(RND):
    pass


@pytest.mark.parametrize("bonus_class", [RND, UnchangedRND])
def test_dense_training_continues_after_loading_a_checkpoint(bonus_class):
    source, _ = update_bonus(bonus_class)
    target = bonus_class(make_vector_spec(4))
    target.load_state_dict(round_trip_checkpoint(source.state_dict()))
    batch = make_transitions(np.random.default_rng(1).normal(size=(17, 4)))
    for bonus in (source, target):
        bonus.update(replace(batch))
    torch.testing.assert_close(
        target.predictor.state_dict(), source.predictor.state_dict(), rtol=0, atol=0
    )
