"""Find the stored labels that a method names, for the commands that load a policy."""

from collections.abc import Collection
from dataclasses import replace

from curiobench.analysis.method_names import find_methods
from curiobench.config.method import MethodReference, resolve_method
from curiobench.config.stored_hash import match_stored_hash
from curiobench.registry.labels import MethodLabel


def find_labels(method: MethodReference, labels: Collection[str]) -> list[str]:
    """Return the labels that `method` names: a label, with or without its hash, or a reference."""
    matches = [
        label
        for label in labels
        if method in (label, str(replace(MethodLabel.parse(label), source_hash=None)))
    ]
    return matches or expand_variants(
        match_stored_hash(resolve_method(method), labels).label, labels
    )


def expand_variants(label: str, labels: Collection[str]) -> list[str]:
    """Return `[label]` or, if `labels` have it only with further settings, those variants."""
    return find_methods(label, labels) or [label]
