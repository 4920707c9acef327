"""The Python API's reference, as directives for Sphinx's autodoc."""

import inspect
from collections.abc import Iterable, Iterator
from pkgutil import resolve_name
from typing import Any, get_args

import curiobench

# The public names that `curiobench` does not export, by section.
MODULE_NAMES = {
    "Other trainers": [
        "curiobench.sb3.BonusCallback",
        "curiobench.gym.intrinsic_reward.IntrinsicReward",
    ],
    "Analysis": [
        "curiobench.store.read.read",
        "curiobench.store.read.baselines_folder",
        "curiobench.analysis.ranking.standing",
        "curiobench.places.place_cell",
    ],
    "Figures": [
        "curiobench.reporting.style.panels",
        "curiobench.reporting.style.progress_axis",
        "curiobench.reporting.style.Drawing",
    ],
}


def generate_api() -> Iterator[str]:
    exported = [f"curiobench.{name}" for name in dir(curiobench)]
    classes = [name for name in exported if inspect.isclass(resolve_name(name))]
    functions = [name for name in exported if name not in classes]
    sections = {"Functions": functions, "Classes": classes, **MODULE_NAMES}
    sections["Returned objects"] = _find_returned_classes(
        [name for names in sections.values() for name in names]
    )
    for title, names in sections.items():
        yield f"## {title}"
        yield from map(_format_directive, names)


def _format_directive(name: str) -> str:
    if inspect.isclass(resolve_name(name)):
        directive = f".. autoclass:: {name}\n   :members:\n   :exclude-members: forward"
    else:
        directive = f".. autofunction:: {name}"
    return f"```{{eval-rst}}\n{directive}\n```"


def _find_returned_classes(names: Iterable[str]) -> list[str]:
    """Return the paths of curiobench's classes that the functions among `names` return."""
    objects = list(map(resolve_name, names))
    annotations = (item.__annotations__["return"] for item in filter(inspect.isfunction, objects))
    classes = {cls for item in annotations for cls in _iterate_classes(item) if cls not in objects}
    return [f"{c.__module__}.{c.__name__}" for c in sorted(classes, key=lambda c: c.__name__)]


def _iterate_classes(annotation: Any) -> Iterator[type]:
    if inspect.isclass(annotation) and annotation.__module__.startswith("curiobench."):
        yield annotation
    for argument in get_args(annotation):
        yield from _iterate_classes(argument)
