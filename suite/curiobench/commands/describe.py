"""`describe`: a method's definition, source and resolved settings."""

import inspect
import sys
from dataclasses import asdict, dataclass
from textwrap import indent
from typing import Any

from curiobench import registry
from curiobench.config.cell import resolve_cell
from curiobench.config.method import MethodReference, ResolvedMethod, resolve_bonus_method
from curiobench.config.overrides import format_value
from curiobench.formatting import format_table

_DEFAULT_TASK = "keycorridor-sparse"


@dataclass(frozen=True)
class Description:
    """A method on a task.

    Attributes:
        method: Its label.
        task: The task whose family's tuned settings apply.
        definitions: By each class's import path, its equation, source and departures from it.
        settings: The resolved settings, under the keys that `--set` takes.
        defaults: The class defaults of those settings that differ from them.
    """

    method: str
    task: str
    definitions: dict[str, str]
    settings: dict[str, Any]
    defaults: dict[str, Any]

    def __str__(self) -> str:
        sections = [f"{path}\n{indent(text, '  ')}" for path, text in self.definitions.items()]
        rows = [("Setting", "Value", "Class default, if different")]
        for key, value in self.settings.items():
            default = format_value(self.defaults[key]) if key in self.defaults else ""
            rows.append((key, format_value(value), default))
        return "\n\n".join([f"{self.method} on {self.task}", *sections, format_table(rows, 3)])


def describe(method: MethodReference, *, task: str | None = None) -> Description:
    """Return a method's equation, source, departures from that source, and settings.

    Args:
        method: A method, or a bonus, which is described with PPO.
        task: Settings are tuned by task family. Default: keycorridor-sparse, or else the first
            task that the agent supports.

    Returns:
        The description. `print` formats it.

    Raises:
        CuriobenchError: `method` or `task` is unknown, or the method does not run on the task.
    """
    resolved = resolve_bonus_method(method)
    candidates = (registry.TASKS[_DEFAULT_TASK], *registry.TASKS.values())
    task = task or next(t.id for t in candidates if registry.supports_task(resolved.agent, t))
    cell = resolve_cell(registry.find_task(task), resolved)
    settings, defaults = {}, {}
    for owner, instance in cell.settings.items():
        class_defaults = asdict(type(instance)())
        for name, value in asdict(instance).items():
            settings[f"{owner}.{name}"] = value
            if value != class_defaults[name]:
                defaults[f"{owner}.{name}"] = class_defaults[name]
    return Description(resolved.label, task, _collect_definitions(resolved), settings, defaults)


def _collect_definitions(method: ResolvedMethod) -> dict[str, str]:
    definitions = {}
    if plugin := method.plugin:
        docstring = inspect.cleandoc(plugin.bonus_class.__doc__ or "It has no docstring.")
        definitions[plugin.reference] = docstring
    for entry in filter(None, (method.bonus, method.inherited_bonus, *method.parts, method.agent)):
        module_name, _, class_name = entry.code.partition(":")
        module = sys.modules[module_name]
        texts = (module.__doc__, getattr(module, class_name).__doc__)
        definitions[entry.code] = "\n\n".join(text.strip() for text in texts if text)
    return definitions
