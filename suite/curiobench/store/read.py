"""Read results directories into DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import pandas as pd

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.store.duplicates import drop_duplicate_runs
from curiobench.store.files import list_parquet_names, list_table_files, read_table
from curiobench.store.index import check_format
from curiobench.store.plans import (
    drop_unfinished_plans,
    find_abandoned_methods,
    read_plans,
    select_newest_plans,
)
from curiobench.store.protocol import RunProtocol
from curiobench.store.run_files import read_failures
from curiobench.store.schema import CELL as CELL
from curiobench.store.schema import RUN as RUN
from curiobench.store.schema import is_on_gpu as is_on_gpu

_ALIAS_SUFFIX = " again"  # of the id of a run whose method has an alias


def baselines_folder() -> Path:
    """Return the results directory of the stored baselines."""
    return Path(str(files("curiobench_baselines")))


@dataclass(frozen=True)
class Results:
    """The finished runs of some directories. Tables other than `runs` are read on first use.

    Attributes:
        directories: The results directories.
        runs: One row for each task, method and seed. `directory` is an index in `directories`,
            and `file` is the name of the run's file in each table.
        aliases: New names for methods of the first directory.
        replicated_runs: Descriptions of the runs that were chosen over a differing replicate.
    """

    directories: tuple[Path, ...]
    runs: pd.DataFrame
    aliases: Mapping[str, str] = field(default_factory=dict)
    replicated_runs: Sequence[str] = ()

    def filter_methods(self, methods: Iterable[str]) -> "Results":
        """Return these methods' runs and plans, as if the directories held nothing else."""
        methods = list(methods)
        return _set_plans(
            replace(self, runs=self.runs[self.runs["method"].isin(methods)]),
            self.plans[self.plans["method"].isin(methods)],
            {m: reason for m, reason in self.abandoned_methods.items() if m in methods},
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self._read_rows("curves").sort_values([*RUN, "step"], ignore_index=True)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._read_rows("metrics")

    @cached_property
    def episodes(self) -> pd.DataFrame:
        return self._read_rows("episodes")

    @cached_property
    def plans(self) -> pd.DataFrame:
        """The runs and budgets that each experiment should hold: each cell's newest plan.

        The unfinished plans of a failed or replaced version of a plug-in do not count.
        """
        plans = drop_unfinished_plans(self._all_plans, self.runs, self._abandonment_reasons)
        return select_newest_plans(plans)

    @cached_property
    def abandoned_methods(self) -> dict[str, str]:
        """The failed or replaced methods that completed no plan, each with the reason."""
        planned = set(self.plans["method"])
        return {
            method: reason
            for method, reason in self._abandonment_reasons.items()
            if method not in planned
        }

    @property
    def notes(self) -> list[str]:
        """Sentences on what the directories hold that a report leaves out."""
        notes = []
        if abandoned := self.abandoned_methods:
            methods = format_list(f"{method} ({reason})" for method, reason in abandoned.items())
            notes.append(f"Unfinished methods that are left out: {methods}.")
        if self.replicated_runs:
            notes.append(
                "These runs were trained more than once, on a GPU or with different hardware or "
                f"software, and one copy of each is used: {format_list(self.replicated_runs)}."
            )
        return notes

    @cached_property
    def _all_plans(self) -> pd.DataFrame:
        return pd.concat(map(read_plans, self.directories), ignore_index=True)

    @cached_property
    def _abandonment_reasons(self) -> dict[str, str]:
        failed = {name for directory in self.directories for name in read_failures(directory)}
        return find_abandoned_methods(self._all_plans, self.runs, failed)

    def _read_rows(self, table: str) -> pd.DataFrame:
        parts = []
        for index, directory in enumerate(self.directories):
            rows = _read_run_rows(directory, table, self.runs[self.runs["directory"] == index])
            parts.append(rows if index else _apply_aliases(rows, self.aliases))
        return pd.concat(parts, ignore_index=True)


def _read_run_rows(directory: Path, table: str, runs: pd.DataFrame) -> pd.DataFrame:
    exists = runs["file"].isin(list_parquet_names(directory, table))
    paths = f"{directory}/{table}/" + runs["file"]
    if not exists.all() and table != "episodes":
        raise CuriobenchError(
            f"Missing files: {format_list(sorted(set(paths[~exists])))}. Restore them, or repeat "
            "the command that wrote them."
        )
    ids = runs["run"].str.removesuffix(_ALIAS_SUFFIX)
    has_own_file = runs["file"] == ids + ".parquet"
    parts = [read_table(table, sorted(paths[exists & has_own_file])).to_pandas()]
    # A file of several runs may also hold a run whose chosen copy is in another file.
    is_shared = exists & ~has_own_file
    for path, file_ids in ids[is_shared].groupby(paths[is_shared].to_numpy()):
        rows = read_table(table, [str(path)]).to_pandas()
        parts.append(rows[rows["run"].isin(file_ids)])
    return pd.concat(parts, ignore_index=True)


def _apply_aliases(rows: pd.DataFrame, aliases: Mapping[str, str]) -> pd.DataFrame:
    if not aliases:
        return rows
    if "run" in rows:
        has_alias = rows["method"].isin(aliases)
        rows = rows.assign(run=rows["run"].mask(has_alias, rows["run"] + _ALIAS_SUFFIX))
    return rows.assign(method=rows["method"].replace(dict(aliases)))


def _set_plans(results: Results, plans: pd.DataFrame, abandoned: dict[str, str]) -> Results:
    """Fill the cached properties of `results`, so that they are not read from its directories."""
    vars(results).update(plans=plans, abandoned_methods=abandoned)
    return results


def concatenate_results(
    first: Results, second: Results, aliases: Mapping[str, str] | None = None
) -> Results:
    """Return the runs and plans of both, which share no cell once `aliases` renames `first`'s."""
    aliases = aliases or {}
    second_runs = second.runs.assign(directory=second.runs["directory"] + len(first.directories))
    runs = pd.concat([_apply_aliases(first.runs, aliases), second_runs], ignore_index=True)
    return _set_plans(
        Results((*first.directories, *second.directories), runs, aliases),
        pd.concat([_apply_aliases(first.plans, aliases), second.plans], ignore_index=True),
        second.abandoned_methods
        | {aliases.get(m, m): reason for m, reason in first.abandoned_methods.items()},
    )


def merge_with_baselines(own: Results, baselines: Results) -> tuple[Results, list[str]]:
    """Return one directory's runs together with the baselines, and its methods' names there.

    A method that has a baseline's name is renamed, so that the two are compared and not combined.
    """
    shared_names = set(baselines.runs["method"]).intersection(own.runs["method"])
    aliases = {method: f"{method} (yours)" for method in shared_names}
    results = concatenate_results(own, baselines, aliases)
    check_protocols(results.runs)
    return results, [aliases.get(method, method) for method in own.runs["method"].unique()]


def read(folders: Sequence[str | Path] = (), *, allow_empty: bool = False) -> Results:
    """Open results directories.

    Args:
        folders: The directories. By default, the stored baselines.
        allow_empty: Accept a directory that holds no finished run.

    Returns:
        Their finished runs. Of several copies of a run, the longest is used.

    Raises:
        CuriobenchError: A directory is missing, empty or corrupt; runs of one task or cell have
            different protocols; or two different runs have one task, method and seed.
    """
    directories = tuple(map(Path, folders)) or (baselines_folder(),)
    frames = []
    for index, directory in enumerate(directories):
        if not directory.is_dir():
            raise CuriobenchError(f"There is no results directory at {directory}.")
        runs = read_table("runs", list_table_files(directory, "runs"), with_file=True).to_pandas()
        if runs.empty and not allow_empty:
            raise CuriobenchError(f"{directory} holds no finished run.")
        check_format(runs["format_version"], directory)
        names = runs.pop("__filename").str.replace(r"(?s).*/", "", regex=True)
        frames.append(runs.assign(directory=index, file=names))
    runs = pd.concat(frames, ignore_index=True)
    check_protocols(runs)
    runs, replicated = drop_duplicate_runs(runs, directories)
    return Results(directories, runs, replicated_runs=describe_runs(replicated))


def check_protocols(runs: pd.DataFrame) -> None:
    """Raise if runs of one task differ in its settings, or runs of one cell in any setting."""
    distinct = runs.drop_duplicates([*CELL, "protocol"])
    with_task_settings = distinct[distinct["protocol"].str.contains('"task.', regex=False)]
    for rows, keys, prefix in ((with_task_settings, ["task"], "task."), (distinct, CELL, "")):
        for names, texts in rows.groupby(keys)["protocol"]:
            first, *others = map(RunProtocol.from_json, texts)
            for other in others:
                if difference := first.describe_difference(other, prefix, ("one run", "another")):
                    raise CuriobenchError(
                        f"Runs of {' with '.join(map(str, names))} follow different protocols and "
                        f"cannot be compared: {difference}."
                    )


def load(folder: str | Path | None = None) -> pd.DataFrame:
    """Load learning curves.

    Args:
        folder: A results directory. By default, the stored baselines.

    Returns:
        One row for each run and bin: `task`, `method`, `seed`, `step`, `score`, `episodes` and
        `score_sum`. `score` is the mean over the `episodes` that ended in the bin up to `step`.

    Raises:
        CuriobenchError: The directory holds no finished run, or runs that cannot be combined.
    """
    curves = read([] if folder is None else [folder]).curves
    return curves[[*RUN, "step", "score", "episodes", "score_sum"]]


def describe_runs(runs: pd.DataFrame) -> list[str]:
    rows = zip(runs["task"], runs["method"], runs["seed"], strict=True)
    return [f"{method} on {task}, seed {seed}" for task, method, seed in rows]
