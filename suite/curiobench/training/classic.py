"""Train a classic agent, one bin of its learning curve at a time."""

from pkgutil import resolve_name

import numpy as np
import torch

from curiobench.classics.base import ClassicAgent
from curiobench.config.cell import CellConfig
from curiobench.store.write import Columns
from curiobench.training.base import Trainer
from curiobench.training.recorder import make_metric_columns


class ClassicTrainer(Trainer):
    """A seed gives every agent the same environment. Runs are short and write no checkpoint."""

    @classmethod
    def check(cls, cell: CellConfig) -> None:
        _get_agent_class(cell).check_settings(cell.settings["agent"])

    @classmethod
    def get_stride(cls, cell: CellConfig) -> int:
        return cell.task.bin_steps

    def __init__(self, cell: CellConfig, seed: int, device: torch.device) -> None:
        self.task = cell.task
        env_rng, agent_rng = np.random.default_rng(seed).spawn(2)
        env = resolve_name(cell.task.simulator)(env_rng, **cell.task.options)
        agent_class = _get_agent_class(cell)
        self.agent: ClassicAgent = agent_class(env, cell.settings["agent"], agent_rng)
        self.scores: list[float] = []

    @property
    def progress(self) -> int:
        return self.agent.steps

    def advance(self) -> dict[str, float]:
        self.scores.append(_round_for_storage(self.agent.run(self.task.bin_steps)))
        return {"score": self.scores[-1]}

    def build_tables(self) -> dict[str, Columns]:
        bin_count = len(self.scores)
        curves: Columns = {
            "step": np.arange(1, bin_count + 1) * self.task.bin_steps,
            "episodes": np.ones(bin_count, np.int64),  # a bin holds one measurement
            "score_sum": self.scores,
        }
        rows = [
            (row.name, row.step, self.task.unit, row.key, _round_for_storage(row.value))
            for row in self.agent.metric_rows
        ]
        return {"curves": curves, "metrics": make_metric_columns(rows)}


def _get_agent_class(cell: CellConfig) -> type[ClassicAgent]:
    return cell.method.get_agent_class(ClassicAgent)


def _round_for_storage(value: float) -> float:
    """Keep four significant digits, which compress well. Seeds differ by far more."""
    return float(f"{value:.4g}")
