"""`run` checks a plug-in before training, and guards the agent's data and metrics during it."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

import curiobench
from curiobench import CuriobenchError, registry
from curiobench.bonuses.base import RESERVED_METRICS, rename_reserved_metrics
from curiobench.checking.preflight import check_cells
from curiobench.store.read import read
from helpers.training import make_cell, make_trainer, train_rollouts, write_files

TASK = "keycorridor-dense"
SOURCE = """
import torch, curiobench

class Scales(curiobench.Bonus):
    def reward(self, batch):
        return batch.obs.div_(255).sum(2)

class ScalesLater(curiobench.Bonus):
    calls = 0

    def reward(self, batch):
        self.calls += 1
        if self.calls == 6:
            batch.obs.numpy()[:] += 1
        return batch.done.float()

class PendulumOnly(curiobench.Bonus):
    def reward(self, batch):
        cosine, sine, _ = batch.next_obs.unbind(2)
        assert torch.allclose(cosine**2 + sine**2, torch.ones(()))
        return sine * batch.action[..., 0]

class OwnLoss(curiobench.Bonus):
    warmup_steps = 1

    def reward(self, batch):
        return batch.done.float()

    def update(self, batch):
        return {"loss": float("inf"), "places": 123.0}
"""


@pytest.fixture
def make_method(tmp_path):
    write_files(tmp_path, {"mine.py": SOURCE})
    return lambda name, agent="ppo": f"{agent}+{tmp_path}/mine.py:{name}"


def test_run_rejects_a_failed_check_before_it_writes(make_method, tmp_path):
    with pytest.raises(CuriobenchError, match=r"reward modified batch\.obs"):
        curiobench.run(tasks=[TASK], methods=[make_method("Scales")], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_run_estimate_includes_measured_bonus_speed(make_method, tmp_path, monkeypatch, capsys):
    # The timer advances by 2.048 s for each batch of 2,048 steps.
    timer = SimpleNamespace(perf_counter=count(0, 2.048).__next__)
    monkeypatch.setattr("curiobench.checking.checks.time", timer)
    monkeypatch.setitem(registry.TASKS, TASK, replace(registry.TASKS[TASK], speed=10_000))
    options = {"seeds": 0, "steps": 40_960, "out": tmp_path / "out", "dry_run": True}
    curiobench.run(tasks=[TASK], methods=["ppo", make_method("OwnLoss")], workers=1, **options)
    assert "roughly 49 seconds" in capsys.readouterr().out  # 2 * 4.096 + 40.96


@pytest.mark.slow
def test_check_cells_uses_the_observations_and_actions_of_the_task(make_method):
    check_cells([make_cell("gym:Pendulum-v1", make_method("PendulumOnly"))])
    with pytest.raises(CuriobenchError, match=f"FAIL  {TASK}: shape"):
        check_cells([make_cell(TASK, make_method("PendulumOnly"))])


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_trainer_rejects_a_modification_that_starts_late(make_method, agent):
    with make_trainer(TASK, make_method("ScalesLater", agent)) as trainer:
        train_rollouts(trainer, 5)
        with pytest.raises(CuriobenchError, match=r"ScalesLater\.reward modified batch\.obs"):
            trainer.advance()


@pytest.mark.parametrize("agent", ["ppo", "a2c", "dqn", "reinforce"])
@pytest.mark.slow
def test_bonus_metrics_never_replace_reserved_ones(make_method, agent):
    with make_trainer(TASK, make_method("OwnLoss", agent)) as trainer:
        rollouts = train_rollouts(trainer, 12)
    renamed = {"bonus_loss": float("inf"), "bonus_places": 123}
    assert rollouts[0] == renamed  # the warm-up
    assert all(renamed.items() <= metrics.items() for metrics in rollouts)
    agent_names = {name for metrics in rollouts for name in metrics} - renamed.keys()
    assert {"loss", "bonus_mean"} <= agent_names <= RESERVED_METRICS


def test_rename_reserved_metrics_keeps_every_value():
    renamed = rename_reserved_metrics({"loss": 1, "bonus_loss": 2, "mean": 3})
    assert renamed == {"bonus_bonus_loss": 1, "bonus_loss": 2, "mean": 3}


@pytest.mark.slow
def test_workers_train_each_plugin_with_its_own_modules(tmp_path):
    source = """
        import torch, curiobench
        from utils import VALUE
        class Constant(curiobench.Bonus):
            def reward(self, batch):
                return torch.full(batch.done.shape, VALUE)
    """
    for value in (1, 2):
        write_files(tmp_path / f"v{value}", {"bonus.py": source, "utils.py": f"VALUE = {value}.0"})
    methods = [f"ppo+{tmp_path}/v{value}/bonus.py:Constant" for value in (1, 2)]
    sweep = curiobench.run(tasks=[TASK], methods=methods, seeds=0, steps=1, out=tmp_path, workers=1)
    means = read([tmp_path]).metrics.query("name == 'bonus_mean'").set_index("method")["value"]
    assert means[sweep.methods].tolist() == [1, 2]
