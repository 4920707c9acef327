"""Frozen records of everything that curiobench can run. Importing this loads no heavy library."""

from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any

from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.registry import classics, experiments, methods, tasks
from curiobench.registry.records import AgentEntry, BonusEntry, Experiment, Method, Registry, Task

__all__ = ["AgentEntry", "BonusEntry", "Experiment", "Method", "Task"]

TASKS = Registry("task", tasks.TASKS + classics.TASKS)
AGENTS = Registry("agent", methods.AGENTS + classics.AGENTS)
BONUSES = Registry("bonus", methods.BONUSES)
EXPERIMENTS = Registry("experiment", experiments.EXPERIMENTS + classics.EXPERIMENTS)


def _methods(agent: AgentEntry) -> list[Method]:
    plain = Method(id=agent.id, title=agent.title, agent=agent.id, bonus=None)
    return [plain] + [
        Method(
            id=f"{agent.id}+{b.id}", title=f"{agent.title} + {b.title}", agent=agent.id, bonus=b.id
        )
        for b in BONUSES.values()
        if agent.takes_bonus
    ]


METHODS = Registry("method", [method for agent in AGENTS.values() for method in _methods(agent)])

LISTS: dict[str, Registry[Any]] = {"tasks": TASKS, "methods": METHODS, "experiments": EXPERIMENTS}


def list_records(kind: str) -> list[dict[str, Any]]:
    """The registry's "tasks", "methods" or "experiments", each as a dictionary with an "id"."""
    if kind not in LISTS:
        raise make_unknown_name_error("list", kind, LISTS)
    return [asdict(record) for record in LISTS[kind].values()]


def supports_task(agent: AgentEntry, task: Task) -> bool:
    if agent.families is not None:
        return task.family in agent.families
    return not any(task.family in (other.families or ()) for other in AGENTS.values())


def find_task(name: str) -> Task:
    """A registered task, a MiniGrid level as minigrid:LEVEL, or a Gymnasium id as gym:ID."""
    if name.startswith("minigrid:"):
        return tasks.make_minigrid_task(name)
    return tasks.make_gymnasium_task(name) if name.startswith("gym:") else TASKS[name]


@cache
def get_task_record(task: str) -> Task:
    """The registry's record, or a stand-in without bounds for a user's own task."""
    with suppress(CuriobenchError):
        return find_task(task)
    return Task(
        id=task,
        title=task,
        family="",
        simulator="",
        steps=0,
        bin_steps=1,
        score_label="Score",
        bounds=None,
    )


CUSTOM_EXPERIMENT = "custom"  # the experiment name of runs chosen by --task and --method
