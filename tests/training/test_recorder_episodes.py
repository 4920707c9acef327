"""The recorder's episode boundaries against hand-computed values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from curiobench.registry import TASKS
from curiobench.training.recorder import Recorder


def test_recorder_resets_return_and_coverage_between_episodes():
    recorder = Recorder(replace(TASKS["montezuma"], bin_steps=4), num_envs=2)
    never = np.zeros((3, 2), bool)
    ends = np.array([[False, False], [True, False], [False, False]])
    recorder.record(
        np.array([[1.0, 10], [2, 20], [4, 40]]), ends, never, np.array([[1, 1], [2, 1], [2, 1]])
    )
    ends = np.array([[False, False], [False, False], [True, True]])
    recorder.record(
        np.array([[8.0, 0], [0, 0], [0, 80]]), never, ends, np.array([[2, 1], [2, 7], [2, 1]])
    )
    tables = recorder.build_tables()
    episodes = {name: column.tolist() for name, column in tables["episodes"].items()}
    assert [episodes[name] for name in ("return", "length", "places", "step")] == [
        [3, 12, 150], [2, 4, 6], [2, 1, 2], [4, 12, 12],
    ]  # fmt: skip
    assert [column.tolist() for column in tables["curves"].values()] == [[4, 12], [1, 2], [3, 162]]
    rows = pd.DataFrame(tables["metrics"]).set_index(["name", "key"])["value"]
    assert rows["first_visit"].to_dict() == {"1": 2, "2": 4, "7": 10}
    assert rows["visits"].to_dict() == {"1": 6, "2": 5, "7": 1}
