"""The figure of the rooms that runs entered in Montezuma's Revenge."""

import seaborn as sns
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from curiobench.analysis.grid import Grid
from curiobench.reporting.style import Drawing, Style, panels, wrap_label

# Level 1, from the top: each row's first room and its length. Rows are centred.
_PYRAMID_ROWS = ((0, 3), (3, 5), (8, 7), (15, 9))
_PYRAMID = {
    first + index: (index - length // 2, -row)
    for row, (first, length) in enumerate(_PYRAMID_ROWS)
    for index in range(length)
}


def plot_pyramid(grid: Grid, style: Style) -> Drawing | None:
    """Draw the rooms of Montezuma's Revenge, shaded by the fraction of seeds that entered each."""
    first_visits = grid.metric("first_visit")
    cells = [cell for cell in grid.cells if cell[0].startswith("montezuma")]
    if first_visits.empty or not cells:
        return None
    cells.sort(key=lambda cell: grid.methods.index(cell[1]))
    figure, axes = panels(len(cells), columns=3 if len(cells) in (3, 5, 6) else 2, height=1.5)
    scale = ScalarMappable(Normalize(0, 1), sns.color_palette("Blues", as_cmap=True))
    for panel, cell in zip(axes, cells, strict=True):
        rows = grid.cells[cell]
        seeds = first_visits[first_visits["row"].isin(rows)].groupby("key")["row"].nunique()
        for room, (x, y) in _PYRAMID.items():
            fraction = seeds.get(str(room), 0) / len(rows)
            colour = scale.cmap(float(fraction))
            panel.add_patch(
                Rectangle((x - 0.46, y - 0.46), 0.92, 0.92, fc=colour, ec="0.7", lw=0.5)
            )
            text_colour = "white" if fraction > 0.55 else "0.1" if fraction else "0.55"
            panel.text(x, y, str(room), ha="center", va="center", color=text_colour)
        title = wrap_label(style.titles[cell[1]], 34)
        panel.set(title=title, xlim=(-4.6, 4.6), ylim=(-3.6, 0.6), aspect="equal")
        panel.set_axis_off()
    figure.colorbar(scale, ax=axes, label="Seeds", format=PercentFormatter(1), shrink=0.8)
    caption = "The 24 rooms of level 1, shaded by the fraction of seeds that reached each."
    return Drawing(figure, f"{caption} Play starts in room 1.")
