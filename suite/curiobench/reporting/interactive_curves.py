"""The data and the plotting library of the page's interactive learning curves."""

import base64
import gzip
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from curiobench.analysis.mean_curves import MeanCurve, get_last_step, get_mean_curves
from curiobench.analysis.ranking import Summary
from curiobench.analysis.task_groups import sort_by_density
from curiobench.registry import get_task_record
from curiobench.reporting.small_multiples import MAX_LINES, choose_column_count
from curiobench.reporting.style import Style

_SIGNIFICANT_DIGITS = 4  # of a cell's largest score


@dataclass(frozen=True)
class LegendEntry:
    title: str
    colour: str
    dashes: str  # an SVG dash array; empty for a solid line
    is_visible: bool  # when the page opens


@dataclass(frozen=True)
class InteractiveCurves:
    """One grid's curves.

    Attributes:
        task_titles: The title of each panel.
        column_count: The panels in a row, on a wide screen.
        legend: An entry for each method.
        seeds: Every seed that some method has.
        data: Compressed JSON with an item for each panel, which templates/curves.js reads.
    """

    task_titles: list[str]
    column_count: int
    legend: list[LegendEntry]
    seeds: list[int]
    data: str


def make_interactive_curves(summary: Summary, style: Style) -> InteractiveCurves | None:
    """Return the curves of `summary`, or None if it has none.

    The first method, the highlighted one and the best ranked of the rest are visible at first.
    """
    grid = summary.grid
    curves = get_mean_curves(grid)
    tasks = [t for t in sort_by_density(grid.tasks) if any(task == t for task, _ in curves)]
    methods = [m for m in grid.methods if any(method == m for _, method in curves)]
    if not curves:
        return None
    by_priority = dict.fromkeys([methods[0], style.highlight, *summary.ranking["method"]])
    visible = [method for method in by_priority if method in methods][:MAX_LINES]
    panels = [
        {
            "unit": grid.units[task].capitalize(),
            "end": get_last_step(grid, task),
            "label": get_task_record(task).score_label,
            "hasUnitRange": get_task_record(task).bounds == (0.0, 1.0),
            "curves": [_serialise_curve(curves.get((task, method))) for method in methods],
        }
        for task in tasks
    ]
    return InteractiveCurves(
        task_titles=[get_task_record(task).title for task in tasks],
        column_count=choose_column_count(tasks),
        legend=[
            LegendEntry(
                style.titles[m], style.get_colour(m), _format_dashes(style, m), m in visible
            )
            for m in methods
        ],
        seeds=sorted({int(seed) for curve in curves.values() for seed in curve.seeds}),
        data=_compress(json.dumps(panels, separators=(",", ":"), allow_nan=False).encode()),
    )


@cache
def load_plotting_library() -> str:
    """Return plotly.js, compressed. The page unpacks it when the first plot comes into view."""
    return _compress((files("plotly") / "package_data/plotly.min.js").read_bytes())


def _serialise_curve(curve: MeanCurve | None) -> dict[str, object] | None:
    if curve is None:
        return None
    magnitude = np.abs(curve.scores).max() or 1
    decimals = _SIGNIFICANT_DIGITS - int(np.ceil(np.log10(magnitude)))
    values = {"scores": curve.scores, "mean": curve.mean.value}
    if len(curve.seeds) > 1:
        values |= {"low": curve.mean.low, "high": curve.mean.high}
    return {
        "steps": curve.steps.round(1).tolist(),
        "seeds": list(map(str, curve.seeds)),
        **{name: array.round(decimals).tolist() for name, array in values.items()},
    }


def _format_dashes(style: Style, method: str) -> str:
    dashes = style.get_line_options(method)["linestyle"]
    return "" if dashes == "-" else ",".join(f"{2 * length:g}px" for length in dashes[1])


def _compress(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
