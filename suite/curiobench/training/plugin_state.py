"""Checkpoint all the state of a plug-in's bonus, or name the part that cannot be."""

import inspect
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

import torch

from curiobench.bonuses.base import Bonus
from curiobench.config.user_code import UserCode
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.learning.object_graph import (
    GraphDecoder,
    GraphEncoder,
    KeyPath,
    compute_object_digest,
    get_attributes,
)
from curiobench.learning.serialisation import Stateful, restore_module


class UnsavedStateError(CuriobenchError):
    pass


class PluginState:
    """Saves and restores `bonus`. Create it after `bonus`, and use it with `code` active."""

    def __init__(self, bonus: Bonus, code: UserCode) -> None:
        self._bonus = bonus
        self._code = code
        self._initial_digests: dict[KeyPath, str] = {}
        encoder = self._make_encoder()
        encoder.encode(bonus)
        self._initial_digests = encoder.digests
        self._module_names = list(code.modules)
        self._global_digests = self._compute_global_digests()
        self._unrestored_digests: dict[str, str] = {}

    def check_unsaved_state(self) -> None:
        """Raise `UnsavedStateError` if a global variable or an unrestored attribute has changed."""
        if self._unrestored_digests:
            digests = self._compute_attribute_digests(self._unrestored_digests)
            if names := [key for key in digests if digests[key] != self._unrestored_digests[key]]:
                raise UnsavedStateError(
                    f"{type(self._bonus).__name__} changes {format_list(names)} during training, "
                    "which its checkpoint from release 0.5.1 lacks. Delete the checkpoint to train "
                    "the run from step 0."
                )
        digests = self._compute_global_digests()
        if names := [name for name in digests if digests[name] != self._global_digests.get(name)]:
            raise UnsavedStateError(
                f"{type(self._bonus).__name__} changes {format_list(names)} during training. A "
                "checkpoint has no variable of a module or a class, and the next seed would start "
                "with its value. Keep state on self, and memoise with functools.cache."
            )

    def save(self) -> dict[str, Any]:
        """Return the entries "bonus" and "bonus objects" of a snapshot."""
        self.check_unsaved_state()
        state_dict = self._bonus.state_dict()
        for name, module in self._bonus.named_modules(remove_duplicate=False):
            is_user_class = type(module).__module__ in self._code.modules
            if is_user_class and _has_default_extra_state(module):
                state_dict[f"{name}._extra_state".lstrip(".")] = {}  # "bonus objects" has it
        try:
            return {"bonus": state_dict, "bonus objects": self._make_encoder().encode(self._bonus)}
        except RecursionError:
            raise UnsavedStateError(
                f"{type(self._bonus).__name__} has objects that are nested too deeply for a "
                "checkpoint. Keep a linked structure in a list, with indices as links."
            ) from None

    def restore(self, snapshot: dict[str, Any], *, strict: bool = True) -> None:
        """Restore what `save` returned. If `strict`, raise `UnsavedStateError` for lost state."""
        restore_module(self._bonus, snapshot["bonus"])
        if "bonus objects" in snapshot:
            decoder = GraphDecoder(self._code.modules, self._bonus.device)
            decoder.decode(snapshot["bonus objects"], self._bonus)
            paths = decoder.lost_paths
            if _has_default_extra_state(self._bonus):
                paths += decoder.iterator_paths
            if strict and paths:
                raise UnsavedStateError(
                    f"After a save and load, {type(self._bonus).__name__} has lost the state of "
                    f"{format_list(dict.fromkeys(paths))}. Create every network and optimiser in "
                    "__init__, and keep other state in tensors, arrays, numbers, containers and "
                    "plain objects, or override get_extra_state and set_extra_state. Set a cache "
                    "to None before update returns."
                )
        elif strict and _has_default_extra_state(self._bonus):  # written by release 0.5.1
            attributes = get_attributes(self._bonus, self._code.modules)
            saved_names = {*snapshot["bonus"]["_extra_state"], *vars(torch.nn.Module())}
            self._unrestored_digests = self._compute_attribute_digests(
                attributes.keys() - saved_names
            )

    def _compute_attribute_digests(self, names: Collection[str]) -> dict[str, str]:
        """Hash these attributes of the bonus, without the other attributes that they refer to."""
        bonus, attributes = self._bonus, vars(self._bonus)
        other_values = [value for name, value in attributes.items() if name not in names]
        digests = {}
        for name in sorted(names):
            encoder = self._make_encoder()
            encoder.exclude([*bonus.modules(), *bonus.parameters(), *bonus.buffers()])
            encoder.exclude(other_values)
            digests[name] = compute_object_digest(encoder.encode(attributes.get(name)))
        return digests

    def _make_encoder(self) -> GraphEncoder:
        bonus = self._bonus
        return GraphEncoder(
            self._code.modules, bonus.device, self._initial_digests, list(bonus.modules())
        )

    def _compute_global_digests(self) -> dict[str, str]:
        digests = {}
        for name, value in self._iterate_globals():
            node = GraphEncoder(self._code.modules, torch.device("cpu"), {}).encode(value)
            digests[name] = compute_object_digest(node)
        return digests

    def _iterate_globals(self) -> Iterator[tuple[str, object]]:
        """Yield the variables of the user's modules and classes, by their qualified names."""
        namespaces: list[tuple[str, Any]] = [
            ("", self._code.modules[n]) for n in self._module_names
        ]
        for prefix, namespace in namespaces:
            for name, value in list(vars(namespace).items()):
                if name.startswith(("__", "_abc_")) or isinstance(value, ModuleType):
                    continue
                if not inspect.isclass(value):
                    yield prefix + name, value
                elif value.__module__ in self._module_names and value.__qualname__ == prefix + name:
                    namespaces.append((f"{prefix}{name}.", value))


def _has_default_extra_state(module: torch.nn.Module) -> bool:
    cls = type(module)
    return (cls.get_extra_state, cls.set_extra_state) == (
        Stateful.get_extra_state,
        Stateful.set_extra_state,
    )
