"""Write a report directory: the page, its figures and its tables."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import jinja2
import pandas as pd

from curiobench import __version__
from curiobench.analysis.baseline_set import find_baseline_version
from curiobench.analysis.caveats import describe_score_caveats
from curiobench.analysis.leaderboard import make_leaderboard
from curiobench.analysis.ranking import Summary
from curiobench.reporting.captions import describe_protocol, format_rerun_command
from curiobench.reporting.figures.render import DOTS_PER_INCH, RenderedFigure, render_figures
from curiobench.reporting.interactive_curves import (
    InteractiveCurves,
    load_plotting_library,
    make_interactive_curves,
)
from curiobench.reporting.leaderboard_table import (
    make_heat_map,
    make_leaderboard_table,
    make_top_table,
)
from curiobench.reporting.overview import (
    HEADLINE_FIGURES,
    count_verdicts,
    group_claims,
    list_key_figures,
    select_leaderboard_methods,
)
from curiobench.reporting.parallel import run_jobs
from curiobench.reporting.style import Style, assign_line_styles
from curiobench.reporting.table_writers import ReportTable, format_csv, make_file_name
from curiobench.reporting.tables import make_tables
from curiobench.store.outputs import check_outputs, write_outputs

DEFAULT_REPORT_DIRECTORY = Path("reports/fresh")

_PAGE_NAME = "index.html"
# What the repository keeps of the report on the stored baselines. .gitignore lists the same.
COMMITTED_NAMES = (_PAGE_NAME, "tables/claims.md", *(f"{name}.png" for name in HEADLINE_FIGURES))
_AGGREGATES_NAME = "aggregates.csv"
_AGGREGATE_COLUMNS = [
    "experiment",
    "method",
    "metric",
    "value",
    "low",
    "high",
    "normalised",
    "verified",
]


@dataclass(frozen=True)
class Report:
    """A report that has been written.

    Attributes:
        page: The path of index.html.
        rankings: For each experiment, a row per method, best first. docs/statistics.md lists the
            columns.
        notes: For each experiment, which runs were excluded, cut or not verified.
        display_names: The names that the user gave to methods, by label.
        baseline_version: The version of the stored baselines, if the report shows any of them.
    """

    page: Path
    rankings: dict[str, pd.DataFrame]
    notes: dict[str, list[str]]
    display_names: dict[str, str]
    baseline_version: str | None = None


@dataclass(frozen=True)
class _Section:
    id: str
    title: str
    protocol: str
    command: str
    notes: list[str]
    curves: InteractiveCurves | None
    figures: list[RenderedFigure]
    tables: list[ReportTable]
    table_files: dict[str, str]
    ranking: pd.DataFrame
    aggregates: pd.DataFrame


def check_report_directory(directory: Path) -> None:
    """Raise CuriobenchError if a report's main files would replace files of the user."""
    check_outputs(directory, [_PAGE_NAME, _AGGREGATES_NAME])


def write_report(
    summaries: Sequence[Summary],
    directory: Path,
    *,
    claims: ReportTable | None = None,
    command: str = "",
    is_stored: bool = False,
    is_selection: bool = False,
    not_run: Sequence[tuple[str, str, str]] = (),
) -> Report:
    """Write a page with a section for each of `summaries`, and its figures and tables.

    Args:
        summaries: The grids to report on.
        directory: The output directory.
        claims: The table of claims, if any.
        command: Replaces the rerun command in the captions.
        is_stored: Whether the runs are the stored baselines, which have no figure of metrics.
        is_selection: Whether the user selected methods or tasks. If not, the page of the stored
            baselines opens with an overview, and links to no file, as it is committed alone.
        not_run: The title, command and cost of each experiment that has no runs.
    """
    check_report_directory(directory)
    highlight = summaries[0].highlight if summaries else None
    line_styles = assign_line_styles([summary.grid.methods for summary in summaries], highlight)
    version = find_baseline_version(summary.grid for summary in summaries)
    is_overview = is_stored and not is_selection
    leaderboard = make_leaderboard(
        summaries, select_leaderboard_methods(summaries) if is_overview else None
    )
    for summary in summaries:
        _ = summary.grid.results.metrics  # read once, and not in each forked worker
    styles = [Style(s.grid.methods, highlight, line_styles, s.grid.titles) for s in summaries]
    sections = run_jobs(
        [
            partial(_make_section, summary, style, command, is_stored, version)
            for summary, style in zip(summaries, styles, strict=True)
        ]
    )
    tables = [claims] if claims else []
    if leaderboard:
        tables.append(make_leaderboard_table(leaderboard, version))
        if is_overview:
            tables.append(make_top_table(leaderboard, version))
    files: dict[str, bytes | str] = {_AGGREGATES_NAME: format_csv(_collect_aggregates(sections))}
    files |= _format_table_files(tables)
    for section in sections:
        files |= section.table_files
        for figure in section.figures:
            files |= {f"{figure.name}.png": figure.png, f"{figure.name}.pdf": figure.pdf}
    files[_PAGE_NAME] = _load_template().render(
        sections=sections,
        heat_map=leaderboard and make_heat_map(leaderboard, highlight),
        claims=claims,
        is_overview=is_overview,
        key_figures=list_key_figures(summaries, claims) if is_overview else [],
        not_run=not_run,
        baseline_version=version,
        plotting_library=load_plotting_library() if any(s.curves for s in sections) else "",
    )
    committed_names = [name for name in COMMITTED_NAMES if is_overview and name in files]
    write_outputs(directory, files, committed_names)
    sections_by_id = {s.grid.id: section for s, section in zip(summaries, sections, strict=True)}
    return Report(
        page=directory / _PAGE_NAME,
        rankings={name: section.ranking for name, section in sections_by_id.items()},
        notes={name: section.notes for name, section in sections_by_id.items()},
        display_names={m: name for s in summaries for m, name in s.grid.display_names.items()},
        baseline_version=version,
    )


def _make_section(
    summary: Summary, style: Style, command: str, is_stored: bool, baseline_version: str | None
) -> _Section:
    grid = summary.grid
    source = f"curiobench baseline set {baseline_version}" if baseline_version else ""
    title = grid.experiment.title
    tables = [replace(table, name=make_file_name(table.name)) for table in make_tables(summary)]
    return _Section(
        id=make_file_name(grid.id),
        title=title if grid.id == grid.experiment.id else f"{title}, further tasks",
        protocol=describe_protocol(grid),
        command=command or format_rerun_command(grid),
        notes=[*grid.notes, *describe_score_caveats(grid)],
        tables=tables,
        table_files=_format_table_files(tables),
        curves=make_interactive_curves(summary, style),
        # After the tables and curves, whose cached statistics the forked workers inherit.
        figures=[
            replace(figure, name=make_file_name(f"{grid.id}-{figure.name}"))
            for figure in render_figures(summary, style, with_metrics=not is_stored, source=source)
        ],
        ranking=summary.ranking,
        aggregates=summary.aggregates.merge(summary.ranking[["method", "verified"]]).assign(
            experiment=grid.id, normalised=grid.normalised
        ),
    )


def _format_table_files(tables: Sequence[ReportTable]) -> dict[str, str]:
    """Return the text of each of the tables' files, by its path in the report."""
    return {
        f"tables/{table.name}.{extension}": text
        for table in tables
        for extension, text in table.format_files().items()
    }


def _collect_aggregates(sections: Sequence[_Section]) -> pd.DataFrame:
    if not sections:
        return pd.DataFrame(columns=_AGGREGATE_COLUMNS)
    return pd.concat(section.aggregates for section in sections)[_AGGREGATE_COLUMNS]


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("curiobench.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.globals |= {
        "dots_per_inch": DOTS_PER_INCH,
        "headline_figures": HEADLINE_FIGURES,
        "package_version": __version__,
        "count_verdicts": count_verdicts,
        "group_claims": group_claims,
    }
    return environment.get_template("page.html")
