"""A plug-in's state is checkpointed, or named in an error."""

from contextlib import nullcontext

import pytest

import curiobench
from curiobench import CuriobenchError
from curiobench.checking.synthetic import round_trip_checkpoint
from helpers.training import make_trainer, train_rollouts, write_files

TASK = "keycorridor-dense"
SOURCE = """
import collections, dataclasses, enum, functools, itertools, logging, random, threading, types
import numba, numpy as np, torch, curiobench
from collections import Counter, defaultdict, deque
from gymnasium.wrappers.utils import RunningMeanStd
from curiobench.bonuses.common.episodic_counts import EpisodicCounts

VISITS = []
Pair = collections.namedtuple("Pair", "first second")
Phase = enum.Enum("Phase", "EARLY LATE")

class Helper:
    def __init__(self, owner=None):
        self.count, self.owner = 0, owner

@dataclasses.dataclass(slots=True)
class Slotted:
    count: int = 0

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.count = 0
        self.layer = torch.nn.Linear(1, 1)
        self.register_buffer("total", torch.zeros(()), persistent=False)

def make_counter():
    count = 0
    def increment():
        nonlocal count
        count += 1
        return count
    return increment

@numba.njit
def add_one(x):
    return x + 1

@functools.cache
def square(x):
    return x * x

def train(optimiser, layer):
    optimiser.zero_grad()
    layer(torch.ones(1)).square().backward()
    optimiser.step()
    return layer.weight.item()

class Mine(curiobench.Bonus):
    total = 0

    def __init__(self, spec):
        super().__init__(spec)
        self.calls = 0
        {initial}

    def reward(self, batch):
        self.calls += 1
        {step}
        return torch.full(batch.done.shape, float(value))

    def double(self):
        return 2 * self.calls
"""


def write_method(directory, initial, step, extra=""):
    write_files(directory, {"mine.py": SOURCE.format(initial=initial, step=step) + extra})
    return f"ppo+{directory}/mine.py:Mine"


def assert_resumes_exactly(method):
    with make_trainer(TASK, method, rollout_steps=4) as run:
        train_rollouts(run, 3)
        snapshot = round_trip_checkpoint(run.snapshot())
        expected = train_rollouts(run, 3)
    with make_trainer(TASK, method, rollout_steps=4) as resumed:
        resumed.restore(snapshot)
        assert train_rollouts(resumed, 3) == expected
    assert len({metrics["bonus_mean"] for metrics in expected}) > 1


INCREMENT = "self.x.count += 1; value = self.x.count"
# The statements of `__init__`, and those of `reward`.
SAVED_CASES = {
    "object": ("self.x = Helper()", INCREMENT),
    "cycle": ("self.x = Helper(self)", INCREMENT + " + self.x.owner.calls"),
    "slots": ("self.x = Slotted()", INCREMENT),
    "namespace": ("self.x = types.SimpleNamespace(count=0)", INCREMENT),
    "late object": ("self.x = None", "self.x = self.x or Helper(self.spec); " + INCREMENT),
    "submodule": ("self.x = Network()", INCREMENT + " + self.x.total.add_(1)"),
    "library object": (
        "self.x = RunningMeanStd()",
        "self.x.update(np.arange(self.calls + 1.0)); value = self.x.var",
    ),
    "objects in containers": (
        "self.x = {'a': [Helper()]}",
        "self.x['a'].append(Slotted(self.calls)); value = sum(h.count for h in self.x['a'])",
    ),
    "alias": (
        "self.x = np.zeros(2); self.view = self.x[:1]; self.same = self.x",
        "self.x += 1; value = self.view[0] * self.same[1]",
    ),
    "ended alias": (
        "self.x = self.y = torch.ones(())",
        "self.x = self.x + 1; value = self.x - self.y",
    ),
    "late deque": (
        "self.x = {}",
        "self.x.setdefault(0, deque(maxlen=2)).append(self.calls); value = sum(self.x[0])",
    ),
    "nested defaultdict": (
        "self.x = defaultdict(lambda: defaultdict(int)); self.y = defaultdict(Counter)",
        "self.x[0][self.calls] += 1; self.y[0].update([b'']); "
        "value = len(self.x[0]) * self.y[0][b'']",
    ),
    "namedtuple": (
        "self.x = [Pair(0, Phase.EARLY)]",
        "self.x.append(Pair(self.calls, Phase.LATE)); "
        "value = self.x[-2].first * self.x[-2][1].value",
    ),
    "generators": (
        "self.x = random.Random(0); self.y = np.random.RandomState(0)",
        "value = self.x.random() + self.y.randn()",
    ),
    "closure": ("self.x = make_counter()", "value = self.x()"),
    "method": ("self.x = lambda: 0", "value = self.x(); self.x = self.double"),
    "previous batch": (
        "self.x = None",
        "value = (self.x or batch).obs.sum() + self.calls; self.x = batch; batch.once(id)",
    ),
    "unregistered network": (
        "self.x = [Network()]; self.y = torch.optim.Adam(self.x[0].parameters(), 0.1)",
        "value = train(self.y, self.x[0].layer)",
    ),
    "unregistered built-in": (
        "self.x = [EpisodicCounts(spec)]",
        "value = self.x[0](batch.action * 0, batch.done).sum()",
    ),
    "channels last": (
        "self.x = torch.nn.Conv2d(2, 2, 2).to(memory_format=torch.channels_last); "
        "self.y = torch.optim.Adam(self.parameters(), 0.1)",
        "loss = self.x(torch.ones(1, 2, 2, 2)).square().sum(); "
        "self.y.zero_grad(); loss.backward(); self.y.step(); value = loss.item()",
    ),
    "frozen later": (
        "self.x = Network()",
        "value = self.calls * self.x.layer.bias.requires_grad + self.calls * self.x.training; "
        "self.calls == 2 and self.x.requires_grad_(False).eval(); value += self.calls",
    ),
    "accumulated gradient": (
        "self.x = torch.nn.Linear(1, 1)",
        "self.x.bias.sum().backward(); value = self.x.bias.grad",
    ),
    "lazy and recurrent layers": (
        "self.x, self.y, self.h = torch.nn.LazyLinear(1), torch.nn.GRU(1, 1), None",
        "self.h = self.y(self.x(torch.ones(1, 2)), self.h)[1].detach(); value = self.h",
    ),
    "compiled functions": ("pass", "value = add_one(self.calls) * square(self.calls)"),
    "resources": (
        "self.x = logging.getLogger('a'), threading.Lock(), functools.partial(max, 0), torch.relu",
        "value = self.x[2](self.calls)",
    ),
}


@pytest.mark.parametrize("case", SAVED_CASES)
@pytest.mark.slow
def test_plugin_resumes_exactly(case, tmp_path):
    assert_resumes_exactly(write_method(tmp_path, *SAVED_CASES[case]))


# The same, and the name that the error gives.
UNSAVED_CASES = [
    ("self.x = Helper(iter(range(99)))", "value = next(self.x.owner)", r"x\.owner"),
    ("self.x = itertools.count()", "value = next(self.x)", "of x"),
    ("self.x = bytearray()", "self.x.append(0); value = 1", "of x"),
    ("pass", "VISITS.append(0); value = 1", "changes VISITS"),
    ("pass", "Mine.total += 1; value = 1", r"changes Mine\.total"),
    ("pass", "self.x = torch.nn.Linear(1, 1); value = 1", r"x\.weight"),
    ("self.x = Network()", "self.y = torch.optim.SGD(self.parameters()); value = 1", "of y"),
    ("self.x = Network()", "self.x.layer.bias.data = torch.ones(2); value = 1", r"x\.layer\.bias"),
]


@pytest.mark.parametrize(("initial", "step", "name"), UNSAVED_CASES)
@pytest.mark.slow
def test_unsaved_state_is_named_by_check_and_on_resume(initial, step, name, tmp_path):
    method = write_method(tmp_path, initial, step)
    with pytest.raises(CuriobenchError, match=name):
        curiobench.check(method, inputs=["vectors"])
    with pytest.raises(CuriobenchError, match=name):
        assert_resumes_exactly(method)


@pytest.mark.slow
def test_extra_state_restores_an_opaque_object(tmp_path):
    overrides = """
    def get_extra_state(self):
        return self.calls

    def set_extra_state(self, calls):
        self.x, self.y = itertools.count(calls), bytearray(calls)
    """
    initial = "self.x, self.y = itertools.count(), bytearray()"
    step = "self.y.append(0); value = next(self.x) * len(self.y) * self.calls"
    assert_resumes_exactly(write_method(tmp_path, initial, step, overrides))


@pytest.mark.parametrize("name", ["NovelD", "EpisodicCuriosity", "NGU"])
@pytest.mark.slow
def test_subclass_of_a_built_in_bonus_resumes_exactly(name, tmp_path):
    module = "ec" if name == "EpisodicCuriosity" else name.lower()
    source = f"from curiobench.bonuses.{module} import {name}\nclass Mine({name}): pass"
    write_files(tmp_path, {"mine.py": source})
    method = f"ppo+{tmp_path}/mine.py:Mine"
    with make_trainer(TASK, method) as run, make_trainer(TASK, method) as resumed:
        train_rollouts(run, 3)
        resumed.restore(round_trip_checkpoint(run.snapshot()))
        assert train_rollouts(resumed, 3) == train_rollouts(run, 3)


def test_build_tables_rejects_a_run_that_changed_a_global(tmp_path):
    with make_trainer(TASK, write_method(tmp_path, "pass", "VISITS.append(0); value = 1")) as run:
        run.advance()
        with pytest.raises(CuriobenchError, match="changes VISITS"):
            run.build_tables()


@pytest.mark.parametrize("is_changed", [True, False])
@pytest.mark.slow
def test_released_checkpoint_resumes_only_if_it_lacks_no_state(is_changed, tmp_path):
    step = f"self.x.count += {is_changed}; value = self.calls"
    method = write_method(tmp_path, "self.x = Helper(self)", step)
    with make_trainer(TASK, method) as run, make_trainer(TASK, method) as resumed:
        run.advance()
        snapshot = run.snapshot() | {"bonus": run.bonus.state_dict()}
        del snapshot["bonus objects"]
        resumed.restore(round_trip_checkpoint(snapshot))
        assert resumed.advance()["bonus_mean"] == 2
        with pytest.raises(CuriobenchError, match="changes x ") if is_changed else nullcontext():
            resumed.build_tables()
