"""The top of the page of the stored baselines: key figures, and the summary of the claims."""

from collections.abc import Sequence

import pandas as pd

from curiobench.analysis import claims as verdicts
from curiobench.analysis.ranking import Summary
from curiobench.registry.labels import MethodLabel
from curiobench.reporting.table_writers import ReportTable

# The README's figures, by file stem.
HEADLINE_FIGURES = ("quick-curves", "vizdoom-density-curves", "montezuma-rooms-rooms")

_LEADERBOARD_AGENT = "ppo"
_VERDICT_ORDER = (
    verdicts.REPRODUCED,
    verdicts.SMALLER,
    verdicts.NOT_SHOWN,
    verdicts.INCONCLUSIVE,
    verdicts.REVERSED,
    verdicts.NOT_RUN,
)


def select_leaderboard_methods(summaries: Sequence[Summary]) -> set[str]:
    """Return PPO and its bonuses, so that the rows differ only in the bonus."""
    methods = {method for summary in summaries for method in summary.grid.methods}
    return {method for method in methods if MethodLabel.parse(method).agent == _LEADERBOARD_AGENT}


def list_key_figures(
    summaries: Sequence[Summary], claims: ReportTable | None
) -> list[tuple[str, str]]:
    """Return pairs of a formatted number and what it counts."""
    if not summaries:
        return []
    runs = pd.concat(summary.grid.runs for summary in summaries).drop_duplicates("run")
    method_names = {MethodLabel.parse(method).name for method in runs["method"].unique()}
    key_figures = [
        (f"{len(runs):,}", "stored runs"),
        (f"{len(method_names):,}", "methods"),
        (f"{runs['task'].nunique():,}", "tasks"),
    ]
    if claims:
        counts = count_verdicts(claims.data)
        tested_count = len(claims.data) - counts.get(verdicts.NOT_RUN, 0)
        reproduced = f"{counts.get(verdicts.REPRODUCED, 0)} of {tested_count}"
        key_figures.append((reproduced, "tested claims reproduced"))
    return key_figures


def count_verdicts(claims: pd.DataFrame) -> dict[str, int]:
    """Return the number of `claims` with each verdict that occurs, most favourable first."""
    counts = claims["verdict"].value_counts()
    return {verdict: int(counts[verdict]) for verdict in _VERDICT_ORDER if verdict in counts}


def group_claims(claims: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split `claims` by original paper, the largest group first, each sorted by verdict."""
    claims = claims.sort_values("verdict", key=lambda c: c.map(_VERDICT_ORDER.index), kind="stable")
    groups = claims.groupby(claims["source"].str.partition(",")[0])
    return {str(paper): rows for paper, rows in sorted(groups, key=lambda group: -len(group[1]))}
