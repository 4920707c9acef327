"""Find the stored labels of an experiment file's methods, without loading any method's code."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import product

from curiobench.config import overrides
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.registry.experiment_file import ExperimentFile, MethodEntry
from curiobench.registry.labels import MethodLabel
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import Results


def match_stored_methods(
    experiment: ExperimentFile, results: Results, *, partial: bool = False
) -> dict[str, str | None]:
    """Return the display name of each stored label that `experiment` defines, in the file's order.

    A method without a `label` has None. If a method has several variants, each display name ends
    in the settings that vary. Of a plug-in's versions, the one that was planned last is used.

    Raises:
        CuriobenchError: `results` lack a method or a variant, and `partial` is false.
    """
    display_names: dict[str, str | None] = {}
    missing_methods = []
    for entry in experiment.methods:
        labels = _find_newest_labels(entry, results)
        protocols = results.runs.loc[results.runs["method"].isin(labels), "protocol"].unique()
        stored_keys = {key for text in protocols for key in RunProtocol.from_json(text).settings}
        keys = sorted(key for key in stored_keys if not key.startswith("task."))
        labels_by_settings = {
            _normalise_settings(_parse_label_settings(label), keys): label for label in labels
        }
        variants = _list_variants(experiment, entry, keys)
        for settings in variants:
            label = labels_by_settings.get(_normalise_settings(settings, keys))
            if label is None or not keys:
                assignments = ",".join(map("=".join, settings.items()))
                missing_methods.append(f"{entry.name}[{assignments}]" if settings else entry.name)
            elif not display_names.get(label):
                display_names[label] = _format_display_name(entry, settings, variants)
    if missing_methods and not (partial and display_names):
        raise CuriobenchError(
            f"These methods of {experiment.path} have no runs: {format_list(missing_methods)}. "
            f"Train them with `curiobench run {experiment.path}`."
        )
    return display_names


def _find_newest_labels(entry: MethodEntry, results: Results) -> list[str]:
    """Return the labels of the entry's agent and bonus that have the newest source hash."""
    planned_methods = results.plans.sort_values("planned_at")["method"]
    methods = [*results.runs["method"].unique(), *planned_methods.drop_duplicates(keep="last")]
    labels = [
        label
        for label in map(MethodLabel.parse, methods)
        if str(MethodLabel(label.agent, label.bonus)) == entry.name
    ]
    source_hash = MethodLabel.parse(entry.reference).source_hash
    source_hash = source_hash or (labels[-1].source_hash if labels else None)
    return [str(label) for label in labels if label.source_hash == source_hash]


def _parse_label_settings(label: str) -> dict[str, str]:
    return dict(map(overrides.split_assignment, MethodLabel.parse(label).settings))


def _list_variants(
    experiment: ExperimentFile, entry: MethodEntry, keys: Collection[str]
) -> list[dict[str, str]]:
    """Return the distinct combinations of the entry's settings and the file's among `keys`."""
    shared = overrides.expand_assignments(overrides.filter_assignments(experiment.settings, keys))
    specific = overrides.expand_assignments(overrides.format_assignments(entry.settings))
    specific_keys = {_qualify_key(name, keys) for name in entry.settings}
    variants = (
        {
            name: text
            for name, text in first.items()
            if _qualify_key(name, keys) not in specific_keys
        }
        | second
        for first, second in product(shared, specific)
    )
    return list({_normalise_settings(variant, keys): variant for variant in variants}.values())


def _qualify_key(name: str, keys: Iterable[str]) -> str:
    return next(iter(overrides.find_matching_keys(name, keys)), name)


def _normalise_settings(settings: Mapping[str, str], keys: Collection[str]) -> frozenset[object]:
    """Return a value that is equal for all spellings, such as gamma=1 and agent.gamma=1.0."""
    return frozenset(
        (_qualify_key(name, keys), *(_normalise_value(part) for part in text.split("x") if part))
        for name, text in settings.items()
    )


def _normalise_value(text: str) -> object:
    with suppress(ValueError):
        return float(text)
    return overrides.BOOLEANS.get(text.lower(), text.lower())


def _format_display_name(
    entry: MethodEntry, settings: Mapping[str, str], variants: list[dict[str, str]]
) -> str | None:
    varied = [
        f"{name}={text.removesuffix('x') if text[:1].isdigit() else text}"
        for name, text in settings.items()
        if any(variant[name] != text for variant in variants)
    ]
    return f"{entry.label} ({', '.join(varied)})" if entry.label and varied else entry.label
