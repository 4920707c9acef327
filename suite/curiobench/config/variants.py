"""Expand methods and lists of setting values into the variants that a sweep trains."""

from collections.abc import Iterable, Sequence

from curiobench.config import overrides
from curiobench.config.method import MethodReference, ResolvedMethod, resolve_method
from curiobench.errors import make_unknown_name_error
from curiobench.registry.experiment_file import ExperimentFile, locate_errors


def expand_settings(
    methods: Sequence[ResolvedMethod], settings: overrides.Assignments
) -> list[ResolvedMethod]:
    """Return each method under each combination of the settings that it has.

    Raises:
        CuriobenchError: A value is invalid, or no method has one of `settings`.
    """
    known_keys = sorted({key for method in methods for key in method.types})
    for name, _ in map(overrides.split_assignment, overrides.format_assignments(settings)):
        if methods and not overrides.find_matching_keys(name, known_keys):
            raise make_unknown_name_error("setting", name, known_keys)
    return _remove_duplicates(v for method in methods for v in _apply_settings(method, settings))


def resolve_file_methods(
    experiment: ExperimentFile, replacements: Sequence[MethodReference] = ()
) -> list[ResolvedMethod]:
    """Return the variants of the file's methods, or of `replacements` with the file's settings."""
    path = experiment.path
    if replacements:
        methods = [resolve_method(reference) for reference in replacements]
        with locate_errors(path, "settings"):
            return _remove_duplicates(
                v for method in methods for v in _apply_settings(method, experiment.settings)
            )
    methods = []
    for entry in experiment.methods:
        with locate_errors(path, entry.key):
            methods.append(resolve_method(entry.reference))
    with locate_errors(path, "settings"):
        expand_settings(methods, experiment.settings)  # validates them
    variants = []
    for entry, method in zip(experiment.methods, methods, strict=True):
        with locate_errors(path, f"{entry.key}.settings"):
            shared_variants = _apply_settings(method, experiment.settings)
            variants += expand_settings(shared_variants, entry.settings)
    return _remove_duplicates(variants)


def _apply_settings(
    method: ResolvedMethod, settings: overrides.Assignments
) -> list[ResolvedMethod]:
    """Return the variants of `method`, ignoring the settings that it does not have."""
    assignments = overrides.filter_assignments(settings, method.types)
    combinations = overrides.expand_assignments(assignments, method.types)
    return [method.override_settings(changes) for changes in combinations]


def _remove_duplicates(methods: Iterable[ResolvedMethod]) -> list[ResolvedMethod]:
    return list({method.label: method for method in methods}.values())
