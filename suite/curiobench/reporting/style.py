"""What all figures have in common: the plot function type, rc settings and method colours."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from curiobench.analysis.grid import Grid
from curiobench.analysis.intervals import BAND_RESAMPLES, Estimate, bootstrap, compute_mean
from curiobench.analysis.method_names import make_method_titles
from curiobench.arithmetic import ceil_div
from curiobench.registry import AGENTS, BONUSES, EXPERIMENTS, METHODS

PAGE_WIDTH = 6.75  # inches of text on a two-column page
COLUMN_WIDTH = 3.3
BANDS = "Lines are means over seeds, with 95% bootstrap bands."

# Paul Tol's muted and vibrant schemes, and Okabe and Ito's, all made for colour-blind readers.
# No palette has 16 such colours, so later methods reuse them with dashes.
_COLOURS = ("#0077BB", "#33BBEE", "#EE7733", "#DDCC77", "#117733", "#AA4499", "#882255", "#44AA99")
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
LineStyle = tuple[str, Any]  # a colour and a matplotlib dash pattern
# The bonuses of the largest experiment come first, so that its neighbours differ in colour.
_LARGEST_EXPERIMENT = max(EXPERIMENTS.values(), key=lambda experiment: len(experiment.methods))
_NO_BONUS_COLOUR = "#777777"
_HIGHLIGHT_COLOUR = "#000000"


@dataclass(frozen=True)
class Drawing:
    """The result of a plot function.

    Attributes:
        figure: The matplotlib figure.
        caption: What it shows. The report appends the seeds, the budget and the rerun command.
    """

    figure: Figure
    caption: str


class Style:
    """Labels, colours and lines for the methods of one grid."""

    def __init__(
        self,
        methods: Sequence[str],
        highlight: str | None = None,
        line_styles: Mapping[str, LineStyle] | None = None,
        titles: Mapping[str, str] | None = None,
    ) -> None:
        self.highlight = highlight
        self.titles = titles or make_method_titles(methods, {})
        self._line_styles = line_styles or assign_line_styles([methods], highlight)
        self._uses_dashes = len({self.get_colour(method) for method in methods}) < len(methods)
        self._has_many_methods = len(methods) > 5

    def select_methods(self, methods: Sequence[str]) -> "Style":
        """Return the style of a panel that has only `methods`."""
        return Style(methods, self.highlight, self._line_styles, self.titles)

    def get_colour(self, method: str) -> str:
        return self._line_styles[method][0]

    def get_line_options(self, method: str) -> dict[str, Any]:
        """Return keyword arguments for `Axes.plot`. Lines are solid if all colours differ."""
        colour, dashes = self._line_styles[method]
        dashes = dashes if self._uses_dashes else "-"
        width, order = (2.0, 4) if method == self.highlight else (1.2, 3)
        return {"color": colour, "linestyle": dashes, "linewidth": width, "zorder": order}

    def get_band_opacity(self, method: str) -> float:
        """Return a band's alpha, which is lower in a figure with many methods."""
        return 0.12 if self._has_many_methods and method != self.highlight else 0.16

    def draw_band(self, axes: Axes, method: str, x: np.ndarray, estimate: Estimate) -> None:
        """Draw a curve and its interval."""
        marker = "o" if len(x) < 3 else ""
        axes.plot(x, estimate.value, marker=marker, markersize=3, **self.get_line_options(method))
        colour = self.get_colour(method)
        opacity = self.get_band_opacity(method)
        axes.fill_between(x, estimate.low, estimate.high, color=colour, alpha=opacity, linewidth=0)

    def mean_curve(self, axes: Axes, method: str, x: np.ndarray, seeds: np.ndarray) -> None:
        """Draw the mean of `seeds`, shaped (seeds, len(x)), with its band."""
        self.draw_band(axes, method, x, bootstrap(compute_mean, [seeds.T], BAND_RESAMPLES))

    def legend(self, figure: Figure, methods: Sequence[str]) -> None:
        """Add a legend of `methods` below the panels, and increase the figure's height for it."""
        width, height = figure.get_size_inches()
        min_width, legend_height = self.add_legend(figure, methods, width)
        figure.set_size_inches(max(width, min_width), height + legend_height)

    def add_legend(
        self, figure: FigureBase, methods: Sequence[str], width: float
    ) -> tuple[float, float]:
        """Add a legend for `width` inches, and return its minimum width and its height."""
        line_length = 44 if width > PAGE_WIDTH / 2 else 38
        labels = [wrap_label(self.titles[method], line_length) for method in methods]
        longest = max(len(line) for label in labels for line in label.splitlines() or [""])
        columns = int(np.clip(width // (0.6 + 0.056 * longest), 1, len(labels)))
        rows = ceil_div(len(labels), columns)
        lines = rows * max(label.count("\n") + 1 for label in labels)
        handles = [Line2D([], [], **self.get_line_options(method)) for method in methods]
        figure.legend(
            handles, labels, loc="outside lower center", ncols=ceil_div(len(labels), rows)
        )
        # A word is never broken, so it must fit.
        return 0.6 + 0.07 * longest, 0.1 + 0.16 * lines


# A name "module:function" in `Experiment.figures` loads one. It may return None to draw nothing.
PlotFunction = Callable[[Grid, Style], Drawing | None]


def wrap_label(text: str, width: int) -> str:
    """Wrap `text` at spaces, and escape dollar signs, which would start mathtext."""
    wrapped = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
    return wrapped.replace("$", r"\$")


def panels(
    count: int, columns: int = 3, height: float = 1.75, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Create a figure that is one text column wide for one panel column, and else a page wide.

    Args:
        count: The number of panels.
        columns: The maximum number of panels in a row.
        height: The height of a row, in inches.
        **options: Passed to `Figure.subplots`, such as `sharey=True`.

    Returns:
        The figure, and its panels in reading order.
    """
    width = COLUMN_WIDTH if min(columns, count) == 1 else PAGE_WIDTH
    figure = Figure(figsize=(width, height * ceil_div(count, columns) + 0.15), layout="constrained")
    return figure, add_panels(figure, count, columns, **options)


def add_panels(figure: FigureBase, count: int, columns: int, **options: Any) -> list[Axes]:
    """Add `count` panels to `figure` in rows of at most `columns`, and return them."""
    shape = ceil_div(count, columns), min(columns, count)
    axes = list(figure.subplots(*shape, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def progress_axis(axes: Axes, unit: str, end: float) -> None:
    """Make the x axis of `axes` run from 0 to `end`, labelled with `unit` and SI prefixes."""
    axes.set_xlim(0, end)
    axes.set_xlabel(unit.capitalize())
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


@contextmanager
def use_rc_settings() -> Iterator[None]:
    """Replace the user's matplotlibrc with the report's settings while drawing and saving."""
    settings: dict[Any, Any] = sns.axes_style("ticks") | {
        "font.family": "DejaVu Sans",  # ships with matplotlib, so files match across machines
        "font.size": 7.5,
        "axes.titlesize": 8,
        "axes.titley": 1.0,  # an automatic position is measured at every draw
        "legend.fontsize": 7.5,
        "legend.frameon": False,
        "legend.handlelength": 2.6,
        "legend.columnspacing": 1.2,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.linewidth": 0.6,
        "grid.color": "#e8e8e8",
        "grid.linewidth": 0.5,
        "xtick.major.size": 3,
        "ytick.major.size": 3,
        "xtick.major.width": 0.6,
        "ytick.major.width": 0.6,
        "patch.force_edgecolor": False,
        "pdf.fonttype": 42,  # publishers reject Type 3 fonts
    }
    with matplotlib.style.context(["default", settings]):
        yield


def assign_line_styles(
    groups: Sequence[Sequence[str]], highlight: str | None
) -> dict[str, LineStyle]:
    """Give each method one line style, unique within each of its `groups` while any are unused."""
    contrasting = _COLOURS[::2] + _COLOURS[1::2]  # adjacent palette colours have similar hues
    all_styles = [(colour, dashes) for dashes in _DASHES for colour in contrasting]
    line_styles: dict[str, LineStyle] = {highlight: (_HIGHLIGHT_COLOUR, "-")} if highlight else {}
    methods = dict.fromkeys(method for group in groups for method in group if method != highlight)
    for method in sorted(methods, key=lambda method: _get_registered_line_style(method) is None):
        used = {line_styles.get(other) for group in groups if method in group for other in group}
        candidates = (_get_registered_line_style(method), *all_styles)
        unused = (candidate for candidate in candidates if candidate and candidate not in used)
        line_styles[method] = next(unused, all_styles[len(line_styles) % len(all_styles)])
    return line_styles


def _get_registered_line_style(method: str) -> LineStyle | None:
    """Return a line style whose colour depends on the bonus, and its dashes on the agent."""
    if method not in METHODS or not AGENTS[METHODS[method].agent].takes_bonus:
        return None
    record = METHODS[method]
    agent_index = list(AGENTS).index(record.agent)
    if record.bonus is None:
        return _NO_BONUS_COLOUR, _DASHES[agent_index % len(_DASHES)]
    bonuses = sorted(BONUSES, key=lambda bonus: f"ppo+{bonus}" not in _LARGEST_EXPERIMENT.methods)
    palette_cycle, colour_index = divmod(bonuses.index(record.bonus), len(_COLOURS))
    return _COLOURS[colour_index], _DASHES[(palette_cycle + agent_index) % len(_DASHES)]
