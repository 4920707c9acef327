"""Match the method names that a user gives to stored labels, and derive their display names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.parsing import parse_names
from curiobench.registry import AGENTS, BONUSES, METHODS
from curiobench.registry.labels import MethodLabel

type LabelAssignments = Sequence[str] | Mapping[str, str]  # METHOD=NAME texts, or names by method

# The separator is the first equals sign outside the brackets of the method's settings.
_ASSIGNMENT = re.compile(r"((?:[^=\[]|\[[^\]]*\])+)=(.*)", re.DOTALL)


def find_methods(name: str, methods: Iterable[str], *, all_variants: bool = False) -> list[str]:
    """Return the labels among `methods` that `name` stands for.

    `name` may omit a plug-in's hash, or give the plug-in as FILE.py:CLASS. Without settings it
    stands for all variants if `all_variants` is true, or if no label is without settings.
    """
    pattern = MethodLabel.parse(name)
    bonuses = (pattern.bonus, pattern.bonus and pattern.bonus.rpartition(":")[2])
    variants = [
        label
        for label in map(MethodLabel.parse, methods)
        if label.agent == pattern.agent
        and label.bonus in bonuses
        and pattern.source_hash in (None, label.source_hash)
    ]
    exact = [label for label in variants if set(label.settings) == set(pattern.settings)]
    is_exact = pattern.settings or (exact and not all_variants)
    return list(map(str, exact if is_exact else variants))


def select_methods(
    names: Sequence[str], methods: Collection[str], *, all_variants: bool = False
) -> list[str]:
    """Return the labels that `names` stand for, in their order. An unknown name is an error."""
    selected = []
    for name in parse_names(names):
        matches = find_methods(name, methods, all_variants=all_variants)
        if not matches:
            choices = dict.fromkeys(str(_remove_hash(method)) for method in methods)
            raise make_unknown_name_error("method", name, choices)
        selected += matches
    return list(dict.fromkeys(selected))


def parse_labels(labels: LabelAssignments, methods: Collection[str]) -> dict[str, str]:
    """Return the display name of each of `methods` that the values of `--label` name."""
    if not isinstance(labels, Mapping):
        labels = dict(map(_split_assignment, parse_names(labels)))
    display_names: dict[str, str] = {}
    # A name for one variant has precedence over a name for all of them.
    for name in sorted(labels, key=lambda name: bool(MethodLabel.parse(name).settings)):
        variants = select_methods([name], methods, all_variants=True)
        display_names |= name_variants(check_display_name(labels[name]), variants)
    return display_names


def name_variants(display_name: str, variants: Sequence[str]) -> dict[str, str]:
    """Give each variant `display_name`, followed by the hash and settings that distinguish it."""
    labels = [MethodLabel.parse(method) for method in variants]
    has_versions = len({label.source_hash for label in labels}) > 1
    display_names = {}
    for label in labels:
        varied = [s for s in label.settings if not all(s in other.settings for other in labels)]
        version = f" @{label.source_hash}" if has_versions else ""
        suffix = f" ({', '.join(varied)})" if varied else ""
        display_names[str(label)] = display_name + version + suffix
    return display_names


def check_display_name(display_name: str) -> str:
    """Return `display_name` on one line, or raise CuriobenchError if it is blank."""
    if not display_name.strip():
        raise CuriobenchError("--label needs a non-empty NAME.")
    return " ".join(display_name.split())


def make_method_titles(methods: Iterable[str], display_names: Mapping[str, str]) -> dict[str, str]:
    """Return each method's title. A plug-in's has its hash only beside another of its versions.

    Raises:
        CuriobenchError: A display name equals the title of another method.
    """
    labels = {m: MethodLabel.parse(m) for m in methods}
    titles: dict[str, str] = {}
    for method, label in labels.items():
        has_versions = label.source_hash is not None and any(
            other.bonus == label.bonus and other.source_hash != label.source_hash
            for name, other in labels.items()
            if name not in display_names
        )
        default_title = format_method_title(method, show_hash=has_versions)
        titles[method] = display_names.get(method, default_title)
    for method in filter(display_names.__contains__, titles):
        if duplicates := [m for m in titles if m != method and titles[m] == titles[method]]:
            raise CuriobenchError(
                f"{method} and {duplicates[0]} would both be shown as '{titles[method]}'. Give "
                "each method a different label."
            )
    return titles


def format_method_title(method: str, *, show_hash: bool = False) -> str:
    """Return a title such as "PPO + RND [gamma=0.9]". An imported method keeps its name."""
    label = MethodLabel.parse(method)
    if label.name in METHODS:
        title = METHODS[label.name].title
    elif label.source_hash and label.agent in AGENTS:
        # A subclass may have the title of a built-in bonus, such as RND.
        show_hash |= any(bonus.title == label.bonus for bonus in BONUSES.values())
        version = f" @{label.source_hash}" if show_hash else ""
        title = f"{AGENTS[label.agent].title} + {label.bonus}{version}"
    else:
        return method
    return f"{title} [{', '.join(label.settings)}]" if label.settings else title


def _remove_hash(method: str) -> MethodLabel:
    return replace(MethodLabel.parse(method), source_hash=None)


def _split_assignment(text: str) -> tuple[str, str]:
    match = _ASSIGNMENT.fullmatch(text)
    if match is None:
        raise CuriobenchError(f"--label must be METHOD=NAME, got '{text}'.")
    return match[1].strip(), match[2]
