"""A user's bonus that reads the reward, the step count and the policy."""

import pytest

import curiobench
from helpers.training import make_trainer, train_rollouts

SOURCE = """
import torch
import curiobench

class Critic(curiobench.Bonus):
    needs_policy = True
    replayable = True
    warmup_steps = 64

    def __init__(self, spec):
        super().__init__(spec)
        self.direction = torch.randn(spec.policy_feature_count)

    def reward(self, batch):
        change = (batch.next_features - batch.features) @ self.direction
        return (change + batch.reward + batch.next_value - batch.value).abs()

    def update(self, batch):
        return {"first_step": batch.step, "total": self.reward(batch).sum()}
"""


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "critic.py").write_text(SOURCE)
    return f"{tmp_path}/critic.py:Critic"


@pytest.mark.parametrize("agent", ["ppo", "a2c", "dqn", "reinforce"])
@pytest.mark.slow
def test_bonus_reads_policy_in_warm_up_and_training(agent, reference):
    with make_trainer("keycorridor-dense", f"{agent}+{reference}", hidden="16x8") as trainer:
        statistics = train_rollouts(trainer, 3)
    assert [rollout["first_step"] for rollout in statistics] == [0, 64, 128]
    assert all(rollout["total"] > 0 for rollout in statistics)


def test_check_supplies_policy_outputs(reference):
    assert curiobench.check(reference, inputs=["vectors"])
