"""A bonus given as a class, in a script, a notebook or a function."""

import linecache
import sys
from types import ModuleType

import pytest
import torch

import curiobench
from curiobench import CuriobenchError
from curiobench.config.method import resolve_method
from curiobench.config.overrides import expand_assignments, format_assignments
from helpers.training import make_transitions, make_vector_spec

CELL = """
import xml.sax.saxutils
from dataclasses import dataclass
import torch, curiobench
from torch import full
unrelated = object()
SCALE = {"a": (2.0, float("inf"))}

@torch.no_grad()
def compute_value():
    return SCALE["a"][0] * len(xml.sax.saxutils.escape("a"))

class Base(curiobench.Bonus):
    factor: int = 1

    @dataclass(frozen=True)
    class Settings:
        offset: float = 0.0

    def reward(self, batch: curiobench.Transitions):
        return full(batch.done.shape, self.factor * compute_value() + self.settings.offset)

class Mine(Base):
    pass
"""


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def run_cell(monkeypatch):
    """Run source as IPython does, and return the namespace."""
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)

    def run(source):
        name = f"<cell-{len(linecache.cache)}>"
        entry = (len(source), None, source.splitlines(keepends=True), name)
        monkeypatch.setitem(linecache.cache, name, entry)
        exec(compile(source, name, "exec"), vars(module))
        return module

    return run


def compute_reward(method):
    bonus = resolve_method(method).bonus_class(make_vector_spec())
    return bonus.reward(make_transitions([[0, 0], [1, 1]])).item()


@pytest.mark.slow
def test_notebook_class_uses_the_current_values(run_cell):
    labels = []
    for source, expected in (
        (CELL, 2),
        ("unrelated = 5", 2),
        ("SCALE = {'a': [3.0]}", 3),
        ("Mine.factor = 2", 6),
        ("\nclass Mine(Base):\n    factor = 3", 9),
    ):
        bonus_class = run_cell(source).Mine
        assert compute_reward(bonus_class) == expected
        labels.append(resolve_method(bonus_class).label)
    assert labels[0] == labels[1]
    assert len(set(labels)) == 4
    assert resolve_method("dqn+__main__:Mine").label == labels[-1].replace("ppo", "dqn")


def test_notebook_class_that_uses_a_live_object_names_it(run_cell):
    run_cell(CELL)
    with pytest.raises(CuriobenchError, match="`SCALE`, a Tensor"):
        resolve_method(run_cell("SCALE = torch.ones(1)").Mine)


def test_class_in_a_function_keeps_its_closure():
    value = 4.0

    class Local(curiobench.Bonus):
        def reward(self, batch):
            return torch.full(batch.done.shape, value)

    assert compute_reward(Local) == 4


def test_importable_class_is_loaded_from_its_file(tmp_path, monkeypatch):
    (tmp_path / "importable_bonus.py").write_text(CELL)
    monkeypatch.syspath_prepend(tmp_path)
    bonus_class = __import__("importable_bonus").Mine
    try:
        assert resolve_method(bonus_class).reference == f"ppo+{tmp_path}/importable_bonus.py:Mine"
    finally:
        del sys.modules["importable_bonus"]


def test_format_assignments_reads_lists_as_variants_and_tuples_as_values():
    method = resolve_method("ppo")
    settings = {"hidden": [(8,), (16,)], "clip": 0.1, "two_streams": False}
    variants = expand_assignments(format_assignments(settings), method.types)
    assert [method.override_settings(variant).label for variant in variants] == [
        f"ppo[clip=0.1,hidden={size},two_streams=false]" for size in (8, 16)
    ]
