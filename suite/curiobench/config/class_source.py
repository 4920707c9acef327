"""Turn a bonus class into FILE.py:CLASS or MODULE:CLASS, which other processes can load.

A class in a script, a notebook or a function has no importable module. Its definition is written to
a file of its own, with the definitions, imports and current constants that it refers to.
"""

import ast
import builtins
import hashlib
import inspect
import linecache
import os
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from curiobench.bonuses.base import Bonus
from curiobench.config.libraries import is_library_path
from curiobench.errors import CuriobenchError
from curiobench.store.files import open_atomic


def get_class_reference(bonus_class: type) -> str:
    name, module = bonus_class.__name__, sys.modules.get(bonus_class.__module__)
    if module and _find_import(bonus_class) and module.__file__:
        is_installed = module.__name__.startswith("curiobench.") or is_library_path(module.__file__)
        return f"{module.__name__ if is_installed else module.__file__}:{name}"
    writer = _SourceWriter()
    writer.add_binding(name, bonus_class)
    source = "\n\n".join([*writer.future_imports, *writer.statements]).encode() + b"\n"
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    digest = hashlib.sha256(source).hexdigest()[:16]
    path = cache_directory / "curiobench" / "classes" / digest / "extracted_class.py"
    if not path.exists():
        with open_atomic(path) as file:
            file.write(source)
    return f"{path}:{name}"


class _SourceWriter:
    """Collects the statements that recreate some names, each after those that it needs."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.future_imports: dict[str, None] = {}
        self._values: dict[str, object] = {}

    def add_binding(self, name: str, value: Any) -> None:
        if name in self._values:
            if self._values[name] is not value:
                raise CuriobenchError(
                    f"The bonus uses two versions of `{name}`. Define its classes again."
                )
            return
        self._values[name] = value
        if isinstance(value, ModuleType):
            self.statements.append(f"import {value.__name__} as {name}")
        elif _is_literal(value):
            self.statements.append(f"{name} = {_format_literal(value)}")
        elif location := _find_import(value):
            self.statements.append(f"from {location[0]} import {location[1]} as {name}")
        elif isinstance(definition := inspect.unwrap(value), type | FunctionType):
            self._add_definition(name, definition)
        else:
            raise CuriobenchError(
                f"The bonus uses `{name}`, a {type(value).__name__}, which worker processes cannot "
                "rebuild. Create it in __init__, or put the bonus in a file: FILE.py:CLASS."
            )

    def _add_definition(self, name: str, value: Any) -> None:
        node, tree = _find_definition(value)
        for item in tree.body:
            if isinstance(item, ast.ImportFrom) and item.module == "__future__":
                self.future_imports[ast.unparse(item)] = None
        source = ast.unparse(node)
        namespace = _get_namespace(value)
        for used_name in sorted(_iterate_global_names(symtable.symtable(source, "", "exec"))):
            if used_name in namespace and used_name != node.name and used_name != "__name__":
                self.add_binding(used_name, namespace[used_name])
                self._add_submodule_imports(used_name, node)
        self.statements.append(source)
        if name != node.name:
            self.statements.append(f"{name} = {node.name}")
        if isinstance(value, type) and issubclass(value, Bonus):
            for key, item in vars(value).items():  # may have been assigned after the definition
                if isinstance(item, FunctionType) and item.__qualname__.isidentifier():
                    self.add_binding(item.__name__, item)
                    self.statements.append(f"{name}.{key} = {item.__name__}")
                elif not key.startswith("_") and _is_literal(item):
                    self.statements.append(f"{name}.{key} = {_format_literal(item)}")

    def _add_submodule_imports(self, name: str, node: ast.AST) -> None:
        """Repeat `import package.module`, which binds only `package`."""
        module = self._values[name]
        if isinstance(module, ModuleType):
            paths = {
                ast.unparse(item) for item in ast.walk(node) if isinstance(item, ast.Attribute)
            }
            for path in sorted(path for path in paths if path.startswith(f"{name}.")):
                module_name = module.__name__ + path.removeprefix(name)
                if module_name in sys.modules:
                    self.statements.append(f"import {module_name} as _")


def _is_literal(value: object) -> bool:
    if type(value) in (list, tuple, set):
        return all(map(_is_literal, value))  # type: ignore[call-overload]
    if type(value) is dict:
        return all(map(_is_literal, value.items()))
    return type(value) in (type(None), bool, int, float, str, bytes)


def _format_literal(value: Any) -> str:
    if isinstance(value, float):
        return ast.unparse(ast.Constant(value))  # also infinity and NaN
    if isinstance(value, dict):
        return f"dict({_format_literal(list(value.items()))})"
    if isinstance(value, list | tuple | set):
        items = list(map(_format_literal, value))
        return (
            f"{type(value).__name__}([{', '.join(sorted(items) if type(value) is set else items)}])"
        )
    return repr(value)


def _find_import(value: object) -> tuple[str, str] | None:
    """Return a module other than `__main__` that has `value`, and its name there."""
    module_name = getattr(value, "__module__", None) or ""
    names = (getattr(value, "__name__", ""), getattr(value, "_name", ""))  # typing's aliases
    for candidate in (module_name, module_name.partition(".")[0]):
        for name in filter(None, names):
            if candidate != "__main__" and getattr(sys.modules.get(candidate), name, None) is value:
                return candidate, name
    return None


def _iterate_functions(value: object) -> Iterator[FunctionType]:
    """Yield `value` if it is a function, or the functions that its class body defines."""
    if isinstance(value, FunctionType):
        yield value
    elif isinstance(value, type):
        for item in vars(value).values():
            item = inspect.unwrap(getattr(item, "fget", None) or getattr(item, "func", item))
            is_own = getattr(item, "__qualname__", "").startswith(f"{value.__qualname__}.")
            if is_own:
                yield from _iterate_functions(item)


def _get_namespace(value: Any) -> dict[str, Any]:
    """Return the current values of the names that the definition of `value` can refer to."""
    namespace = dict(vars(sys.modules.get(value.__module__, builtins)))
    for function in _iterate_functions(value):
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # an unassigned variable
                namespace[name] = cell.cell_contents
    return namespace | {base.__name__: base for base in getattr(value, "__bases__", ())}


def _iterate_global_names(table: symtable.SymbolTable) -> Iterator[str]:
    is_module = table.get_name() == "top"
    for symbol in table.get_symbols():
        # A class body that assigns a name may read the global one first.
        if symbol.is_referenced() and (
            symbol.is_global() or is_module or isinstance(table, symtable.Class)
        ):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _iterate_global_names(child)


def _find_definition(value: Any) -> tuple[ast.ClassDef | ast.FunctionDef, ast.Module]:
    """Return the `class` or `def` statement of `value`, and the file or cell that has it."""
    codes = [function.__code__ for function in _iterate_functions(value)]
    locations = [(code.co_filename, code.co_firstlineno) for code in codes]
    # A class without methods records no file. Notebook cells are in `linecache`, the latest last.
    module_file = getattr(sys.modules.get(value.__module__), "__file__", None)
    cells = [name for name, entry in linecache.cache.items() if len(entry) > 1 and entry[1] is None]
    for filename in [module_file] if module_file else reversed(cells):
        locations.append((filename, getattr(value, "__firstlineno__", 0)))
    for filename, line_number in locations:
        with suppress(SyntaxError):
            tree = ast.parse("".join(linecache.getlines(filename)))
            for node in ast.walk(tree):
                if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == value.__name__:
                    first_line = min(item.lineno for item in (node, *node.decorator_list))
                    if not line_number or first_line <= line_number <= (node.end_lineno or 0):
                        return node, tree
    raise CuriobenchError(
        f"The source of `{value.__qualname__}` is not available. Define it with `class` or `def` "
        "in a file or a notebook cell."
    )
