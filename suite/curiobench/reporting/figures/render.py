"""Draw a grid's figures and render each as PNG and PDF."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from PIL import Image, PngImagePlugin

from curiobench.analysis.ranking import Summary
from curiobench.errors import make_unknown_name_error
from curiobench.reporting.figures import aggregates, classics, curves, maps, metrics, pyramid
from curiobench.reporting.parallel import run_jobs
from curiobench.reporting.style import Drawing, PlotFunction, Style, use_rc_settings

DOTS_PER_INCH = 200

PLOT_FUNCTIONS: dict[str, PlotFunction] = {
    "curves": curves.plot_curves,
    "rooms": curves.plot_rooms,
    "mountain-car": curves.plot_mountain_car,
    "visits": maps.plot_visits,
    "pyramid": pyramid.plot_pyramid,
    "bandit": classics.plot_bandit,
    "rnd-mnist": classics.plot_rnd_mnist,
    "information-gain": classics.plot_information_gain,
    "learning-progress": classics.plot_learning_progress,
    "playroom": classics.plot_playroom,
}


@dataclass(frozen=True)
class RenderedFigure:
    """A figure's file stem, caption and file contents."""

    name: str
    caption: str
    png: bytes
    pdf: bytes
    size: tuple[int, int]  # of the PNG, in pixels


def render_figures(
    summary: Summary, style: Style, *, with_metrics: bool = False, source: str = ""
) -> list[RenderedFigure]:
    """Render the experiment's own figures, then the aggregate ones if it has several tasks.

    `with_metrics` appends the figure of the agents' entropy and the bonuses' metrics. `source`
    names the origin of the runs in each file's metadata.
    """
    jobs = [
        partial(_render_figure, name, plot, source)
        for name, plot in _list_plots(summary, style, with_metrics)
    ]
    with use_rc_settings():
        # The last figure is the slowest, so it starts first.
        return list(filter(None, run_jobs(jobs[::-1])))[::-1]


def _list_plots(
    summary: Summary, style: Style, with_metrics: bool
) -> list[tuple[str, Callable[[], Drawing | None]]]:
    plots: list[tuple[str, Callable[[], Drawing | None]]] = []
    for name in summary.grid.experiment.figures:
        if ":" not in name and name not in PLOT_FUNCTIONS:
            raise make_unknown_name_error("figure", name, PLOT_FUNCTIONS)
        plot: PlotFunction = PLOT_FUNCTIONS.get(name) or resolve_name(name)
        stem = name.rpartition(":")[2].replace("_", "-")
        plots.append((stem, partial(plot, summary.grid, style)))
    if len(summary.grid.tasks) > 1 or not summary.grid.ends.all():
        plots.append(("aggregates", partial(aggregates.plot_aggregates, summary, style)))
        plots.append(("profiles", partial(aggregates.plot_profiles, summary, style)))
    if with_metrics:
        plots.append(("metrics", partial(metrics.plot_metrics, summary.grid, style)))
    return plots


def _render_figure(
    name: str, plot: Callable[[], Drawing | None], source: str
) -> RenderedFigure | None:
    if (drawing := plot()) is None:
        return None
    figure = drawing.figure
    figure.set_dpi(DOTS_PER_INCH)
    for axes in figure.axes:
        # The ticks already bound a spine, and measuring it would recompute them.
        axes.spines[:].set_in_layout(False)
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)  # an automatic position is measured at every draw
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    png, pdf = io.BytesIO(), io.BytesIO()
    metadata = PngImagePlugin.PngInfo()
    if source:
        metadata.add_text("Source", source)
    # A palette makes the file a third of the size. The faster octree would erase pale bands.
    image.quantize(method=Image.Quantize.MEDIANCUT).save(png, "PNG", pnginfo=metadata)
    figure.set_layout_engine(None)  # solving the layout again would double the time
    FigureCanvasPdf(figure).print_pdf(
        pdf, metadata={"CreationDate": None, "Subject": source or None}
    )
    return RenderedFigure(name, drawing.caption, png.getvalue(), pdf.getvalue(), image.size)
