"""The hyperparameter search that every method of a task family gets, also without a bonus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

from curiobench.errors import CuriobenchError
from curiobench.registry.records import Registry

FIRST_SEED = 1000  # far from the seeds that are reported


@dataclass(frozen=True)
class LogRange:
    """The values from `low` to `high` of a setting, which `tune` samples on a log scale.

    Args:
        low: The smallest value, above 0.
        high: The largest value.

    Raises:
        CuriobenchError: `low` is not above 0, or `high` is not above `low`.
    """

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 < self.low < self.high < inf:
            raise CuriobenchError(f"{self} needs 0 < low < high.")


# By setting, a range or a tuple of choices. A method skips the settings that it does not have.
SearchSpace = Mapping[str, LogRange | tuple[Any, ...]]


@dataclass(frozen=True, kw_only=True)
class Search:
    id: str  # the task family, or `agents` for MiniGrid's agents other than PPO
    tasks: tuple[str, ...]
    steps: int  # in the tasks' unit
    with_bonus: SearchSpace
    without_bonus: SearchSpace
    trials: int  # a space with no more points than this is enumerated, and any other sampled
    seeds: int  # of each trial
    finalists: int = 0  # the best trials, which are ranked again on new seeds
    final_seeds: int = 0
    # By setting, the next values below and above its range, or None. The best finalist is run
    # again with each one whose edge it lies at.
    outer_values: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)


_BONUS_SPACE: SearchSpace = {
    "agent.bonus_weight": LogRange(0.0002, 0.05),
    "agent.bonus_scaling": ("standardised", "deviation", "mean"),
    "agent.bonus_gamma": (0.9, 0.95, 0.99),
    "bonus.epochs": (1, 2, 4),
    "bonus.warmup_pairs": (6.0, 12.0, 24.0),
    "bonus.paper_losses": (False, True),
    "bonus.percentile": (0.9, 1.0),
    "bonus.novelty_threshold": (0.5, 0.9),
}
_AGENT_SPACE: SearchSpace = {
    "agent.entropy_weight": LogRange(0.001, 0.1),
    "agent.learning_rate": LogRange(0.0003, 0.004),
    "agent.gae_lambda": (0.9, 0.95, 0.99),
}
_OUTER_VALUES: Mapping[str, tuple[float | None, float | None]] = {
    "agent.bonus_weight": (0.00007, 0.15),
    "agent.bonus_gamma": (0.8, 0.999),
    "bonus.epochs": (None, 8),
    "bonus.warmup_pairs": (3.0, 48.0),
    "agent.entropy_weight": (0.0003, 0.3),
    "agent.learning_rate": (0.00015, 0.008),
    "agent.gae_lambda": (0.8, 1.0),
    "agent.epochs": (1, 16),
}
_THREE_WEIGHTS: SearchSpace = {"agent.bonus_weight": (0.02, 0.005, 0.08)}

SEARCHES = Registry(
    "search",
    [
        Search(
            id="maze",
            tasks=("maze-sparse", "maze-very-sparse"),
            steps=300_000,
            with_bonus=_BONUS_SPACE,
            without_bonus={**_AGENT_SPACE, "agent.epochs": (2, 4, 8)},
            trials=24,
            seeds=1,
            finalists=4,
            final_seeds=2,
            outer_values=_OUTER_VALUES,
        ),
        Search(
            id="minigrid",
            tasks=("keycorridor-sparse", "doorkey-sparse"),
            steps=300_000,
            with_bonus=_BONUS_SPACE,
            without_bonus=_AGENT_SPACE,
            trials=24,
            seeds=1,
            finalists=4,
            final_seeds=2,
            outer_values=_OUTER_VALUES,
        ),
        Search(
            id="agents",
            tasks=("keycorridor-dense", "keycorridor-sparse"),
            steps=300_000,
            with_bonus=_THREE_WEIGHTS,
            without_bonus={"agent.learning_rate": (0.001, 0.002, 0.004)},
            trials=3,
            seeds=2,
        ),
        Search(
            id="mountain-car",
            tasks=("mountain-car",),
            steps=300,
            with_bonus={"agent.bonus_weight": (0.1, 0.03, 0.3)},
            without_bonus={"agent.target_every": (250, 100, 50)},
            trials=3,
            seeds=2,
        ),
        Search(
            id="vizdoom",
            tasks=("vizdoom-sparse", "vizdoom-very-sparse"),
            steps=1_000_000,
            with_bonus={"agent.bonus_weight": (0.01, 0.003)},
            without_bonus={"agent.entropy_weight": (0.01, 0.03)},
            trials=2,
            seeds=1,
        ),
        Search(
            id="doommaze",
            tasks=("doommaze-sparse",),
            steps=500_000,
            with_bonus={"agent.bonus_weight": (0.03, 0.01, 0.1)},
            without_bonus={"agent.entropy_weight": (0.01, 0.003, 0.03)},
            trials=3,
            seeds=1,
        ),
    ],
)
