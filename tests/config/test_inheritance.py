"""A subclass of a built-in bonus has its tuned settings."""

from dataclasses import asdict

import pytest
import torch

from curiobench import CuriobenchError, registry
from helpers.training import get_weights, make_cell, make_trainer, train_rollouts, write_files

TASK = "keycorridor-dense"
BASE_IDS = [b.id for b in registry.BONUSES.values() if not (b.settings or b.task_settings)]


def write_subclass(directory, bonus_id, setting=None, agent="ppo"):
    module, name = registry.BONUSES[bonus_id].code.split(":")
    source = f"import dataclasses\nfrom {module} import {name}\nclass Mine({name}):\n    pass\n"
    if setting:
        source += "    @dataclasses.dataclass(frozen=True)\n"
        source += f"    class Settings({name}.Settings):\n        {setting}\n"
    write_files(directory, {"mine.py": source})
    return f"{agent}+{directory}/mine.py:Mine"


def get_settings(method, task=TASK):
    cell = make_cell(task, method, tiny=False)
    return {owner: asdict(settings) for owner, settings in cell.settings.items()}


@pytest.mark.parametrize("bonus_id", BASE_IDS)
@pytest.mark.slow
def test_empty_subclass_has_the_settings_of_its_base(bonus_id, tmp_path):
    for task, agent in ((TASK, "ppo"), (TASK, "dqn"), ("vizdoom-sparse", "ppo")):
        method = write_subclass(tmp_path, bonus_id, agent=agent)
        assert get_settings(method, task) == get_settings(f"{agent}+{bonus_id}", task)


@pytest.mark.parametrize("bonus_id", ["noveld", "icm", "ec"])
@pytest.mark.slow
def test_empty_subclass_gives_the_identical_run(bonus_id, tmp_path):
    results = []
    for method in (f"ppo+{bonus_id}", write_subclass(tmp_path, bonus_id)):
        with make_trainer(TASK, method) as trainer:
            results.append((train_rollouts(trainer, 4), get_weights(trainer)))
    assert results[0][0] == results[1][0]
    assert torch.equal(results[0][1], results[1][1])


def test_declared_default_overrides_the_tuned_value(tmp_path):
    expected = get_settings("ppo+noveld[features=64]")  # also the class default
    assert expected != get_settings("ppo+noveld")
    assert get_settings(write_subclass(tmp_path, "noveld", "features: int = 64")) == expected


def test_subclass_with_the_defaults_of_a_variant_has_its_settings(tmp_path):
    method = write_subclass(tmp_path, "ec", "online: bool = True")
    assert get_settings(method, "vizdoom-sparse") == get_settings("ppo+eco", "vizdoom-sparse")


def test_load_rejects_a_default_that_the_dataclass_ignores(tmp_path):
    with pytest.raises(CuriobenchError, match="ignores its default for features"):
        get_settings(write_subclass(tmp_path, "rnd", "features = 8"))
