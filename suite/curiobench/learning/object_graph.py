"""Encode the state of a user's objects as data that `torch.load(weights_only=True)` accepts.

`serialisation` covers curiobench's own classes. A user's may hold anything: helper objects, cycles,
two references to one array, closures. What cannot be encoded is represented by a digest, from
which decoding can detect whether state was lost.

A node is a scalar or (tag, *content). Decoding updates the newly constructed objects in place
where it can, because the optimisers, views and closures that refer to them are not rebuilt.
"""

import hashlib
import io
import pickle
import random
import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from itertools import count
from operator import attrgetter
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from curiobench.learning.block_sparse import pack_tensor, unpack_tensor
from curiobench.learning.serialisation import Stateful, deserialise, serialise
from curiobench.learning.spec import Transitions

type Node = Any
type KeyPath = tuple[KeyPath, Any] | None  # the parent's path and a key; formatted only on errors

ITERATOR_DIGEST = "iterator"  # of one that cannot be pickled, so that its position is unknown
_SCALARS = frozenset((type(None), bool, int, float, str, bytes))
_CONTAINERS: tuple[Any, ...] = (OrderedDict, dict, deque, list, set)
_OPTIMISERS = (torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)
_MODULE_STATE = ("_parameters", "_buffers", "_modules", "training")
_MODULE_HOOKS = frozenset(vars(nn.Module())).difference(_MODULE_STATE)
_SAFE_FACTORIES = (int, float, bool, str, list, set, dict, deque)  # of a defaultdict


def format_path(path: KeyPath) -> str:
    if path is None:
        return ""
    parent, key = format_path(path[0]), path[1]
    if key in _MODULE_STATE[:3]:
        return parent
    if isinstance(key, str) and key.isidentifier():
        return f"{parent}.{key}" if parent else key
    return f"{parent}[{key!r}]"


class GraphEncoder:
    """Encodes one object graph.

    Args:
        user_modules: The names of the modules that define the user's classes and functions.
        device: Tensors on it are decoded on the decoder's device, and all others on the CPU.
        initial_digests: The `digests` of an encoding made right after construction. An opaque
            object that still has its digest is not state, and decoding leaves it as it is.
        saved_modules: Modules whose `state_dict` is saved elsewhere.
    """

    def __init__(
        self,
        user_modules: Collection[str],
        device: torch.device,
        initial_digests: Mapping[KeyPath, str],
        saved_modules: Collection[nn.Module] = (),
    ) -> None:
        self.digests: dict[KeyPath, str] = {}
        self._user_modules = user_modules
        self._device = device
        self._initial_digests = initial_digests
        self._saved_ids = set(map(id, saved_modules))
        self._counter = count()
        self._indices: dict[int, tuple[int, object]] = {}  # by id; holds the object to keep the id

    def exclude(self, values: Iterable[object]) -> None:
        """Encode each of `values` as a reference, without its content."""
        for value in values:
            self._indices[id(value)] = (-1, value)

    def encode(self, value: Any, path: KeyPath = None) -> Node:
        if type(value) in _SCALARS:
            return ("empty bytes",) if value == b"" else value  # which weights_only rejects
        if (node := self._encode_immutable(value, path)) is not None:
            return node
        if id(value) in self._indices:
            return "reference", self._indices[id(value)][0]
        index = next(self._counter)
        self._indices[id(value)] = (index, value)
        return "object", index, self._encode_mutable(value, path)

    def _encode_immutable(self, value: Any, path: KeyPath) -> Node:
        if isinstance(value, Enum):
            return "enum", _get_class_name(value), value.name
        if isinstance(value, tuple | frozenset):
            return "tuple", _get_class_name(value), self._encode_items(value, path)
        if isinstance(value, np.generic) and not isinstance(value, np.object_):
            return "number", _encode_array(np.asarray(value))
        if isinstance(value, torch.device):
            return "device", value.type == self._device.type
        if isinstance(value, torch.dtype):
            return "dtype", str(value).removeprefix("torch.")
        if any(value is factory for factory in _SAFE_FACTORIES):
            return "factory", _SAFE_FACTORIES.index(value)
        if isinstance(value, MethodType) and value.__func__.__module__ in self._user_modules:
            return "method", self.encode(value.__self__, path), value.__name__
        return None

    def _encode_mutable(self, value: Any, path: KeyPath) -> Node:
        if isinstance(value, Tensor):
            if nn.parameter.is_lazy(value):
                return "opaque", None
            gradient = (value.requires_grad, value.grad) if value.is_leaf else (False, None)
            is_on_device = value.device.type == self._device.type
            return "tensor", pack_tensor(value.detach()), is_on_device, *gradient
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return "object array", value.shape, self._encode_items(value.flat, path)
            return "array", _encode_array(value)
        if isinstance(value, torch.Generator | np.random.Generator):
            return "generator", serialise(value)
        if isinstance(value, np.random.RandomState):
            return "random state", serialise(value.get_state(legacy=False))
        if type(value) is random.Random:
            return "random", value.getstate()
        if isinstance(value, _OPTIMISERS):
            return "optimiser", self.encode(value.state_dict(), path)
        if isinstance(value, CellType):
            with suppress(ValueError):  # an unassigned variable
                return "cell", self.encode(value.cell_contents, path)
        if isinstance(value, FunctionType) and value.__module__ in self._user_modules:
            variables = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            cells = [self.encode(cell, (path, name)) for name, cell in variables]
            defaults = self.encode(value.__defaults__, path)
            return "function", (value.__module__, value.__qualname__), cells, defaults
        if isinstance(value, Transitions):
            value = replace(value)  # without the values that `once` keeps
        elif not (isinstance(value, (nn.Module, *_CONTAINERS)) or self._is_plain(value)):
            digest = self.digests[path] = compute_object_digest(value)
            is_constant = digest == self._initial_digests.get(path) and digest != ITERATOR_DIGEST
            return "opaque", None if is_constant else digest
        attributes = {
            name: self.encode(item, (path, name))
            for name, item in get_attributes(value, self._user_modules).items()
        }
        return "instance", _get_class_name(value), attributes, self._encode_content(value, path)

    def _encode_content(self, value: Any, path: KeyPath) -> Node:
        if isinstance(value, dict):
            return [
                (self.encode(key, path), self.encode(item, (path, _get_path_key(key))))
                for key, item in value.items()
            ]
        if isinstance(value, _CONTAINERS):
            return getattr(value, "maxlen", None), self._encode_items(value, path)
        if _is_built_in_stateful(value) and id(value) not in self._saved_ids:
            return value.get_extra_state()
        return None

    def _encode_items(self, items: Any, path: KeyPath) -> list[Node]:
        return [self.encode(item, (path, index)) for index, item in enumerate(items)]

    def _is_plain(self, value: object) -> bool:
        """Whether all its state is in attributes, and is data and not a resource like a logger."""
        cls: type = type(value)
        if cls.__new__ is not object.__new__:
            return cls is SimpleNamespace
        if cls.__module__ in self._user_modules:
            return True
        package = cls.__module__.partition(".")[0]
        is_excluded = package == "curiobench" or package in sys.stdlib_module_names
        return not is_excluded and _pickle_object(value) is not None


class GraphDecoder:
    """Decodes what one `GraphEncoder` encoded, and lists in `lost_paths` what it cannot restore."""

    def __init__(self, user_modules: Collection[str], device: torch.device) -> None:
        self.lost_paths: list[str] = []
        self.iterator_paths: list[str] = []  # lost, unless other code has restored them
        self._user_modules = user_modules
        self._device = device
        self._objects: dict[int, Any] = {}  # by the encoder's index
        self._reused: dict[int, object] = {}  # by id

    def decode(self, node: Node, current: Any = None, path: KeyPath = None) -> Any:
        """Return the value of `node`. `current` is the value at `path` after construction."""
        if type(node) in _SCALARS:
            return node
        try:
            return self._decode_node(node, current, path)
        except (LookupError, AttributeError, TypeError, ValueError):
            self.lost_paths.append(format_path(path))
            return current

    def _decode_node(self, node: Node, current: Any, path: KeyPath) -> Any:
        match node:
            case ("empty bytes",):
                return b""
            case ("enum", class_name, name):
                return _find_class(class_name, current, Enum)[name]
            case ("tuple", class_name, nodes):
                cls = _find_class(class_name, current, (tuple, frozenset))
                return getattr(cls, "_make", cls)(self._decode_items(nodes, current, path))
            case ("number", content):
                return _decode_array(content)[()]
            case ("device", is_on_device):
                return self._device if is_on_device else torch.device("cpu")
            case ("dtype", name) if isinstance(getattr(torch, name), torch.dtype):
                return getattr(torch, name)
            case ("factory", index):
                return _SAFE_FACTORIES[index]
            case ("method", owner, name):
                method = getattr(self.decode(owner, getattr(current, "__self__", None), path), name)
                return MethodType(method.__func__, method.__self__)
            case ("reference", index):
                return self._objects.get(index, current)  # absent inside a value that was lost
            case ("object", index, content):
                # Two objects in the checkpoint may be one after construction.
                if id(current) in self._reused and content[0] not in ("opaque", "function"):
                    current = None
                self._reused[id(current)] = self._objects[index] = current
                self._objects[index] = self._decode_mutable(index, content, current, path)
                return self._objects[index]
        raise ValueError

    def _decode_mutable(self, index: int, node: Node, current: Any, path: KeyPath) -> Any:
        match node:
            case ("tensor", packed, is_on_device, requires_grad, gradient):
                tensor = unpack_tensor(packed)
                current = _update_tensor(current, tensor, self._device if is_on_device else "cpu")
                current.requires_grad_(requires_grad)
                current.grad = None if gradient is None else gradient.to(current.device, copy=True)
            case ("array", content):
                return _update_array(current, _decode_array(content))
            case ("object array", shape, nodes):
                old_items = list(current.flat) if isinstance(current, np.ndarray) else []
                items = self._decode_items(nodes, old_items, path)
                return _update_array(current, np.fromiter(items, object).reshape(shape))
            case ("generator", content):
                return deserialise(content, current)
            case ("random state", content):
                current = current or np.random.RandomState()
                current.set_state(deserialise(content))
            case ("random", state):
                current = current or random.Random()
                current.setstate(state)
            case ("optimiser", content):
                current.load_state_dict(self.decode(content, None, path))
            case ("cell", content):
                current.cell_contents = self.decode(content, current.cell_contents, path)
            case ("function", (module, name), cells, defaults):
                # Lambdas are matched by their closures only.
                if getattr(current, "__name__", None) != name.rpartition(".")[2]:
                    current = attrgetter(name)(sys.modules[module])
                if current.__module__ not in self._user_modules:
                    raise TypeError
                variables = zip(
                    current.__code__.co_freevars, current.__closure__ or (), strict=True
                )
                for (variable, cell), cell_node in zip(variables, cells, strict=True):
                    cell.cell_contents = self.decode(
                        cell_node, cell, (path, variable)
                    ).cell_contents
                current.__defaults__ = self.decode(defaults, current.__defaults__, path)
            case ("opaque", digest):
                if digest == ITERATOR_DIGEST:
                    self.iterator_paths.append(format_path(path))
                elif digest is not None and digest != compute_object_digest(current):
                    raise ValueError
            case ("instance", class_name, attributes, content):
                is_lazy_module = hasattr(type(current), "cls_to_become")  # changes its class
                if _get_class_name(current) != class_name and not is_lazy_module:
                    current = self._objects[index] = _create_instance(class_name)
                self._decode_attributes(attributes, current, path)
                self._decode_content(content, current, path)
        return current

    def _decode_attributes(self, nodes: Mapping[str, Node], owner: Any, path: KeyPath) -> None:
        attributes = get_attributes(owner, self._user_modules)
        if type(owner).__module__ in self._user_modules:
            for name in attributes.keys() - nodes.keys():
                object.__delattr__(owner, name)
        for name, node in nodes.items():
            object.__setattr__(owner, name, self.decode(node, attributes.get(name), (path, name)))

    def _decode_content(self, content: Node, owner: Any, path: KeyPath) -> None:
        # The base type's methods, because a subclass's may count or evict items.
        base = next((cls for cls in _CONTAINERS if isinstance(owner, cls)), None)
        if base in (dict, OrderedDict):
            old_items = dict(owner)
            base.clear(owner)
            for key_node, node in content:
                key = self.decode(key_node, None, path)
                item = self.decode(node, old_items.get(key), (path, _get_path_key(key)))
                base.__setitem__(owner, key, item)
        elif base:
            max_length, nodes = content
            items = self._decode_items(nodes, owner, path)
            base.__init__(owner, items, *([max_length] if base is deque else []))
        elif content is not None:
            owner.set_extra_state(content)

    def _decode_items(self, nodes: list[Node], current: Any, path: KeyPath) -> list[Any]:
        is_sequence = isinstance(current, list | tuple | deque)
        old_items = dict(enumerate(current)) if is_sequence else {}
        return [self.decode(node, old_items.get(i), (path, i)) for i, node in enumerate(nodes)]


def get_attributes(value: Any, user_modules: Collection[str]) -> dict[str, Any]:
    """Return the attributes of `value` that may be state, those in `__slots__` included."""
    state = object.__getstate__(value) if type(value) not in _CONTAINERS else None
    parts = state if isinstance(state, tuple) else (state,)
    attributes = {name: item for part in parts for name, item in (part or {}).items()}
    if isinstance(value, defaultdict):
        attributes["default_factory"] = value.default_factory
    if not isinstance(value, nn.Module):
        return attributes
    module = type(value).__module__
    if module in user_modules:
        return {name: item for name, item in attributes.items() if name not in _MODULE_HOOKS}
    has_public_state = not module.startswith("curiobench.")  # such as Dropout.p
    return {
        name: item
        for name, item in attributes.items()
        if name in _MODULE_STATE or (has_public_state and not name.startswith("_"))
    }


def compute_object_digest(value: object) -> str:
    """Hash all the state of `value` that is visible. It is constant for a file or a lock."""
    if type(value).__module__.startswith("curiobench."):
        return type(value).__name__
    content = _pickle_object(value)
    if content is not None:
        return hashlib.sha256(content).hexdigest()
    is_iterator = isinstance(value, Iterator) and not hasattr(value, "fileno")
    return ITERATOR_DIGEST if is_iterator else type(value).__name__


class _DigestPickler(pickle.Pickler):
    """Pickles code by name, so that only a resource makes an object unpicklable."""

    def persistent_id(self, obj: object) -> Any:
        if isinstance(obj, FunctionType | MethodType | type | ModuleType):
            return str(getattr(obj, "__qualname__", obj.__name__))
        if isinstance(obj, Tensor):  # torch pickles a storage's address
            return pickle.dumps(obj.detach().to_dense().cpu().reshape(-1).view(torch.uint8).numpy())
        return None


def _pickle_object(value: object) -> bytes | None:
    # The memo makes the bytes depend on object identity, so it is used only for cycles.
    for has_memo in (False, True):
        file = io.BytesIO()
        pickler = _DigestPickler(file)
        pickler.fast = not has_memo
        with suppress(Exception):  # `__reduce__` may raise any type
            pickler.dump(value)
            return file.getvalue()
    return None


def _encode_array(array: np.ndarray) -> Node:
    if array.dtype.kind in "biuf":
        return serialise(array)
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _decode_array(node: Node) -> np.ndarray:
    return np.load(io.BytesIO(node)) if isinstance(node, bytes) else deserialise(node)


def _update_tensor(current: Any, tensor: Tensor, device: torch.device | str) -> Tensor:
    if not isinstance(current, Tensor):
        return tensor.to(device, copy=True)
    is_writeable = current.is_leaf and current.layout == torch.strided and all(current.stride())
    if not is_writeable or (current.shape, current.dtype) != (tensor.shape, tensor.dtype):
        return tensor.to(current.device, copy=True)
    current.detach().copy_(tensor)
    return current


def _update_array(current: Any, array: np.ndarray) -> np.ndarray:
    is_writeable = isinstance(current, np.ndarray) and current.flags.writeable
    if not is_writeable or (current.shape, current.dtype) != (array.shape, array.dtype):
        return array
    current[...] = array
    return current


def _get_path_key(key: object) -> object:
    return key if type(key) in _SCALARS else "..."


def _get_class_name(value: object) -> tuple[str, str]:
    return type(value).__module__, type(value).__qualname__


def _is_built_in_stateful(value: object) -> bool:
    return isinstance(value, Stateful) and type(value).__module__.startswith("curiobench.")


def _find_class(class_name: tuple[str, str], current: object, base: Any = object) -> Any:
    """Find a subclass of `base` among the loaded modules. A checkpoint never causes an import."""
    if _get_class_name(current) == class_name:
        return type(current)
    cls = attrgetter(class_name[1])(sys.modules[class_name[0]])
    if not issubclass(cls, base):
        raise TypeError
    return cls


def _create_instance(class_name: tuple[str, str]) -> Any:
    """Create an object without running any of its class's code."""
    cls = _find_class(class_name, None)
    if issubclass(cls, nn.Module) or hasattr(cls, "__del__"):
        raise TypeError
    bases = (*_CONTAINERS, SimpleNamespace, object)
    return next(base for base in bases if issubclass(cls, base)).__new__(cls)
