"""Complete runs in this process: they learn, and their seed determines them."""

import numpy as np
import pytest
import torch

from curiobench import CuriobenchError, registry
from curiobench.checking.synthetic import round_trip_checkpoint
from curiobench.registry.hyperparameters import FROZEN_SETTINGS
from curiobench.runner.plan import make_plan
from helpers.training import get_weights, make_cell, make_trainer, train_rollouts

BONUSES = """
import torch, curiobench

class Zero(curiobench.Bonus):
    def reward(self, batch):
        return 0 * torch.rand(batch.done.shape) * torch.rand(1, generator=self.generator)

class Turning(curiobench.Bonus):
    def reward(self, batch):
        return (batch.action == 0).float()

class Spy(curiobench.Bonus):
    def reward(self, batch):
        self.last = [batch.obs, batch.next_obs, batch.done, batch.position_id]
        return torch.zeros(batch.done.shape)

class Flat(curiobench.Bonus):
    def reward(self, batch):
        return torch.zeros(batch.done.shape[1])
"""


@pytest.fixture
def make_method(tmp_path):
    (tmp_path / "mine.py").write_text(BONUSES)
    return lambda name, agent="ppo": f"{agent}+{tmp_path}/mine.py:{name}"


def train_run(task, method, rollouts=12, **options):
    with make_trainer(task, method, **options) as run:
        train_rollouts(run, rollouts)
        return get_weights(run), run.build_tables()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "steps", "min_score"),
    [
        ("ppo", 70_000, 0.8),
        ("dqn", 50_000, 0.6),
        ("a2c", 110_000, 0.3),
        ("reinforce", 250_000, 0.25),
    ],
)
def test_agent_learns_the_dense_task(method, steps, min_score):
    with make_trainer("doorkey-dense", method, seed=1000, tiny=False) as run:
        while run.progress < steps:
            run.advance()
        curve = run.build_tables()["curves"]
    assert curve["score_sum"][-5:].sum() / curve["episodes"][-5:].sum() > min_score  # random: 0.04


@pytest.mark.slow
def test_seed_determines_the_run():
    first, again, other = (train_run("keycorridor-dense", "ppo+rnd", seed=s)[0] for s in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.slow
def test_short_run_is_a_prefix_of_a_long_run():
    short, long = (
        train_run("doorkey-dense", "ppo+icm", n, tiny=False)[1]["curves"] for n in (4, 7)
    )
    assert 0 < len(short["step"]) < len(long["step"])
    for name, column in short.items():
        assert column.tolist() == long[name][: len(column)].tolist()


@pytest.mark.parametrize("agent", [a.id for a in registry.methods.AGENTS if a.takes_bonus])
@pytest.mark.slow
def test_zero_bonus_equals_no_bonus(make_method, agent, monkeypatch):
    monkeypatch.delitem(FROZEN_SETTINGS["minigrid"], "ppo alone")  # which no bonus inherits
    without_bonus, with_zero_bonus = (
        train_run("doorkey-dense", m, 20)[0] for m in (agent, make_method("Zero", agent))
    )
    assert torch.equal(without_bonus, with_zero_bonus)


@pytest.mark.slow
@pytest.mark.parametrize("scaling", ["raw", "deviation", "standardised"])
@pytest.mark.parametrize("two_streams", [True, False])
def test_policy_learns_the_action_that_the_bonus_rewards(make_method, scaling, two_streams):
    options = {"bonus_scaling": scaling, "two_streams": two_streams, "bonus_weight": 1}
    with make_trainer(
        "keycorridor-no-reward", make_method("Turning"), num_envs=8, **options
    ) as run:
        train_rollouts(run, 25)
        act = run.agent.make_actor()
        actions = [act(run.env.obs, np.zeros(8, bool)) for _ in range(20)]
    assert np.mean(np.array(actions) == 0) > 0.4  # a uniform policy gives 0.14


def test_bonus_receives_final_observations_and_no_position(make_method):
    with make_trainer("doorkey-dense", make_method("Spy"), rollout_steps=600) as run:
        run.advance()
        obs, next_obs, done, position_id = run.bonus.last
    continues = (next_obs[:-1] == obs[1:]).all(-1)
    assert position_id is None
    assert done.sum() >= 4
    assert continues[~done[:-1]].all()
    assert not continues[done[:-1]].all()


def test_trainer_rejects_a_bonus_of_the_wrong_shape(make_method):
    with pytest.raises(CuriobenchError, match=r"returned \(2,\).*\(32, 2\)"):
        train_run("doorkey-dense", make_method("Flat"), 1)


RESUMED_METHODS = [
    *(f"ppo+{bonus.id}" for bonus in registry.BONUSES.values() if not bonus.task_settings),
    *(agent.id for agent in registry.methods.AGENTS),
    "dqn+rnd",
    "ppo[recurrence=lstm]",
    "ppo+icm[recurrence=gru,pretrain_task=keycorridor-noisy-tv,pretrain_steps=256]",
]


@pytest.mark.parametrize("method", RESUMED_METHODS)
@pytest.mark.slow
def test_method_resumes_exactly(method):
    with (
        make_trainer("keycorridor-noisy-tv", method) as run,
        make_trainer("keycorridor-noisy-tv", method) as resumed,
    ):
        train_rollouts(run, 3)
        resumed.restore(round_trip_checkpoint(run.snapshot()))
        assert train_rollouts(resumed, 4) == train_rollouts(run, 4)
        np.testing.assert_equal(resumed.build_tables(), run.build_tables())


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in registry.EXPERIMENTS if name.endswith("-paper")])
def test_paper_experiment_trains(name):
    experiment = registry.EXPERIMENTS[name]
    with make_trainer(
        experiment.tasks[-1],
        experiment.methods[-1],
        rollout_steps=8,
        **get_short_warmup(experiment),
    ) as run:
        before = get_weights(run)
        assert np.isfinite(train_rollouts(run, 2)[-1]["bonus_mean"])
        assert not torch.equal(get_weights(run), before)


def get_short_warmup(experiment):
    has_warmup = hasattr(
        make_cell(experiment.tasks[-1], experiment.methods[-1]).settings["bonus"], "warmup_steps"
    )
    return {"warmup_steps": 16} if has_warmup else {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "experiment", registry.EXPERIMENTS.values(), ids=list(registry.EXPERIMENTS)
)
def test_experiment_can_be_planned(experiment, tmp_path):
    plan = make_plan(experiment.id, out=tmp_path)
    assert len(plan.left) == len(experiment.tasks) * len(experiment.methods) * experiment.seeds


def test_warm_up_on_another_task_is_counted_but_not_scored():
    with make_trainer("keycorridor-sparse", "ppo+ec-transfer", warmup_steps=1280) as run:
        start = run.env.obs.copy()
        train_rollouts(run, 20)
        assert (run.progress, run.recorder.episode_count) == (1280, 0)
        assert (run.env.obs == start).all()
        assert "bonus_mean" in run.advance()


@pytest.mark.slow
def test_bfloat16_is_recorded_and_close_to_float32():
    outputs = []
    for precision in ("float32", "bfloat16"):
        assert (
            make_cell("montezuma", "ppo", precision=precision).protocol.settings["agent.precision"]
            == precision
        )
        with make_trainer("montezuma", "ppo", precision=precision) as run:
            outputs.append(run.agent.network.encoder(torch.from_numpy(run.env.obs)))
    assert 0 < (outputs[0] - outputs[1]).norm() / outputs[0].norm() < 0.02
