"""DEIR and ETD: their bonuses and losses by hand, and what their networks learn."""

from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
import torch
from torch import nn

from curiobench.bonuses.common.quasimetric import compute_contrastive_loss
from curiobench.bonuses.deir import DEIR
from curiobench.bonuses.etd import ETD, sample_future_steps
from curiobench.checking.synthetic import SPECS, SyntheticTask
from curiobench.learning.dense.variable import compute_gradients
from curiobench.learning.functional import apply_network
from helpers.training import make_transitions, make_vector_spec


def make_bonus(bonus_class, size, **settings):
    return bonus_class(make_vector_spec(size, settings=bonus_class.Settings(**settings)))


def compute_rewards(bonus, states, ends=()):
    return bonus.reward(make_transitions(states, ends)).flatten().tolist()


class RunningSum(nn.Module):
    def forward(self, features, hidden_state):
        return hidden_state + features


@pytest.mark.slow
@pytest.mark.parametrize("bonus_class", [DEIR, ETD])
def test_loss_reads_no_values_on_the_host(bonus_class):
    # A meta tensor has no values, so whatever a CUDA graph cannot capture raises.
    task = SyntheticTask(bonus_class, bonus_class.Settings(hidden=8), SPECS["vectors"])
    bonus, batch = task.make_bonus(), task.make_batch(2)
    bonus.reward(batch)
    bonus.update(batch)
    samples = [column.to("meta") for column in bonus.make_samples(batch)]
    loss = bonus.to("meta").compute_loss(*samples)
    assert all(gradient.is_meta for gradient in torch.autograd.grad(loss, [*bonus.parameters()]))


def test_deir_matches_hand_computed_values():
    bonus = make_bonus(DEIR, 1, features=1)
    bonus.encoder, bonus.gru = nn.Identity(), RunningSum()
    # The hidden states are 0, 1, 4 and 10. The frame 4 is nearest to the earlier rollout's 3.
    assert compute_rewards(bonus, [1, 3, 6]) == pytest.approx([2**2 / 1, 3**2 / (4 - 1)], rel=1e-5)
    assert compute_rewards(bonus, [6, 4], ends=[0]) == pytest.approx([1 / (10 - 1)])
    assert compute_rewards(bonus, [2, 6, 2]) == pytest.approx([4**2 / 2, 0])


def test_deir_queues_frames_whose_bonus_is_at_least_the_mean():
    bonus = make_bonus(DEIR, 1, queue_size=3)
    for states, expected in (([0, 1, 2, 3, 4], [2, 4, 0]), ([4, 5, 6, 7, 8], [8, 4, 6])):
        bonus.memory.forward = lambda *_: torch.tensor([0.0, 2, 1, 5]).view(4, 1, 1)
        bonus.update(make_transitions(states))
        assert bonus.queue.flatten().tolist() == expected


def test_deir_loss_balances_the_labels_and_ignores_a_false_frame_that_is_true():
    bonus = make_bonus(DEIR, 1)
    with torch.no_grad():  # the probability of "true" is 3/4 for any input
        bonus.discriminator[-1][0].weight.zero_()
        bonus.discriminator[-1][0].bias.fill_(log(3))
    bonus.queued_count = 1  # the frame 0
    samples = bonus.make_samples(make_transitions([1, 0, 2, 0, 0]))
    assert samples[-1].tolist() == [0, 1, 0, 0]
    assert bonus.compute_loss(*samples).item() == pytest.approx(-(log(3 / 4) + log(1 / 4)) / 2)


@pytest.mark.slow
def test_deir_learns_to_classify_true_and_false_transitions():
    bonus = make_bonus(DEIR, 8, features=16, hidden=32, learning_rate=1e-2, minibatches=2)
    actions = np.random.default_rng(0).integers(2, size=128)
    batch = make_transitions(np.eye(8)[np.r_[0, 2 * actions - 1].cumsum() % 8], [127], actions)
    losses = [bonus.update(replace(batch))["bonus_loss"] for _ in range(60)]
    assert losses[0] > 0.6 > 0.2 > losses[-1]


def test_etd_matches_hand_computed_values():
    bonus = make_bonus(ETD, 2, features=2)
    bonus.encoder = bonus.embedding = nn.Identity()
    # A rise in the first feature has no cost, and a fall has.
    assert compute_rewards(bonus, [[5, 0], [2, 4], [6, 4]]) == pytest.approx([3 + 4, 0], abs=1e-3)
    assert compute_rewards(bonus, [[6, 4], [5, 1]], ends=[0]) == pytest.approx([1])
    assert compute_rewards(bonus, [[9, 9], [5, 1]]) == pytest.approx([4 + 8])


def test_etd_gives_no_bonus_for_a_revisit_after_an_update():
    bonus, states = make_bonus(ETD, 4, learning_rate=0.01, memory_size=5), np.eye(4)
    for _ in range(3):
        batch = make_transitions(states[[0, 1, 2, 3, 0]])
        rewards = bonus.reward(batch)
        bonus.update(batch)
    assert rewards.max() < 1e-3


def test_contrastive_loss_matches_hand_computed_value():
    sources, targets = torch.tensor([[[0.0, 0], [3, 0]], [[0, 1], [2, 2]]])
    # The distances are [[1, 2], [4, 3]], so the logits are [[−1, 0], [−4, −1]].
    expected = sum(log(1 + exp(margin)) for margin in (1, -3, -3, 1)) / 4
    loss = compute_contrastive_loss(sources, targets, torch.tensor([0.0, 2]))
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize("features", [1, 2, 7])
def test_contrastive_loss_gradients_match_autograd(features):
    torch.manual_seed(0)
    network, inputs = nn.Linear(5, features + 1), torch.randn(2, 19, 5)
    inputs[1, :3] = inputs[0, :3]  # pairs at distance 0

    def compute_loss(outputs):
        return compute_contrastive_loss(outputs[0, :, 1:], outputs[1, :, 1:], outputs[1, :, 0]) * 3

    parameters = list(network.parameters())
    actual = compute_loss(apply_network(network, inputs.numpy()))
    expected = compute_loss(network(inputs))
    torch.testing.assert_close(
        tuple(map(torch.as_tensor, [actual.detach(), *compute_gradients(actual, parameters)])),
        (expected, *torch.autograd.grad(expected, parameters)),
    )


@pytest.mark.parametrize(
    ("discount", "expected"), [(0.0, [1, 0, 0]), (0.5, [4 / 7, 2 / 7, 1 / 7]), (1.0, [1 / 3] * 3)]
)
def test_sample_future_steps_is_geometric_within_the_episode(discount, expected):
    done = torch.tensor([False, False, True, False, False])[:, None].repeat(1, 10_000)
    steps = sample_future_steps(done, discount, torch.Generator().manual_seed(0))
    assert (steps[0].bincount(minlength=3) / 10_000).tolist() == pytest.approx(expected, abs=0.02)
    assert (steps[2] == 2).all()
    assert set(steps[3].tolist()) == ({3, 4} if discount else {3})


def test_etd_learns_that_distance_grows_with_time_and_is_asymmetric():
    bonus = make_bonus(
        ETD, 8, features=8, hidden=32, learning_rate=1e-2, minibatches=2, discount=0.6
    )
    states = np.eye(8)  # of a one-way ring, whose observations are equally far apart
    batch = make_transitions(states[np.arange(129) // 2 % 8])  # two steps in each state
    for _ in range(100):
        bonus.update(batch)
    near, far, backwards = (
        np.mean([compute_rewards(bonus, states[[i, (i + gap) % 8]], ends=[0]) for i in range(8)])
        for gap in (1, 4, 7)
    )
    assert 2 * near < min(far, backwards)
