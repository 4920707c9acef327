"""Rankings and standings as plain text, for the terminal."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from curiobench.analysis.caveats import describe_score_caveats
from curiobench.analysis.grid import Grid
from curiobench.analysis.ranking import METRIC_TITLES, Standing
from curiobench.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    format_p_value,
    format_table,
)

Row = Mapping[Hashable, Any]


def format_statistic_name(metric: str, is_normalised: bool) -> str:
    """Return the name of the statistic behind ranks and verdicts, as in "mean normalised AUC"."""
    return f"mean {'normalised ' if is_normalised else ''}{METRIC_TITLES[metric]}"


def list_metrics(grid: Grid, ranked_metric: str) -> list[str]:
    """Return the metrics that all runs of `grid` have, starting with `ranked_metric`."""
    return list(dict.fromkeys([ranked_metric, *(METRIC_TITLES if grid.ends.all() else ())]))


def format_difference(row: Row) -> str:
    """Return the difference of a row of `Summary.head_to_head`, with its interval."""
    return format_interval(row["difference"], row["difference_low"], row["difference_high"])


def format_speedup(row: Row) -> str:
    """Return a row's speed-up and its uncensored runs, as in "1.8x sooner (14/15, 27/30)"."""
    if pd.isna(row["speedup"]):
        return "–"
    counts = f"{row['reached']}/{row['runs']}, {row['against_reached']}/{row['against_runs']}"
    return f"{_format_ratio(row)} ({counts})"


def describe_correction(pairs: pd.DataFrame) -> str:
    """Return a sentence on the family of tests, which are the rows of `Summary.head_to_head`."""
    return f"Holm's correction covers this table's {format_count(len(pairs), 'comparison')}."


def format_ranking(ranking: pd.DataFrame, display_names: Mapping[str, str]) -> str:
    """Return `Summary.ranking` as a table, with the ranked metric in the first score column."""
    metrics = list(dict.fromkeys([ranking["metric"].iloc[0], "final"]))
    rows = [["Rank", "Method", *(f"Mean {METRIC_TITLES[metric]}" for metric in metrics)]]
    for row in ranking.to_dict("records"):
        scores = (format_interval(row[m], row[f"{m}_low"], row[f"{m}_high"]) for m in metrics)
        rows.append([row["rank"], display_names.get(row["method"], row["method"]), *scores])
    return format_table(rows, left_columns=2)


def format_report_location(page: Path, baseline_version: str | None) -> str:
    """Return a command's last lines: the version of the baselines it used, and the page's path."""
    version = f"Baseline set: {baseline_version}\n" if baseline_version else ""
    return f"{version}Report: {page}"


def format_standing(standing: Standing) -> str:
    """Return a method's rank, its per-task scores, a verdict for each baseline, and notes."""
    statistic = format_statistic_name(standing.metric, standing.grid.normalised)
    score = format_interval(standing.score, standing.score_low, standing.score_high)
    get_name = standing.grid.get_display_name
    ties = format_list(map(get_name, standing.ties), 30)
    lines = [
        f"{get_name(standing.method)} has rank {standing.rank} of {standing.out_of}, "
        f"with a {statistic} of {score}.",
        f"Tied (no significant difference) with: {ties or 'none'}.",
    ]
    pairs = standing.against.assign(against=standing.against["against"].map(get_name))
    by_strength = pairs.sort_values("difference", kind="stable").to_dict("records")
    if not pd.isna(by_strength[0]["speedup"]):
        lines.append(_describe_speedup(by_strength[0]))
    parts = [
        "\n".join(lines),
        _format_task_table(standing),
        f"{_format_verdict_table(standing, by_strength)}\n{describe_correction(pairs)}",
        "\n".join([*standing.grid.notes, *describe_score_caveats(standing.grid)]),
    ]
    return "\n\n".join(filter(None, parts))


def _format_ratio(row: Row) -> str:
    if not row["reached"]:
        return "never"
    ratio = max(row["speedup"], 1 / row["speedup"])
    if round(ratio, 1) == 1:
        return "equally soon"
    return f"{ratio:.1f}x {'sooner' if row['speedup'] > 1 else 'later'}"


def _describe_speedup(row: Row) -> str:
    target = f"the final score of {row['against']}"
    if not row["reached"]:
        return f"None of its {row['runs']} runs reaches {target}."
    return (
        f"It reaches {target} {_format_ratio(row)}: {row['reached']} of its {row['runs']} runs "
        f"do, and {row['against_reached']} of that method's {row['against_runs']}."
    )


def _format_task_table(standing: Standing) -> str:
    title = METRIC_TITLES[standing.metric]
    rows = [["Task", "AUC", "Final score", "Rank", f"Best other {title}"]]
    for row in standing.per_task.to_dict("records"):
        best_name = standing.grid.get_display_name(row["best_baseline"])
        best = f"{format_number(row['best_score'])} ({best_name})"
        rows.append(
            [row["task"], format_number(row["auc"]), format_number(row["final"]), row["rank"], best]
        )
    return format_table(rows, left_columns=5)


def _format_verdict_table(standing: Standing, pairs: list[dict[Hashable, Any]]) -> str:
    metrics = list_metrics(standing.grid, standing.metric)
    header = [
        "Against",
        f"Difference in {METRIC_TITLES[standing.metric]}",
        "Corrected p",
        *(f"Verdict on {METRIC_TITLES[metric]}" for metric in metrics),
    ]
    rows = [
        [
            row["against"],
            format_difference(row),
            format_p_value(row["p"]),
            *(row[f"{metric}_verdict"] for metric in metrics),
        ]
        for row in pairs
    ]
    if standing.against["speedup"].isna().all():
        return format_table([header, *rows], left_columns=len(header))
    header.append("Reaches its final score")
    rows = [[*texts, format_speedup(row)] for texts, row in zip(rows, pairs, strict=True)]
    return (
        f"{format_table([header, *rows], left_columns=len(header))}\n"
        "In parentheses: the runs that reach the score, of this method and of the other. "
        "The rest count as the full budget."
    )
