"""Save and restore objects' attributes as data that loads without unpickling any code."""

from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.learning.block_sparse import pack_tensor, unpack_tensor

_SCALARS = (type(None), bool, int, float, str, bytes)
_SEQUENCES = {cls.__name__: cls for cls in (list, tuple, set, frozenset, deque)}
_MODULE_INTERNALS = frozenset(vars(nn.Module()))


class NotSerialisableError(TypeError):
    """The value is code or configuration, which the constructor builds again."""


def serialise(value: Any) -> Any:
    """Return a scalar unchanged and any other value as (tag, content). Arrays may be views."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, torch.Tensor):
        return "tensor", pack_tensor(value.detach())
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        tag = "array" if isinstance(value, np.ndarray) else "number"
        return tag, pack_tensor(torch.from_numpy(np.require(value, requirements=["C", "W", "E"])))
    if isinstance(value, torch.Generator):
        return "torch generator", value.get_state()
    if isinstance(value, np.random.Generator):
        return "numpy generator", serialise(value.bit_generator.state)
    if isinstance(value, torch.optim.Optimizer | nn.Module | torch.optim.lr_scheduler.LRScheduler):
        return "state dict", value.state_dict()
    if isinstance(value, dict):
        return "dict", [(serialise(key), serialise(item)) for key, item in value.items()]
    if type(value) in _SEQUENCES.values():
        return type(value).__name__, [serialise(item) for item in value]
    raise NotSerialisableError(type(value).__name__)


def deserialise(serialised: Any, current: Any = None, device: torch.device | str = "cpu") -> Any:
    """Invert `serialise`. `current` is the corresponding value in a newly constructed object.

    If `current` is a tensor of the same shape and dtype, a dict, a generator or a module, it is
    restored in place. Other tensors are created on `device`.
    """
    if type(serialised) in _SCALARS:
        return serialised
    tag, content = serialised
    match tag:
        case "tensor":
            content = unpack_tensor(content)
            # In place where possible, because an optimiser or a view may refer to it.
            if isinstance(current, torch.Tensor) and _has_same_layout(current, content):
                current.detach().copy_(content)
                return current
            return content.to(getattr(current, "device", device), copy=True)
        case "array":
            return unpack_tensor(content).numpy().copy()
        case "number":
            return content.numpy().reshape(())[()]
        case "torch generator":
            return (current or torch.Generator()).set_state(content)
        case "numpy generator":
            generator = current or np.random.default_rng()
            generator.bit_generator.state = deserialise(content)
            return generator
        case "state dict":
            current.load_state_dict(content)
            return current
        case "dict":
            mapping = current if isinstance(current, dict) else {}
            keys = [deserialise(key) for key, _ in content]
            pairs = zip(keys, content, strict=True)
            items = {key: deserialise(item, mapping.get(key), device) for key, (_, item) in pairs}
            mapping.clear()  # refilled in place, so that a Counter or defaultdict stays one
            mapping.update(items)
            return mapping
    current_items = list(current) if isinstance(current, list | tuple) else []
    current_items += [None] * (len(content) - len(current_items))
    values = [
        deserialise(item, old, device) for item, old in zip(content, current_items, strict=False)
    ]
    if tag == "deque":
        return deque(values, getattr(current, "maxlen", None))
    return _SEQUENCES[tag](values)


def _has_same_layout(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.shape == other.shape and one.dtype == other.dtype and one.is_contiguous()


def serialise_attributes(owner: object) -> dict[str, Any]:
    """Serialise every attribute of `owner` that is data."""
    serialised = {}
    for name, value in vars(owner).items():
        if name not in _MODULE_INTERNALS:
            with suppress(NotSerialisableError):
                serialised[name] = serialise(value)
    return serialised


def restore_attributes(
    owner: object, serialised: dict[str, Any], device: torch.device | str = "cpu"
) -> None:
    """Set the attributes that `serialise_attributes` returned on a newly constructed `owner`.

    A class of this package creates all its state in `__init__`, so the keys must match. A plug-in
    may create or delete attributes later, and its source hash in the protocol rules out a rename.

    Raises:
        CuriobenchError: `owner`'s class is in this package, and a key is missing or unknown.
    """
    if type(owner).__module__.startswith("curiobench."):
        current = serialise_attributes(owner)
        missing_keys = _get_required_keys(current) - serialised.keys()
        unknown_keys = _get_required_keys(serialised) - current.keys()
        _check_keys(owner, missing_keys, unknown_keys)
        serialised = {name: value for name, value in serialised.items() if name in current}
    for name, value in serialised.items():
        setattr(owner, name, deserialise(value, getattr(owner, name, None), device))


def restore_module(module: nn.Module, state: dict[str, Any]) -> None:
    """Load the `state_dict` `state` into `module`.

    Raises:
        CuriobenchError: A key is missing or unknown, or a tensor has another shape.
    """
    try:
        missing_keys, unknown_keys = module.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise CuriobenchError(
            f"{error}\nKeep a tensor whose shape changes as a plain attribute, not as a buffer."
        ) from error
    _check_keys(module, missing_keys, unknown_keys)


def _get_required_keys(serialised: dict[str, Any]) -> set[str]:
    """Omit private attributes that are None: on another device they may hold code, not data."""
    return {name for name, value in serialised.items() if value is not None or name[0] != "_"}


def _check_keys(
    owner: object, missing_keys: Collection[str], unknown_keys: Collection[str]
) -> None:
    problems = [
        f"{tag} keys: {format_list(map(repr, sorted(keys)))}"
        for tag, keys in (("missing", missing_keys), ("unknown", unknown_keys))
        if keys
    ]
    if problems:
        fix = "Use the curiobench version that wrote it, or delete it to train the run from step 0."
        if not type(owner).__module__.startswith("curiobench."):
            fix = "Create every network, parameter and buffer in __init__."
        raise CuriobenchError(
            f"The checkpoint does not match {type(owner).__name__} ({', and '.join(problems)}). "
            f"{fix}"
        )


class Stateful(nn.Module):
    """A module whose `state_dict` also holds its optimisers, generators and plain data."""

    def get_extra_state(self) -> dict[str, Any]:
        return serialise_attributes(self)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        restore_attributes(self, state, getattr(self, "device", "cpu"))
