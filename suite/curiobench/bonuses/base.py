"""The interface between a bonus and the agents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from curiobench.learning.serialisation import Stateful
from curiobench.learning.spec import Spec, Transitions
from curiobench.registry.tuning import SearchSpace

Statistics = Mapping[str, float | Tensor]

# The metrics of the agents and of the recorder.
RESERVED_METRICS = frozenset(
    ("loss", "entropy", "bonus_mean", "score", "bonus_return", "first_success", "places", "visits",
     "first_visit", "wall", "spawn", "goal", "tv_action_fraction")
)  # fmt: skip


def rename_reserved_metrics(statistics: Statistics | None) -> dict[str, float | Tensor]:
    """Prefix each reserved name in a bonus's `statistics` with "bonus_" until it is unique."""
    renamed = dict(statistics or {})
    for name in sorted(RESERVED_METRICS.intersection(renamed)):
        new_name = name
        while new_name in RESERVED_METRICS or new_name in renamed:
            new_name = f"bonus_{new_name}"
        renamed[new_name] = renamed.pop(name)
    return renamed


@dataclass(frozen=True)
class NoSettings:
    pass


class Bonus(Stateful):
    """An exploration bonus. For each rollout the agent calls `reward`, then `update`.

    Return the raw bonus: the agent scales it and mixes it with the task's reward. Networks,
    optimisers, generators, tensors and plain data kept as attributes are checkpointed.

    Args:
        spec: The task's spaces, the device, the bonus's own generator and its settings.

    Attributes:
        Settings: A frozen dataclass with a default for every field. `--set` changes the fields.
        settings: The instance of `Settings` for this run.
        search_space: Further settings that `tune` and `compare --tune` search, by name. Each is
            a tuple of choices or a `curiobench.LogRange(low, high)`.
        episodic: Whether an environment's memory is cleared when its episode ends.
        replayable: Whether `reward` is also correct on shuffled transitions.
        privileged: Whether batches have `position_id`, which the agent cannot observe.
        needs_policy: Whether batches have the agent's `value`, `features` and their `next_` forms.
        warmup_steps: Random-policy steps for `warm_up`. They count against the budget.
        warmup_task: The task of those steps, if it is not the run's own.
    """

    Settings: ClassVar[type] = NoSettings
    settings: Any  # a subclass may narrow it with `settings: Settings`
    search_space: ClassVar[SearchSpace] = {}
    episodic: ClassVar[bool] = False
    replayable: ClassVar[bool] = False
    privileged: ClassVar[bool] = False
    needs_policy: ClassVar[bool] = False
    warmup_steps: int = 0
    warmup_task: str | None = None
    part_id: str | None = None  # set by `make_bonus`

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.device = spec.device
        self.generator = spec.generator
        self.settings = self.Settings() if spec.settings is None else spec.settings

    def reward(self, batch: Transitions) -> Tensor:
        """Return the bonus of each transition in `batch`, with shape (T, N)."""
        raise NotImplementedError(f"{type(self).__name__} needs a method reward(self, batch)")

    def update(self, batch: Transitions) -> Statistics:
        """Learn from the `batch` that `reward` last got, and return metrics to store.

        By default, this updates each part.
        """
        return _merge_metrics({name: part.update(batch) for name, part in self.get_parts().items()})

    def warm_up(self, batch: Transitions) -> Statistics:
        """Learn from a `batch` of random-policy steps, for which `reward` is not called.

        By default, this warms up each part that has `warmup_steps`, or if none has, calls `update`.
        """
        parts = {name: part for name, part in self.get_parts().items() if part.warmup_steps}
        if not parts:
            return self.update(batch)
        return _merge_metrics({name: part.warm_up(batch) for name, part in parts.items()})

    def get_parts(self) -> dict[str, "Bonus"]:
        """Return the submodules that `make_bonus` built, by their attribute names."""
        return {
            name: module
            for name, module in self.named_modules()
            if name and isinstance(module, Bonus) and module.part_id
        }


def _merge_metrics(metrics_by_part: Mapping[str, Statistics]) -> Statistics:
    return {
        f"{part}.{name}": value
        for part, metrics in metrics_by_part.items()
        for name, value in metrics.items()
    }
