"""The types of the registry's records. Code is named as "module:attribute" and loaded on use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from curiobench.errors import make_unknown_name_error

Density = Literal["dense", "sparse", "very-sparse"]


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    title: str
    family: str  # tasks of one family share tuned settings
    simulator: str
    options: Mapping[str, Any] = field(default_factory=dict)  # the simulator's arguments
    # A function of the same arguments, called while planning. It rejects a task that cannot run,
    # and may return values for the fields that are known only once the simulator is made.
    requires: str = ""
    # Further simulator arguments. They change how the agent reads the task, and not the task.
    adapter: Mapping[str, Any] = field(default_factory=dict)
    interface: str = ""  # how observations and actions are converted, for the plan
    steps: int  # default budget, in `unit`
    unit: str = "steps"
    bin_steps: int = 2048  # width of a curve's bin, in `unit`
    score: Literal["return", "coverage"] = "return"
    score_label: str = "Episode return"
    bounds: tuple[float, float] | None = (0.0, 1.0)  # scores that normalise to 0 and 1
    density: Density | None = None
    random_success: float | None = None  # fraction of a uniform policy's episodes with any reward
    success: Literal["reward", "termination"] = "reward"  # what makes an episode a success
    pixels: bool = False  # observations are images, so `--device auto` uses a GPU
    gymnasium: bool = True  # whether it is offered as a Gymnasium environment
    speed: float = 50_000  # rough `unit`s a second on one core, for estimates
    memory_gb: float = 1.0  # reserved for each worker
    revision: int = 1  # raise when behaviour changes


@dataclass(frozen=True, kw_only=True)
class AgentEntry:
    id: str
    title: str
    code: str
    trainer: str = "curiobench.training.deep:DeepTrainer"
    families: tuple[str, ...] | None = None  # None: every family that no agent lists
    takes_bonus: bool = True
    revision: int = 1


@dataclass(frozen=True, kw_only=True)
class BonusEntry:
    id: str
    title: str
    code: str
    source: str = ""  # the paper
    settings: Mapping[str, Any] = field(default_factory=dict)  # that define this variant
    # Settings that depend on the task. If there are any, it runs on those tasks alone.
    task_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    revision: int = 1


@dataclass(frozen=True, kw_only=True)
class Method:
    id: str
    title: str
    agent: str
    bonus: str | None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    id: str
    title: str
    tasks: tuple[str, ...]
    methods: tuple[str, ...]
    seeds: int  # runs seeds 0 to seeds - 1
    steps: int | None = None  # None: each task's default budget
    figures: tuple[str, ...] = ("curves",)
    paper_steps: int | None = None  # the source paper's budget, for captions

    def budget(self, task: Task) -> int:
        return self.steps or task.steps


class _Record(Protocol):
    @property
    def id(self) -> str: ...


class Registry[R: _Record](dict[str, R]):
    """Records by id. Looking up an unknown id suggests the nearest ones."""

    def __init__(self, kind: str, records: Iterable[R]) -> None:
        super().__init__((record.id, record) for record in records)
        self.kind = kind

    def __missing__(self, name: str) -> R:
        raise make_unknown_name_error(self.kind, name, self)
