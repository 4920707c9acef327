import sys
from contextlib import closing

import numpy as np
import pytest

from curiobench import registry
from curiobench.envs.base import make_env
from curiobench.envs.mario import ACTION_BUTTONS, SEGMENT_PIXELS, MarioEnv
from curiobench.errors import CuriobenchError

pytestmark = pytest.mark.slow
WAIT, SPRINT = ACTION_BUTTONS.index(0), ACTION_BUTTONS.index(0b1000_0010)


def open_level(stage):
    return closing(make_env(registry.TASKS[f"mario-1-{stage}"], 1, np.random.SeedSequence(0)))


def test_mario_names_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "gym_super_mario_bros", None)
    with pytest.raises(CuriobenchError, match=r"pip install.*\[mario\]"):
        open_level(1)


@pytest.mark.parametrize("stage", [1, 2, 3])
def test_mario_positions_count_distance(stage):
    with closing(MarioEnv(1, stage)) as single_env:
        single_env.reset(0)
        position_ids, terminated = set(), False
        while not terminated:
            _, reward, terminated, _ = single_env.step(SPRINT)
            assert reward == 0
            position_ids.add(single_env.position_id)
        page, pixel = single_env.console.ram[[0x6D, 0x86]].tolist()
    assert len(position_ids) == 1 + (256 * page + pixel - 40) // SEGMENT_PIXELS > 5


def test_mario_restore_reproduces_steps():
    with open_level(1) as first, open_level(1) as second:
        ends = [first.step(np.array([SPRINT])).terminated[0] for _ in range(30)]
        assert sum(ends) == 1
        second.restore(first.snapshot())
        for _ in range(5):
            expected, actual = (env.step(np.array([WAIT])) for env in (first, second))
            assert all(map(np.array_equal, expected, actual))
