"""`report`: write the figures, tables and page of results directories."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from curiobench.analysis.claims import ALL_CLAIMS, NOT_RUN, evaluate_claims
from curiobench.analysis.file_methods import match_stored_methods
from curiobench.analysis.method_names import LabelAssignments, parse_labels, select_methods
from curiobench.analysis.ranking import Summary, check_metric
from curiobench.analysis.selection import make_experiment_grids
from curiobench.errors import CuriobenchError
from curiobench.parsing import parse_names
from curiobench.registry import EXPERIMENTS
from curiobench.registry.experiment_file import (
    ExperimentFile,
    is_experiment_file,
    read_experiment_file,
)
from curiobench.reporting.captions import format_experiment_command
from curiobench.reporting.claim_table import make_claim_table
from curiobench.reporting.page import DEFAULT_REPORT_DIRECTORY, Report, write_report
from curiobench.store.read import read


def report(
    folders: Sequence[str | Path] | str | Path = (),
    out: str | Path | None = None,
    *,
    methods: Sequence[str] = (),
    tasks: Sequence[str] = (),
    labels: LabelAssignments = (),
    partial: bool = False,
    metric: str = "auc",
) -> Report:
    """Write the figures, tables and page of results directories.

    Args:
        folders: The results directories. Default: the stored baselines. An experiment's TOML file
            among them gives the methods, tasks and labels, and by default the directory.
        out: The output directory. Default: reports/fresh, or its subdirectory with the name of
            the first results directory.
        methods: The methods to show, in this order; a plug-in's hash may be omitted. Each is tested
            against the first, and Holm's correction covers those tests. Default: all.
        tasks: The tasks to show. Default: all.
        labels: Display names, as METHOD=NAME texts or as a dictionary by method.
        partial: Use only the seeds that every cell has finished.
        metric: What ranks and verdicts use: "auc" or "final". An experiment in which a run has
            no curve always uses "final".

    Returns:
        The page's path, each experiment's ranking and notes, and the baseline set's version.

    Raises:
        CuriobenchError: A name is unknown, a planned run is missing and `partial` is false, or
            `out` holds a file of the report's name that curiobench did not write.
    """
    check_metric(metric)
    file, directories = _split_paths([folders] if isinstance(folders, str | Path) else folders)
    results = read(directories, allow_empty=not directories)
    tasks = parse_names(tasks)
    available_methods = list(dict.fromkeys([*results.runs["method"], *results.plans["method"]]))
    display_names: dict[str, str] = {}
    if file:
        file_names = match_stored_methods(file, results, partial=partial or bool(methods))
        display_names = {method: name for method, name in file_names.items() if name}
        available_methods = list(file_names)
        methods, tasks = methods or available_methods, tasks or file.tasks
    methods = select_methods(methods, available_methods)
    display_names |= parse_labels(labels, methods or available_methods)
    grids = make_experiment_grids(
        results, partial=partial, tasks=tasks, methods=methods, display_names=display_names
    )
    # A selection would shrink the family of claims that Holm's correction covers.
    is_selection = bool(methods or tasks)
    claim_results = [] if is_selection else evaluate_claims(ALL_CLAIMS, grids)
    not_run = []
    if directories:
        out = out or DEFAULT_REPORT_DIRECTORY / directories[0].resolve().name
        claim_results = [result for result in claim_results if result.verdict != NOT_RUN]
    elif not is_selection:
        reported_ids = {grid.experiment.id for grid in grids}
        not_run = [
            (experiment.title, *format_experiment_command(experiment))
            for experiment in EXPERIMENTS.values()
            if experiment.id not in reported_ids
        ]
    return write_report(
        [Summary(grid, requested_metric=metric) for grid in grids],
        Path(out or DEFAULT_REPORT_DIRECTORY),
        claims=make_claim_table(claim_results) if claim_results else None,
        command=shlex.join(["curiobench", "run", str(file.path)]) if file else "",
        is_stored=not directories,
        is_selection=is_selection,
        not_run=not_run,
    )


def _split_paths(paths: Sequence[str | Path]) -> tuple[ExperimentFile | None, list[Path]]:
    """Return the experiment file among `paths`, if any, and the results directories."""
    file_paths = [path for path in paths if is_experiment_file(path)]
    directories = [Path(path) for path in paths if path not in file_paths]
    if not file_paths:
        return None, directories
    if len(file_paths) > 1:
        raise CuriobenchError(f"A report takes one experiment file, got {len(file_paths)}.")
    file = read_experiment_file(file_paths[0])
    if not directories and not file.results_directory.is_dir():
        raise CuriobenchError(
            f"There is no results directory at {file.results_directory}. Train the runs with "
            f"`curiobench run {file.path}`, or name their directory after the file."
        )
    return file, directories or [file.results_directory]
