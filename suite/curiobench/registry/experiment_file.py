"""Parse an experiment's TOML file. This loads neither torch nor the user's code."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from curiobench import registry
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.parsing import parse_seeds, parse_steps
from curiobench.registry.labels import MethodLabel
from curiobench.registry.tuning import SEARCHES

# Each setting's variants, by key. A tuple is one value.
type SettingVariants = Mapping[str, list[Any]]

_FILE_KEYS = ("tasks", "methods", "settings", "seeds", "steps", "search")
_METHOD_KEYS = ("method", "label", "settings")


@dataclass(frozen=True)
class MethodEntry:
    """One item of the file's `methods`."""

    key: str  # such as "methods[0]", for error messages
    reference: str  # without settings; a plug-in's path is absolute
    settings: SettingVariants  # they have precedence over the file's
    label: str | None  # the display name

    @property
    def name(self) -> str:
        """The stored label without its source hash and settings, such as "ppo+FirstSight"."""
        method = MethodLabel.parse(self.reference)
        return str(MethodLabel(method.agent, method.bonus and method.bonus.rpartition(":")[2]))


@dataclass(frozen=True)
class ExperimentFile:
    """The validated content of an experiment's file. An omitted key is None or empty."""

    path: Path
    tasks: tuple[str, ...]
    methods: tuple[MethodEntry, ...]
    settings: SettingVariants  # each applies to the methods that have it
    seeds: tuple[int, ...] | None
    steps: int | None
    search: str | None  # the search space that `tune` uses

    @property
    def id(self) -> str:
        """The experiment's name in stored plans, which is never a registered experiment's."""
        stem = self.path.stem
        return f"{stem}-file" if stem in registry.EXPERIMENTS else stem

    @property
    def results_directory(self) -> Path:
        return Path("results", self.id)


def is_experiment_file(name: object) -> bool:
    return isinstance(name, str | Path) and Path(name).suffix.lower() == ".toml"


@contextmanager
def locate_errors(path: Path, key: str) -> Iterator[None]:
    """Prefix a `CuriobenchError` with the file and the key that caused it."""
    try:
        yield
    except CuriobenchError as error:
        # The parsers name a command-line option, such as --steps.
        raise CuriobenchError(f"{path}: {key}: {str(error).removeprefix('--')}") from None


def read_experiment_file(path: str | Path) -> ExperimentFile:
    """Parse and validate `path`. A `CuriobenchError` names the invalid line or key."""
    path = Path(path)
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise CuriobenchError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise CuriobenchError(f"{path} is not valid TOML: {error}.") from None
    with locate_errors(path, "top level"):
        _check_keys(content, _FILE_KEYS, required_keys=("tasks", "methods"))
    with locate_errors(path, "tasks"):
        tasks = tuple(dict.fromkeys(map(_parse_task, _check_array(content["tasks"]))))
    with locate_errors(path, "methods"):
        items = _check_array(content["methods"])
    methods = tuple(_parse_method(path, f"methods[{i}]", item) for i, item in enumerate(items))
    _check_methods_differ(path, methods)
    seeds = steps = search = None
    if "seeds" in content:
        with locate_errors(path, "seeds"):
            seeds = _parse_seed_list(content["seeds"])
    if "steps" in content:
        with locate_errors(path, "steps"):
            steps = parse_steps(content["steps"])
    if "search" in content:
        with locate_errors(path, "search"):
            search = SEARCHES[_check_string(content["search"])].id
    settings = _parse_settings(path, "settings", content.get("settings", {}))
    return ExperimentFile(path, tasks, methods, settings, seeds, steps, search)


def _check_keys(
    table: Mapping[str, Any], known_keys: Sequence[str], required_keys: Sequence[str]
) -> None:
    for key in table:
        if key in _FILE_KEYS and key not in known_keys:
            raise CuriobenchError(f"'{key}' is a top-level key. Move it above the first table.")
        if key not in known_keys:
            raise make_unknown_name_error("key", key, known_keys)
    for key in required_keys:
        if key not in table:
            raise CuriobenchError(
                f"The key '{key}' is missing. A key below a table's header belongs to that table."
            )


def _check_array(value: object) -> list[Any]:
    if not (isinstance(value, list) and value):
        raise CuriobenchError(f"Expected a non-empty array, got {value!r}.")
    return value


def _check_string(value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise CuriobenchError(f"Expected a non-empty string, got {value!r}.")
    return value


def _parse_task(value: object) -> str:
    return registry.find_task(_check_string(value)).id


def _parse_seed_list(value: object) -> tuple[int, ...]:
    # An integer is rejected, because it could be either a seed or the number of seeds.
    if not isinstance(value, str | list):
        raise CuriobenchError(f'Expected a range such as "0-4" or an array, got {value!r}.')
    return tuple(parse_seeds(value))


def _parse_method(path: Path, key: str, item: object) -> MethodEntry:
    table = {"method": item} if isinstance(item, str) else item
    with locate_errors(path, key):
        if not isinstance(table, dict):
            raise CuriobenchError(f"Expected a string or a table, got {item!r}.")
        _check_keys(table, _METHOD_KEYS, required_keys=("method",))
    with locate_errors(path, f"{key}.label"):
        label = _check_string(table["label"]) if "label" in table else None
    settings: dict[str, list[Any]] = {}
    with locate_errors(path, f"{key}.method"):
        method = MethodLabel.parse(_check_string(table["method"]))
        for assignment in method.settings:
            name, equals, value = map(str.strip, assignment.partition("="))
            if not (name and equals):
                raise CuriobenchError(f"A setting must be KEY=VALUE, got '{assignment}'.")
            settings[name] = [value]
    location, _, class_name = (method.bonus or "").rpartition(":")
    if location.endswith(".py"):
        source_path = (path.parent / Path(location).expanduser()).resolve()
        method = replace(method, bonus=f"{source_path}:{class_name}")
    settings |= _parse_settings(path, f"{key}.settings", table.get("settings", {}))
    return MethodEntry(key, method.name, settings, label)


def _parse_settings(path: Path, key: str, table: object) -> dict[str, list[Any]]:
    """Flatten `table`, in which a dotted key such as agent.gamma is a nested table."""
    if not isinstance(table, dict):
        raise CuriobenchError(f"{path}: {key}: Expected a table, got {table!r}.")
    settings: dict[str, list[Any]] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            nested = _parse_settings(path, f"{key}.{name}", value)
            settings |= {f"{name}.{inner}": variants for inner, variants in nested.items()}
            continue
        with locate_errors(path, f"{key}.{name}"):
            variants = _check_array(value) if isinstance(value, list) else [value]
            settings[name] = [_parse_variant(variant) for variant in variants]
    return settings


def _parse_variant(value: object) -> object:
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, str | int | float):
            raise CuriobenchError(f"Expected a number, a boolean or a string, got {item!r}.")
        if isinstance(item, str) and set(item) & set(",[]"):
            raise CuriobenchError(
                f"A value cannot contain a comma or a bracket, got {item!r}. List variants in an "
                "array."
            )
    return tuple(value) if isinstance(value, list) else value


def _check_methods_differ(path: Path, methods: Sequence[MethodEntry]) -> None:
    """Raise if the results or a legend could not distinguish two of `methods`."""
    for index, entry in enumerate(methods):
        with locate_errors(path, entry.key):
            for earlier in methods[:index]:
                if entry.label and entry.label == earlier.label:
                    raise CuriobenchError(f"{earlier.key} has the label '{entry.label}' too.")
                if entry.name == earlier.name and entry.reference != earlier.reference:
                    raise CuriobenchError(
                        f"{earlier.key} is another class that is stored as {entry.name}. Rename "
                        "one of the classes."
                    )
                if (entry.reference, entry.settings) == (earlier.reference, earlier.settings):
                    raise CuriobenchError(f"It duplicates {earlier.key}.")
