"""`make_bonus`: built-in bonuses inside a user's."""

import pytest
import torch

from curiobench import CuriobenchError, make_bonus
from curiobench.checking.preflight import check_cells
from curiobench.checking.synthetic import round_trip_checkpoint
from helpers.training import (
    get_weights,
    make_cell,
    make_trainer,
    make_vector_spec,
    train_rollouts,
    write_files,
)

TASK = "keycorridor-dense"
SOURCE = """
import curiobench
from curiobench import make_bonus

class Wrapper(curiobench.Bonus):
    def __init__(self, spec):
        super().__init__(spec)
        self.inner = make_bonus("rnd", spec)

    def reward(self, batch):
        return self.inner.reward(batch)

class Product(Wrapper):
    def __init__(self, spec):
        super().__init__(spec)
        self.elliptical = make_bonus("e3b", spec, features=5, hidden=6)

    def reward(self, batch):
        return self.inner.reward(batch) * self.elliptical.reward(batch)
"""


@pytest.fixture
def make_method(tmp_path):
    write_files(tmp_path, {"mine.py": SOURCE})
    return lambda name: f"ppo+{tmp_path}/mine.py:{name}"


@pytest.mark.slow
def test_wrapper_of_one_part_gives_the_run_of_that_bonus(make_method):
    options = {"tiny": False, "num_envs": 2, "rollout_steps": 16, "bonus_weight": 0.5}
    options |= {"whiten": True, "warmup_steps": 32, "bonus_scaling": "standardised"}
    with (
        make_trainer(TASK, "ppo+rnd", **options) as expected,
        make_trainer(TASK, make_method("Wrapper"), **options) as actual,
    ):
        loss = train_rollouts(expected, 4)[-1]["bonus_loss"]
        assert train_rollouts(actual, 4)[-1]["inner.bonus_loss"] == loss
        assert torch.equal(get_weights(actual), get_weights(expected))


def test_set_overrides_arguments_which_override_tuned_settings(make_method):
    tuned = make_cell(TASK, "ppo+e3b", tiny=False).settings["bonus"]
    with make_trainer(TASK, make_method("Product[e3b.hidden=7]")) as trainer:
        settings = trainer.bonus.elliptical.settings
    assert (settings.hidden, settings.features) == (7, 5)
    assert settings.learning_rate == tuned.learning_rate != type(tuned)().learning_rate


@pytest.mark.slow
def test_bonus_with_parts_passes_the_checks_and_resumes(make_method):
    method = make_method("Product")
    check_cells([make_cell(TASK, method)])
    with make_trainer(TASK, method) as run, make_trainer(TASK, method) as resumed:
        train_rollouts(run, 2)
        resumed.restore(round_trip_checkpoint(run.snapshot()))
        assert train_rollouts(resumed, 2) == train_rollouts(run, 2)


def test_trainer_rejects_a_setting_of_an_absent_part(make_method):
    with pytest.raises(CuriobenchError, match=r"e3b\.hidden has no effect"):
        make_trainer(TASK, make_method("Wrapper[e3b.hidden=7]"))


def test_make_bonus_outside_a_run_applies_the_variant_and_validates_names():
    assert make_bonus("eco", make_vector_spec(), replay_steps=64).settings.online
    with pytest.raises(CuriobenchError, match="Did you mean features"):
        make_bonus("rnd", make_vector_spec(), featurs=3)
