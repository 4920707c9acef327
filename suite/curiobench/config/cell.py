"""Resolve a task and a method into classes, settings and a protocol."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pandas as pd

from curiobench import registry
from curiobench.arithmetic import round_up
from curiobench.config.gym_code import GymCode, load_gym_code, report_user_errors
from curiobench.config.inheritance import filter_inherited_settings
from curiobench.config.method import ResolvedMethod, resolve_method
from curiobench.config.overrides import select_settings
from curiobench.errors import CuriobenchError
from curiobench.registry.hyperparameters import get_frozen_settings, get_settings_without_bonus
from curiobench.store.protocol import RunProtocol, get_task_protocol
from curiobench.store.read import CELL

if TYPE_CHECKING:
    from curiobench.training.base import Trainer


@dataclass(frozen=True)
class CellConfig:
    """A method on a task. With a seed and a budget, it determines a run."""

    task: registry.Task
    method: ResolvedMethod
    settings: Mapping[str, Any]  # the `Settings` instances of "agent", "bonus" and its parts
    protocol: RunProtocol
    gym_code: GymCode | None = None
    is_released: bool = False  # its tuned settings are those of release 0.5.1

    def activate_task_code(self) -> AbstractContextManager[None]:
        """Return the context in which to make the task's environments."""
        return self.gym_code.activate() if self.gym_code else nullcontext()

    def activate_user_code(self) -> AbstractContextManager[None]:
        """Return the context in which to construct, train and checkpoint the run."""
        user_code = self.method.plugin or self.gym_code
        return user_code.code.activate() if user_code else nullcontext()

    @property
    def trainer(self) -> "type[Trainer]":
        return resolve_name(self.method.agent.trainer)


def resolve_cell(
    task: registry.Task, method: ResolvedMethod, *, released: bool = False
) -> CellConfig:
    """Apply the task family's tuned settings and the user's overrides, and validate the result.

    With `released`, the tuned settings are the family's entry in `RELEASED_SETTINGS`.
    """
    agent, plugin = method.agent, method.plugin
    bonus = method.bonus or method.inherited_bonus
    if not registry.supports_task(agent, task):
        supported_agents = [
            other.id for other in registry.AGENTS.values() if registry.supports_task(other, task)
        ]
        raise CuriobenchError(
            f"{agent.id} does not run on {task.id}, which takes {', '.join(supported_agents)}."
        )
    task, gym_code = _load_task(task)
    assignments = get_tuned_settings(task, agent, bonus, released=released)
    if plugin:
        assignments = filter_inherited_settings(assignments, plugin.bonus_class.Settings)
    elif bonus is None and not released:
        assignments |= get_settings_without_bonus(task.family, agent.id)
    for part in method.parts:
        tuned = select_settings(get_tuned_settings(task, agent, part), "bonus")
        assignments |= {f"{part.id}.{key}": value for key, value in tuned.items()}
    assignments |= dict(method.changes)

    values = get_task_protocol(task) | {"agent.revision": agent.revision}
    # Not "task." keys: another trainer's runs on the same environment remain comparable.
    values |= {f"agent.{key}": value for key, value in task.adapter.items()}
    if bonus:
        values["bonus.revision"] = bonus.revision
    values |= {f"{part.id}.revision": part.revision for part in method.parts}
    if plugin:
        values["bonus.source_hash"] = plugin.digest
    settings, defaults = {}, set()
    if gym_code:
        values["task.source_hash"] = gym_code.code.digest[:16]
        defaults.add("task.source_hash")  # matches runs that lack it: release 0.5.1's, RecordRun's
    for owner, settings_class in method.settings_classes.items():
        settings[owner] = settings_class(**select_settings(assignments, owner))
        class_defaults = asdict(settings_class())
        for name, value in asdict(settings[owner]).items():
            values[f"{owner}.{name}"] = value
            if value == class_defaults[name]:
                defaults.add(f"{owner}.{name}")
    protocol = RunProtocol(values, frozenset(defaults))
    cell = CellConfig(task, method, settings, protocol, gym_code, released)
    cell.trainer.check(cell)
    return cell


def get_tuned_settings(
    task: registry.Task,
    agent: registry.AgentEntry,
    bonus: registry.BonusEntry | None,
    *,
    released: bool = False,
) -> dict[str, Any]:
    """Return the settings that replace the class defaults, under keys such as "agent.gamma"."""
    settings = get_frozen_settings(
        task.family, agent.id, bonus.id if bonus else None, released=released
    )
    if bonus:
        if bonus.task_settings and task.id not in bonus.task_settings:
            raise CuriobenchError(f"{bonus.id} runs only on {', '.join(bonus.task_settings)}.")
        variant = {**bonus.settings, **bonus.task_settings.get(task.id, {})}
        settings |= {f"bonus.{key}": value for key, value in variant.items()}
    return settings


def _load_task(task: registry.Task) -> tuple[registry.Task, GymCode | None]:
    """Return `task` with the fields that depend on its environment, and its user code."""
    if not task.requires:
        return task, None
    describe_task = resolve_name(task.requires)
    gym_code = load_gym_code(task.options["env_id"]) if task.family == "gym" else None
    if gym_code is None:
        return replace(task, **(describe_task(**task.options) or {})), None
    with gym_code.activate(), report_user_errors(task.id, gym_code.code):
        task = replace(task, **describe_task(**task.options))
    gym_code.code.freeze()  # after an episode, which loads the entry point
    return task, gym_code


def apply_stored_settings(cell: CellConfig, stored: RunProtocol) -> CellConfig:
    """Return `cell` with the settings of `stored`, which the registry may have changed since.

    A setting that `stored` lacks was added later, so it has its class default.
    """
    current_settings = json.loads(cell.protocol.json)["settings"]
    settings = dict(cell.settings)
    for key in cell.method.types:
        owner, _, name = key.partition(".")
        if key not in stored.settings:
            value = getattr(type(settings[owner])(), name)
        elif (value := stored.settings[key]) == current_settings[key]:
            continue  # JSON may have converted the value to a string
        change = {name: tuple(value) if isinstance(value, list) else value}
        settings[owner] = replace(settings[owner], **change)
    adapter = {key: stored.settings.get(f"agent.{key}", False) for key in cell.task.adapter}
    task = replace(cell.task, adapter=adapter)
    return replace(cell, task=task, settings=settings, protocol=stored)


def round_up_to_rollout(steps: int, cell: CellConfig) -> int:
    stride = cell.trainer.get_stride(cell)
    return round_up(steps, stride)


def find_protocol_mismatches(runs: pd.DataFrame) -> Iterator[str]:
    """Describe each stored protocol in `runs` that differs from the registry's current one."""
    for task, method, text in runs[[*CELL, "protocol"]].drop_duplicates().itertuples(index=False):
        current = resolve_cell(registry.find_task(task), resolve_method(method)).protocol
        if difference := RunProtocol.from_json(text).describe_difference(current):
            yield f"{method} on {task}: {difference}"
