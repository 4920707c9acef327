"""Import a user's modules in isolation, and hash them.

Each `UserCode` has its own modules and `sys.path`, which are in `sys` only while it is active. So
two plug-ins can each have a `utils.py`, and a new `UserCode` always runs the files as they are now.
"""

import builtins
import hashlib
import importlib
import pkgutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, ClassVar, NamedTuple

from curiobench.config.libraries import FRAMEWORK_PACKAGES, is_library_path
from curiobench.config.source_analysis import (
    compute_code_digest,
    iterate_strings,
    list_imports,
)
from curiobench.errors import CuriobenchError

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", __name__)


class Source(NamedTuple):
    path: Path
    content: bytes


class UserCode:
    """The user's modules that one plug-in or environment loads. Also a `sys.meta_path` finder.

    Import modules while it is active, then call `freeze`.

    Args:
        directories: Searched before `sys.path`, but a library of the same name has precedence.
        own_packages: Top-level names that are the user's code even if they are in site-packages.
        roots: Top-level modules that have no importable name.
    """

    _active: ClassVar["UserCode | None"] = None

    def __init__(
        self,
        directories: Sequence[Path] = (),
        own_packages: Collection[str] = (),
        roots: Iterable[ModuleSpec] = (),
    ) -> None:
        importlib.invalidate_caches()
        self.sources: dict[str, Source] = {}  # by module name
        self.modules: dict[str, ModuleType] = {}
        self.digest = ""  # set by `freeze`
        self._directories = list(map(str, directories))
        self._own_packages = own_packages
        self._roots = {spec.name: spec for spec in roots}
        self._specs: dict[str, ModuleSpec | None] = {}  # None: a library, or no module
        self._names: set[str] = set()  # of the user's modules, namespace packages included
        self._path = [*self._directories, *sys.path]
        self._hidden_path: list[str] = []
        self._hidden_modules: dict[str, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._run_import_statement}

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(source.path for source in self.sources.values())

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Put this code's modules and path in `sys`, in place of any other user code's."""
        previous = UserCode._active
        _switch(self)
        try:
            yield
        finally:
            _switch(previous)

    def import_module(self, name: str) -> ModuleType:
        with self.activate():
            self._add_module(name)
            return importlib.import_module(name)

    def is_user_module(self, name: str) -> bool:
        """Whether `name` is a module of the user's. If so, it becomes part of this code."""
        with self.activate():
            return self._add_module(name) is not None

    def freeze(self) -> None:
        """Add every module that the code could import later, and set `digest`."""
        scanned_names: set[str] = set()
        with self.activate():
            while names := self.sources.keys() - scanned_names:
                for name in sorted(names):
                    self._add_imported_modules(name)
                scanned_names |= names
        digest = hashlib.sha256()
        for name, (path, content) in sorted(self.sources.items()):
            digest.update(f"{name}\0".encode())
            digest.update(compute_code_digest(content) if path.suffix == ".py" else content)
        self.digest = digest.hexdigest()

    def _install(self) -> None:
        top_names = {name for name in self._names if "." not in name}
        if not self.digest:  # its imports are not known yet
            names = [name for name, module in list(sys.modules.items()) if self._owns(name, module)]
        elif top_names & sys.modules.keys():
            names = [name for name in list(sys.modules) if name.partition(".")[0] in top_names]
        else:
            names = []
        self._hidden_modules = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self.modules)
        self._hidden_path = sys.path[:]
        sys.path[:] = self._path
        sys.meta_path.insert(0, self)

    def _uninstall(self) -> None:
        sys.meta_path.remove(self)
        # A library that is first imported here remains loaded, and needs the entries that it added.
        added_entries = [entry for entry in sys.path if entry not in self._path]
        self._path = sys.path[:]
        sys.path[:] = [*self._hidden_path, *filter(is_library_path, map(str, added_entries))]
        self.modules = {name: sys.modules.pop(name) for name in self._names & sys.modules.keys()}
        sys.modules.update(self._hidden_modules)

    def _owns(self, name: str, module: object) -> bool:
        # Not `getattr`, which would trigger a lazy module's import.
        attributes = object.__getattribute__(module, "__dict__") if _is_module(module) else {}
        spec = attributes.get("__spec__")
        return spec is not None and spec.name == name and self._is_user_spec(spec)

    def _is_user_spec(self, spec: ModuleSpec) -> bool:
        top_name = spec.name.partition(".")[0]
        if top_name in FRAMEWORK_PACKAGES or top_name in sys.stdlib_module_names:
            return False
        if top_name in self._own_packages or top_name in self._roots:
            return True
        if spec.has_location:
            return not is_library_path(str(spec.origin))
        with suppress(KeyError):  # a namespace package whose parent is not in sys.modules
            return not all(map(is_library_path, spec.submodule_search_locations or ()))
        return False

    def _search_top_level(self, name: str) -> ModuleSpec | None:
        if name in self._roots:
            return self._roots[name]
        if name in sys.modules and not self._owns(name, sys.modules[name]):
            return None
        other_path = [entry for entry in sys.path if entry not in self._directories]
        spec = PathFinder.find_spec(name, other_path)
        if spec and spec.has_location and not self._is_user_spec(spec):
            return spec
        finders = (finder for finder in sys.meta_path if finder is not self)
        return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)

    def _add_module(self, name: str) -> ModuleSpec | None:
        """If `name` is a module of the user's, read it and its parents without running them."""
        if spec := self._specs.get(name):
            return spec
        parent_name = name.rpartition(".")[0]
        if parent_name:
            parent = self._add_module(parent_name)
            spec = _search_directories(name, _list_locations(parent))
        else:
            spec = self._search_top_level(name)
        if spec is None or not self._is_user_spec(spec):
            return None
        self._add_spec(spec)
        return spec

    def _add_spec(self, spec: ModuleSpec) -> None:
        if spec.has_location and spec.name not in self.sources:
            path = Path(str(spec.origin))
            if self.digest:
                raise CuriobenchError(
                    f"{path} is imported by a computed name, so it is not part of the hash that "
                    f"identifies the run. Add `import {spec.name}` to the file that loads it."
                )
            self.sources[spec.name] = Source(path, path.read_bytes())
        self._names.add(spec.name)
        self._specs[spec.name] = spec

    def _add_imported_modules(self, name: str) -> None:
        path, content = self.sources[name]
        if path.suffix != ".py":
            return
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for level, parts in list_imports(content):
            with suppress(ImportError):  # a relative import beyond the top level
                imported_name = resolve_name("." * level + ".".join(parts), package)
                if parts[-1] != "*":
                    self._add_module(imported_name)
                elif parent := self._add_module(imported_name.rpartition(".")[0]):
                    for module in pkgutil.iter_modules(_list_locations(parent)):
                        self._add_module(f"{parent.name}.{module.name}")
        for text in iterate_strings(content):  # files that are loaded by path
            file = (path.parent / text).resolve() if text.endswith(".py") else path
            if file not in self.files and file.is_file():
                self.sources[text] = Source(file, file.read_bytes())

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a module of the user's, to be run from the bytes that are hashed."""
        top_name = name.partition(".")[0]
        if path is not None and top_name not in self._names:
            return None
        spec = self._specs.get(name)
        if spec is None:
            spec = (
                self._search_top_level(name) if path is None else PathFinder.find_spec(name, path)
            )
            if spec is None or not self._is_user_spec(spec):
                return spec
            if path is None and not self._is_imported_by_user():
                return None
            self._add_spec(spec)
        if name in self.sources and self.sources[name].path.suffix == ".py":
            spec.loader = _SourceLoader(name, self.sources[name], self._builtins)
        return spec

    def _is_imported_by_user(self) -> bool:
        """Whether this code, and not a library, started the import that is in progress."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").startswith(_IMPORT_MACHINERY):
            frame = frame.f_back
        importer = frame.f_globals.get("__name__") if frame else None
        return (
            importer == "gymnasium.envs.registration"  # loads an environment's entry point
            or (frame is not None and Path(frame.f_code.co_filename) in self.files)
        )

    def _run_import_statement(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The `__import__` of this code's modules, so that imports in functions always work."""
        if level == 0 and name.partition(".")[0] not in self._names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self.activate():
            return builtins.__import__(name, globals, locals, fromlist, level)


class _SourceLoader(SourceFileLoader):
    """Ignores cached bytecode, whose timestamp can miss a quick edit."""

    def __init__(self, name: str, source: Source, module_builtins: dict[str, Any]) -> None:
        super().__init__(name, str(source.path))
        self._content = source.content
        self._builtins = module_builtins

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._content, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)


def _switch(code: UserCode | None) -> None:
    if code is not UserCode._active:
        if UserCode._active:
            UserCode._active._uninstall()
        UserCode._active = code
        if code:
            code._install()


def _is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def _list_locations(spec: ModuleSpec | None) -> list[str]:
    return list(spec.submodule_search_locations or ()) if spec else []


def _search_directories(name: str, directories: Iterable[str]) -> ModuleSpec | None:
    """Like `PathFinder.find_spec`, which needs the parent of a namespace package imported."""
    finders = filter(None, map(pkgutil.get_importer, directories))
    specs = list(filter(None, (finder.find_spec(name) for finder in finders)))
    return min(specs, key=lambda spec: not spec.has_location, default=None)
