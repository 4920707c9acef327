from pathlib import Path
from textwrap import dedent, indent

import pytest

import curiobench
from curiobench import CuriobenchError, registry
from curiobench.checking.checks import CHECKS

ROOT = Path(__file__).parents[2]


def write_bonus(directory, body):
    header = "import random, torch, curiobench\nclass Mine(curiobench.Bonus):\n"
    (directory / "mine.py").write_text(header + indent(dedent(body), "    "))
    return f"{directory}/mine.py:Mine"


def list_passed_checks(bonus, inputs="vectors"):
    return [result.rule for result in curiobench.check(bonus, inputs=[inputs]) if result.passed]


@pytest.fixture
def without_benchmark(monkeypatch):
    monkeypatch.delitem(CHECKS, "throughput")


@pytest.mark.usefixtures("without_benchmark")
@pytest.mark.parametrize("inputs", ["vectors", pytest.param("pixels", marks=pytest.mark.slow)])
@pytest.mark.parametrize("bonus", registry.BONUSES)
@pytest.mark.slow
def test_check_passes_a_built_in_bonus(bonus, inputs):
    if bonus.startswith("ec"):
        bonus += "[replay_steps=512,batch_size=16,online_pairs=0.1,warmup_pairs=0.1]"
    assert list_passed_checks(bonus, inputs) == list(CHECKS)


@pytest.mark.slow
def test_check_passes_the_documented_example():
    example = ROOT / "examples/my_bonus.py"
    assert example.read_text() in (ROOT / "docs/bonuses.md").read_text()
    results = curiobench.check(f"{example}:FirstSight")
    assert [result.inputs for result in results] == ["vectors"] * 8 + ["pixels"] * 8
    assert "steps a second" in results[-1].remark


COUNTING = """
episodic = True
def __init__(self, spec):
    super().__init__(spec)
    self.age = torch.zeros(spec.num_envs)
def reward(self, b):
    rows = []
    for t in range(len(b.obs)):
        self.age = self.age + 1
        rows.append(self.age)
        self.age = self.age * {}
    return torch.stack(rows)
"""


def format_reward(expression):
    return f"def reward(self, b): return {expression}\n"


FAULTY_BODIES = {
    r"\(T, N\) = \(16, 3\)": format_reward("torch.zeros(b.done.shape).T"),
    r"\.float\(\)": format_reward("b.action"),
    "Return a torch.Tensor": format_reward("b.done.numpy()"),
    r"not finite .* \(1, 1\)": format_reward("b.action / (b.action + 0.5).std().add(1)"),
    "self.generator": format_reward("b.done + random.SystemRandom().random()"),
    "modified batch.obs": format_reward("b.obs.add_(1).flatten(2)[..., 0].float()"),
    "single numbers": format_reward("b.done * 1.0") + "def update(self, b): return {'a': b.obs}",
    "lost the state of calls": """
        def __init__(self, spec):
            super().__init__(spec)
            self.calls = iter(range(100))
        def reward(self, b): return b.done + 1.0 * next(self.calls)
        """,
    "other environments' rewards changed": COUNTING.format("~b.done[t].any()"),
    "outlived a truncated episode": COUNTING.format("~b.terminated[t]"),
    "Remove replayable": "replayable = True\n" + format_reward("b.action.cumsum(1).float()"),
    r"line 3: def reward.* 1 / 0\s+ZeroDivision": format_reward("1 / 0"),
    r"super\(\).__init__": format_reward("0") + "def __init__(self, s): self.f = torch.nn.ReLU()",
    "needs a method reward": "pass",
    "SyntaxError": "def reward(",
}


@pytest.mark.filterwarnings("ignore:std")
@pytest.mark.parametrize("message", FAULTY_BODIES)
@pytest.mark.slow
def test_check_names_each_error_and_its_fix(tmp_path, message):
    with pytest.raises(CuriobenchError, match=message):
        curiobench.check(write_bonus(tmp_path, FAULTY_BODIES[message]), inputs=["vectors"])


@pytest.mark.slow
def test_check_accepts_plain_python_state(tmp_path):
    body = """
        def __init__(self, spec):
            import collections, numpy
            super().__init__(spec)
            self.counts, self.total = collections.Counter(), numpy.float32(0)
            self.scale = torch.nn.Linear(1, 1)
            self.optimiser = torch.optim.Adam(self.scale.parameters())
        def reward(self, b):
            keys = [row.numpy().tobytes() for row in b.next_obs.flatten(0, 1)]
            self.counts.update(keys)
            self.total += 1
            counts = torch.tensor([[self.counts[key] + float(self.total)] for key in keys])
            return self.scale(counts).view(b.done.shape) + random.random()
        def update(self, b):
            self.optimiser.zero_grad()
            self.scale(torch.ones(1)).square().backward()
            self.optimiser.step()
        """
    assert list_passed_checks(write_bonus(tmp_path, body)) == list(CHECKS)
