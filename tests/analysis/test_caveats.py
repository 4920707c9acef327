"""The note on a bonus whose weight is too small to change the agent."""

import pytest

from curiobench.analysis.caveats import describe_score_caveats
from curiobench.store.protocol import RunProtocol
from helpers.results import TASK, add_run, read_single_grid

AGENT_SCORES = [0.1, 0.2, 0.3, 0.4, 0.5]


def list_caveats(directory, weight=0.0005, scaling="mean", effect=0.01, baseline="ppo", seeds=5):
    settings = {"bonus_weight": weight, "bonus_scaling": scaling, "reward_scale": 5.0}
    values = {f"agent.{name}": value for name, value in settings.items()}
    protocol = RunProtocol(values | {"bonus.revision": 1})
    for seed, score in enumerate(AGENT_SCORES[:seeds]):
        add_run(directory, TASK, baseline, seed, score, protocol=RunProtocol(values))
        add_run(directory, TASK, "ppo+rnd", seed, score + effect, protocol=protocol)
    return describe_score_caveats(read_single_grid(directory))


def test_tiny_weight_without_effect_is_named(tmp_path):
    (note,) = list_caveats(tmp_path)
    assert note.endswith("in effect the agent without a bonus: ppo+rnd on the minigrid tasks.")


@pytest.mark.parametrize(
    "change",
    [{"weight": 0.0006}, {"scaling": "raw"}, {"effect": 0.45}, {"baseline": "a2c"}, {"seeds": 2}],
    ids=str,
)
def test_other_bonuses_are_not_named(tmp_path, change):
    assert list_caveats(tmp_path, **change) == []
