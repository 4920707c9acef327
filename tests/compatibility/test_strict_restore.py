"""A checkpoint whose keys differ from the code's attributes is an error, not a partial restore."""

import pytest
import torch

from curiobench import Bonus, CuriobenchError
from curiobench.agents.dqn import DQN
from curiobench.checking.synthetic import round_trip_checkpoint
from curiobench.learning.serialisation import restore_module
from helpers.training import make_trainer, make_vector_spec

# The path of a dictionary in the snapshot, one of its keys, and the class that the error names.
KEY_CASES = [
    (["agent", "_extra_state"], "updates", "DQN"),
    (["agent", "mixer._extra_state"], "mean", "RewardMixer"),  # None after __init__
    (["agent", "optimiser._extra_state"], "squares", "Adam"),
    (["agent"], "replay._extra_state", "DQN"),
    (["agent"], "target.2.bias", "DQN"),
    (["bonus", "counts._extra_state"], "codes", "EpisodicCounts"),
    (["bonus"], "counts._extra_state", "GridOracle"),
    (["recorder"], "first_success", "Recorder"),
]


@pytest.mark.parametrize("problem", ["missing", "unknown"])
@pytest.mark.parametrize(("path", "key", "class_name"), KEY_CASES)
@pytest.mark.slow
def test_restore_rejects_a_mismatched_key(path, key, class_name, problem):
    with make_trainer("keycorridor-dense", "dqn+oracle") as run:
        state = snapshot = run.snapshot()
        for name in path:
            state = state[name]
        if problem == "missing":
            del state[key]
        else:
            state[f"old_{key}"] = state[key]
        expected = rf"match {class_name} \({problem} keys: '(old_)?{key}'\)"
        with pytest.raises(CuriobenchError, match=expected):
            run.restore(snapshot)


def test_restore_names_both_keys_of_a_renamed_attribute():
    agent = DQN(make_vector_spec())
    state = agent.state_dict()
    state["_extra_state"]["update_count"] = state["_extra_state"].pop("updates")
    with pytest.raises(CuriobenchError, match=r"missing keys: 'updates'.*unknown.*'update_count'"):
        restore_module(agent, state)


@pytest.mark.parametrize("saved_on_gpu", [True, False])
def test_restore_keeps_a_device_dependent_attribute(saved_on_gpu):
    source, target = DQN(make_vector_spec()), DQN(make_vector_spec())
    (source if saved_on_gpu else target)._dense = None  # as with many environments on a GPU
    source.updates, expected = 7, target._dense
    restore_module(target, source.state_dict())
    assert target.updates == 7
    assert target._dense is expected


class LazyBonus(Bonus):
    def __init__(self, spec):
        super().__init__(spec)
        self.cache = None

    def update(self, batch):
        self.total = torch.tensor([3.0])
        self.cache = object()  # not data, so the checkpoint omits its key


def test_restore_accepts_lazy_attributes_of_a_plugin():
    source, target = LazyBonus(make_vector_spec()), LazyBonus(make_vector_spec())
    source.update(None)
    restore_module(target, round_trip_checkpoint(source.state_dict()))
    assert target.total.tolist() == [3.0]
    assert target.cache is None
