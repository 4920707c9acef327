"""Bonuses from outside the package: FILE.py:CLASS, MODULE:CLASS, or the name of an entry point."""

import inspect
import json
import math
import re
import traceback
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from importlib.machinery import ModuleSpec
from importlib.metadata import entry_points
from importlib.util import spec_from_file_location
from operator import attrgetter
from pathlib import Path
from typing import Any

from curiobench.bonuses.base import Bonus
from curiobench.config.libraries import list_top_level_names
from curiobench.config.overrides import get_setting_types
from curiobench.config.released_hash import hash_released_file, hash_released_package
from curiobench.config.source_analysis import list_imports
from curiobench.config.user_code import UserCode
from curiobench.errors import CuriobenchError, make_unknown_name_error

ENTRY_POINTS = "curiobench.bonuses"
HASH_LENGTH = 6  # hexadecimal digits in a label
_ROOT_MODULE = "curiobench_plugin"  # of FILE.py, so that its name and location are not hashed


@dataclass(frozen=True)
class Plugin:
    bonus_class: type[Bonus]
    name: str
    reference: str  # `load_plugin` takes it from any working directory
    code: UserCode
    setting_types: dict[str, Any]
    released_digest: str | None  # what release 0.5.1 computed
    released_files: tuple[Path, ...]  # those that `released_digest` covers
    is_released: bool = False  # whether its runs have the identity and settings of that release

    @property
    def files(self) -> tuple[Path, ...]:
        return self.code.files

    @property
    def digest(self) -> str:
        return (
            self.released_digest if self.is_released and self.released_digest else self.code.digest
        )

    def select_hash(self, source_hash: str) -> "Plugin | None":
        """Return this plug-in with the identity `source_hash`, or None if it has no such one."""
        for plugin in (replace(self, is_released=False), replace(self, is_released=True)):
            if plugin.digest.startswith(source_hash):
                return plugin
        return None


def list_installed_bonuses() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def is_plugin_reference(text: str) -> bool:
    return ".py" in text or ":" in text or text in list_installed_bonuses()


def load_plugin(reference: str) -> Plugin:
    """Run the plug-in's current source, and validate its class."""
    location, colon, name = reference.rpartition(":")
    path = None
    if reference in list_installed_bonuses():
        entry_point = entry_points(group=ENTRY_POINTS)[reference]
        module_name, attribute = entry_point.module, entry_point.attr
        own_packages = list_top_level_names(entry_point.dist) if entry_point.dist else set()
        code = UserCode(own_packages=own_packages | {module_name.partition(".")[0]})
    elif location.endswith(".py"):
        path = Path(location).expanduser().resolve()
        if not path.is_file():
            raise CuriobenchError(f"There is no file {location}.")
        code, module_name = _make_file_code(path)
        reference, attribute = f"{path}:{name}", name
    elif colon and all(part.isidentifier() for part in location.split(".")):
        module_name, attribute = location, name
        code = UserCode([Path.cwd()], own_packages={module_name.partition(".")[0]})
    else:
        raise CuriobenchError(f"Name the bonus as FILE.py:CLASS, not '{reference}'.")
    try:
        module = code.import_module(module_name)
    except (Exception, SystemExit) as error:
        cause = format_user_traceback(error, code.files)
        raise CuriobenchError(f"Cannot load {path or module_name}:\n{cause}") from None
    with code.activate():
        try:
            bonus_class = attrgetter(attribute or "")(module)
        except AttributeError:
            names = [key for key, item in vars(module).items() if isinstance(item, type)]
            raise make_unknown_name_error(
                f"class in {location or module_name}:", name, names
            ) from None
        setting_types = _validate_class(bonus_class, name)
    code.freeze()
    class_source = code.sources.get(bonus_class.__module__)
    released: tuple[str | None, tuple[Path, ...]] = (None, ())
    if path:
        released = hash_released_file(path)
    elif class_source and not colon:
        released = hash_released_package(class_source.path, bonus_class.__module__)
    return Plugin(bonus_class, name, reference, code, setting_types, *released)


def _make_file_code(path: Path) -> tuple[UserCode, str]:
    """Return the code and the module name of `path`, which is in a package if it needs one."""
    package_directory = path.parent
    is_package = (package_directory / "__init__.py").exists()
    while is_package and (package_directory.parent / "__init__.py").exists():
        package_directory = package_directory.parent
    directories = [path.parent, package_directory.parent] if is_package else [path.parent]
    level = max((item.level for item in list_imports(path.read_bytes())), default=0)
    if not level or path.name == "__init__.py":
        return UserCode(directories, roots=[_make_root_spec(path)]), _ROOT_MODULE
    root = min(package_directory, path.parents[:level][-1], key=lambda p: len(p.parts))
    module_name = ".".join([_ROOT_MODULE, *path.relative_to(root).with_suffix("").parts])
    return UserCode(directories, roots=[_make_root_spec(root / "__init__.py")]), module_name


def _make_root_spec(path: Path) -> ModuleSpec:
    spec = spec_from_file_location(_ROOT_MODULE, path) if path.exists() else None
    spec = spec or ModuleSpec(_ROOT_MODULE, None)
    if path.name == "__init__.py":
        spec.submodule_search_locations = [str(path.parent)]
    return spec


def _validate_class(bonus_class: Any, name: str) -> dict[str, Any]:
    """Return the annotations of the settings of `bonus_class`, if it is a valid bonus."""
    if not (isinstance(bonus_class, type) and issubclass(bonus_class, Bonus)):
        raise CuriobenchError(f"{name} must be a subclass of curiobench.Bonus.")
    if bonus_class.reward is Bonus.reward:
        raise CuriobenchError(f"{name} needs a method reward(self, batch).")
    settings_class = bonus_class.Settings
    try:
        defaults = asdict(settings_class())
    except TypeError:
        raise CuriobenchError(
            f"{name}.Settings must be a frozen dataclass with a default for every field."
        ) from None
    annotations = inspect.get_annotations(settings_class)
    own_fields = annotations if "__dataclass_fields__" in vars(settings_class) else {}
    for key in (vars(settings_class).keys() & {*defaults, *annotations}) - own_fields.keys():
        raise CuriobenchError(
            f"{name}.Settings ignores its default for {key}. Give the field an annotation, and "
            "the class @dataclass(frozen=True)."
        )
    for key, value in defaults.items():
        if not _is_storable(value):
            raise CuriobenchError(
                f"{name}.Settings.{key} is {value!r}, which cannot be stored with the results. Use "
                "a number, a boolean, a string, None or a tuple, and look a function up by name."
            )
    try:
        return get_setting_types({"bonus": settings_class})
    except NameError as error:
        raise CuriobenchError(f"An annotation of {name}.Settings is undefined: {error}.") from None


def _is_storable(value: Any) -> bool:
    """Whether a protocol, which applies `str` to what JSON lacks, is equal in every process."""

    def format_object(item: object) -> str:
        is_collection = isinstance(item, Iterable) and not isinstance(item, type | range)
        if is_collection or re.search(r"\b0x[0-9a-f]{6}", str(item)):
            raise TypeError
        return str(item)

    try:
        json.dumps(value, sort_keys=True, default=format_object)
    except TypeError:
        return False
    return not (isinstance(value, float) and math.isnan(value))


def format_user_traceback(error: BaseException, files: Iterable[Path]) -> str:
    """Format `error` with only the traceback frames that are in the user's `files`."""
    names = set(map(str, files))
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in names
    ]
    lines = [f"  {frame.filename}, line {frame.lineno}: {frame.line}\n" for frame in frames[-5:]]
    return "".join(lines + traceback.format_exception_only(error)).rstrip()
