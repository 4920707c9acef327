"""Figures that repeat their panels for groups of methods, so that no panel has too many lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from curiobench.analysis.task_groups import get_series
from curiobench.arithmetic import ceil_div
from curiobench.formatting import format_list
from curiobench.reporting.style import PAGE_WIDTH, Drawing, Style, add_panels, panels

MAX_LINES = 7
_MAX_PANELS = 36
_MIN_GROUP_LIMIT = 4  # so that every registered experiment is drawn completely
_MAX_ROW_HEIGHT = 1.4  # inches, if there are several groups of several rows


@dataclass(frozen=True)
class MethodGroup:
    """At most `MAX_LINES` methods, and the panels to draw them in."""

    methods: list[str]
    style: Style
    axes: list[Axes]


class SmallMultiples:
    """A figure with the same panels and a legend for each group of methods.

    The first method, by default the agent without a bonus, and the highlighted one are in every
    group. The other arguments are those of `panels`.
    """

    def __init__(
        self,
        style: Style,
        methods: Sequence[str],
        count: int,
        columns: int = 3,
        height: float = 1.75,
        **options: Any,
    ) -> None:
        fixed = [method for method in methods if method in (methods[0], style.highlight)]
        others = [method for method in methods if method not in fixed]
        capacity = MAX_LINES - len(fixed)
        limit = capacity * max(_MIN_GROUP_LIMIT, _MAX_PANELS // count)
        others, omitted = others[:limit], others[limit:]
        self._fixed_titles = [style.titles[method] for method in fixed]
        self._omitted_titles = [style.titles[method] for method in omitted]
        if len(others) <= capacity:
            self.figure, axes = panels(count, columns, height, **options)
            self.groups = [MethodGroup(list(methods), style, axes)]
            style.legend(self.figure, methods)
            return
        group_count = ceil_div(len(others), capacity)
        edges = [index * len(others) // group_count for index in range(group_count + 1)]
        parts = [others[start:stop] for start, stop in pairwise(edges)]
        group_columns = 2 if count == 1 else 1
        group_rows = ceil_div(group_count, group_columns)
        self.figure = Figure(layout="constrained")
        subfigures = self.figure.subfigures(group_rows, group_columns, squeeze=False).flat
        self.groups, legend_heights = [], []
        for subfigure, part in zip(subfigures, parts, strict=False):
            group_methods = [*fixed, *part]
            group_style = style.select_methods(group_methods)
            axes = add_panels(subfigure, count, columns, **options)
            self.groups.append(MethodGroup(group_methods, group_style, axes))
            size = group_style.add_legend(subfigure, group_methods, PAGE_WIDTH / group_columns)
            legend_heights.append(size[1])
        row_height = height if count <= columns else min(height, _MAX_ROW_HEIGHT)
        group_height = row_height * ceil_div(count, columns) + max(legend_heights)
        self.figure.set_size_inches(PAGE_WIDTH, group_rows * group_height)

    def make_drawing(self, caption: str) -> Drawing:
        """Give each panel the same y range in all groups, and describe the groups in `caption`."""
        if len(self.groups) > 1:
            for copies in zip(*(group.axes for group in self.groups), strict=True):
                lows, highs = zip(*(axes.get_ylim() for axes in copies), strict=True)
                for axes in copies:
                    axes.set_ylim(min(lows), max(highs))
            caption += (
                f" The methods are drawn in {len(self.groups)} groups, each with "
                f"{' and '.join(self._fixed_titles)} for reference."
            )
        return Drawing(self.figure, caption + describe_omitted_methods(self._omitted_titles))


def describe_omitted_methods(titles: Sequence[str]) -> str:
    """Return a sentence to append to a caption, or "" if `titles` is empty."""
    return f" Not drawn, unless selected with --method: {format_list(titles)}." if titles else ""


def choose_column_count(tasks: Sequence[str]) -> int:
    """Return how many panels of `tasks` share a row, so that a density series fills one."""
    has_two_pairs = len(tasks) == 4 and get_series(tasks[0]) != get_series(tasks[2])
    return 2 if has_two_pairs else min(len(tasks), 3)
