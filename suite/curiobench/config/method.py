"""Resolve a method's name into its classes and overridden settings."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from curiobench import registry
from curiobench.bonuses.base import Bonus
from curiobench.config import overrides
from curiobench.config.class_source import get_class_reference
from curiobench.config.inheritance import find_inherited_bonus
from curiobench.config.plugins import (
    HASH_LENGTH,
    Plugin,
    is_plugin_reference,
    list_installed_bonuses,
    load_plugin,
)
from curiobench.config.source_analysis import iterate_strings
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.registry.labels import MethodLabel

if TYPE_CHECKING:
    from curiobench.agents.base import Agent
    from curiobench.classics.base import ClassicAgent

type MethodReference = str | type[Bonus]  # a class is used with PPO


@dataclass(frozen=True)
class ResolvedMethod:
    """An agent, its bonus and the user's setting overrides, independent of any task."""

    agent: registry.AgentEntry
    bonus: registry.BonusEntry | None = None
    plugin: Plugin | None = None
    changes: tuple[tuple[str, Any], ...] = ()  # sorted pairs such as ("agent.gamma", 0.9)

    @cached_property
    def agent_class(self) -> "type[Agent] | type[ClassicAgent]":
        return resolve_name(self.agent.code)

    def get_agent_class[T](self, base: Callable[..., T]) -> type[T]:
        """Return `agent_class` as a subclass of `base`, the class that its trainer supports."""
        agent_class: type = self.agent_class
        assert base in agent_class.__mro__  # annotated as a callable, because it may be abstract
        return agent_class

    @cached_property
    def bonus_class(self) -> type[Bonus] | None:
        if self.plugin:
            return self.plugin.bonus_class
        return resolve_name(self.bonus.code) if self.bonus else None

    @cached_property
    def inherited_bonus(self) -> registry.BonusEntry | None:
        """The built-in bonus that the plug-in subclasses, and whose tuned settings it has."""
        if self.plugin is None or self.plugin.is_released:
            return None
        with self.plugin.code.activate():
            return find_inherited_bonus(self.plugin.bonus_class)

    @cached_property
    def parts(self) -> list[registry.BonusEntry]:
        """The built-in bonuses whose ids the plug-in's source may pass to `make_bonus`."""
        sources = self.plugin.code.sources.values() if self.plugin else ()
        names = {
            text for source in sources for text in iterate_strings(source.content, {"make_bonus"})
        }
        return [entry for entry in registry.BONUSES.values() if entry.id in names]

    @cached_property
    def settings_classes(self) -> dict[str, type]:
        """The `Settings` dataclasses by owner: "agent", "bonus" or the id of a part."""
        classes = {"agent": self.agent_class.Settings}
        if self.bonus_class:
            classes["bonus"] = self.bonus_class.Settings
        return classes | {entry.id: resolve_name(entry.code).Settings for entry in self.parts}

    @cached_property
    def types(self) -> dict[str, Any]:
        """The annotation of each setting, under keys such as "agent.gamma"."""
        if self.plugin is None:
            return overrides.get_setting_types(self.settings_classes)
        classes = {owner: cls for owner, cls in self.settings_classes.items() if owner != "bonus"}
        return overrides.get_setting_types(classes) | self.plugin.setting_types

    @property
    def label(self) -> str:
        """The name in results. A plug-in's includes its source hash, so versions never combine."""
        if self.plugin:
            return self._format_label(self.plugin.name, self.plugin.digest[:HASH_LENGTH])
        return self._format_label(self.bonus.id if self.bonus else None)

    @property
    def reference(self) -> str:
        """The text from which `resolve_method` rebuilds this method in any process."""
        if self.plugin is None:
            return self.label
        source_hash = self.plugin.digest[:HASH_LENGTH] if self.plugin.is_released else None
        return self._format_label(self.plugin.reference, source_hash)

    def _format_label(self, bonus: str | None, source_hash: str | None = None) -> str:
        assignments = []
        for key, value in self.changes:
            name = key.partition(".")[2]
            is_unique = overrides.find_matching_keys(name, self.types) == [key]
            assignments.append(f"{name if is_unique else key}={overrides.format_value(value)}")
        return str(MethodLabel(self.agent.id, bonus, source_hash, tuple(assignments)))

    def override_settings(self, assignments: Mapping[str, str]) -> "ResolvedMethod":
        """Return a copy with `assignments` applied. Keys may omit "agent." or "bonus."."""
        changes = dict(self.changes)
        for name, text in assignments.items():
            keys = overrides.find_matching_keys(name, self.types)
            if not keys:
                raise make_unknown_name_error(f"setting of {self.label}:", name, self.types)
            if len(keys) > 1:
                raise CuriobenchError(
                    f"'{name}' is ambiguous for {self.label}: write {' or '.join(keys)}."
                )
            changes[keys[0]] = overrides.parse_value(keys[0], text, self.types[keys[0]])
        return replace(self, changes=tuple(sorted(changes.items())))


def resolve_method(text: MethodReference) -> ResolvedMethod:
    """Resolve AGENT, AGENT+BONUS or AGENT+FILE.py:CLASS, each with an optional [KEY=VALUE,...]."""
    if not isinstance(text, str):
        return resolve_bonus_method(text)
    label = MethodLabel.parse(text)
    agent, bonus = label.agent, label.bonus or ""
    if label.name in registry.METHODS:
        method = ResolvedMethod(registry.AGENTS[agent], registry.BONUSES[bonus] if bonus else None)
    elif agent in registry.AGENTS and bonus and not registry.AGENTS[agent].takes_bonus:
        raise CuriobenchError(f"{agent} takes no bonus: it does not learn from one.")
    elif is_plugin_reference(bonus):
        method = ResolvedMethod(registry.AGENTS[agent], plugin=_load_labelled_plugin(label))
    elif is_plugin_reference(agent):
        raise CuriobenchError(f"Name the agent too, as in ppo+{label.name}.")
    else:
        installed_methods = [f"ppo+{name}" for name in list_installed_bonuses()]
        raise make_unknown_name_error("method", label.name, [*registry.METHODS, *installed_methods])
    return method.override_settings(dict(map(overrides.split_assignment, label.settings)))


def _load_labelled_plugin(label: MethodLabel) -> Plugin:
    """Load the plug-in, which must have the source hash of `label` if that has one."""
    reference = label.bonus or ""
    module_name, _, name = reference.partition(":")
    if module_name == "__main__":  # the calling script or notebook
        if not isinstance(bonus_class := getattr(sys.modules[module_name], name, None), type):
            raise CuriobenchError(f"The calling program defines no class {name}.")
        reference = get_class_reference(bonus_class)
    plugin = load_plugin(reference)
    if selected_plugin := plugin.select_hash(label.source_hash or ""):
        return selected_plugin
    raise CuriobenchError(
        f"The source of {label.bonus} has changed: its hash is {plugin.digest[:HASH_LENGTH]}, not "
        f"{label.source_hash}."
    )


def resolve_bonus_method(text: MethodReference, agent: str = "ppo") -> ResolvedMethod:
    """Resolve a bonus together with `agent`, unless `text` names an agent itself."""
    if not isinstance(text, str):
        if not (isinstance(text, type) and issubclass(text, Bonus)):
            raise CuriobenchError(f"Expected a name or a subclass of curiobench.Bonus, got {text}.")
        text = get_class_reference(text)
    if MethodLabel.parse(text).agent in registry.AGENTS:
        return resolve_method(text)
    bonus = MethodLabel.parse(f"{agent}+{text}").bonus or ""
    if bonus not in registry.BONUSES and not is_plugin_reference(bonus):
        error = make_unknown_name_error("bonus", text, registry.BONUSES)
        raise CuriobenchError(f"{error} Name your own as FILE.py:CLASS.")
    return resolve_method(f"{agent}+{text}")


def get_variant_settings(method: ResolvedMethod) -> dict[str, Any]:
    """Return the settings of the method's bonus that apply on every task."""
    changes = overrides.select_settings(dict(method.changes), "bonus")
    return {**(method.bonus.settings if method.bonus else {}), **changes}
