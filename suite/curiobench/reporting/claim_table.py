"""The table of claims: each source's result, the test, its outcome and the controls."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from curiobench.analysis.claims import NOT_RUN, SMALLER, ClaimResult
from curiobench.analysis.verdicts import ALPHA
from curiobench.registry.hypotheses import Cell
from curiobench.reporting import claim_text
from curiobench.reporting.captions import format_cells_command
from curiobench.reporting.table_writers import ReportTable

_CAPTION = (
    "Published claims. Each test was registered before its runs, except for the revisions that a "
    "row names. The thresholds are ours. Reproduced: the effect is "
    "significant and its mean meets the threshold. Smaller than claimed: the threshold is "
    "rejected. Reversed: the opposite effect is significant. Inconclusive: a control fails. Each p "
    f"is one-sided, Holm-corrected within an experiment, and significant up to {ALPHA}. Scores are "
    "normalised where a task has bounds."
)


def make_claim_table(results: Sequence[ClaimResult]) -> ReportTable:
    """Return one row for each result, with the claims that were not run last."""
    data = pd.DataFrame(map(_make_row, sorted(results, key=lambda item: item.verdict == NOT_RUN)))
    commands = ("Run: " + data["command"] + " (" + data["cost"] + ").").where(data["command"] != "")
    columns = {
        "Claim": [data["statement"] + ".", data["source"] + ":", data["reported"]],
        "Verdict": [data["verdict"]],
        "Test": [data["test"], data["differs"], data["revised"]],
        "Result": [data["result"], data["control"], commands.fillna("")],
    }
    text = {
        heading: [" ".join(filter(None, texts)) for texts in zip(*parts, strict=True)]
        for heading, parts in columns.items()
    }
    return ReportTable("claims", "Claims", _CAPTION, data, pd.DataFrame(text))


def _make_row(result: ClaimResult) -> dict[str, object]:
    claim = result.claim
    evidence = result.evidence
    command, cost = _format_missing_runs(result)
    p_alternative, p = _select_p_value(result)
    steps, unit = claim_text.get_measured_steps(claim, evidence)
    return {
        "claim": claim.id,
        "statement": claim.statement,
        "source": claim.source,
        "reported": claim.reported + ("" if claim.confirmed else " (Not checked in the source.)"),
        "test": claim_text.describe_test(claim, evidence),
        "differs": claim.differs,
        "verdict": result.verdict,
        "result": claim_text.describe_result(result),
        "ours": evidence.method_mean if evidence else np.nan,
        "theirs": evidence.baseline_mean if evidence else np.nan,
        "p": p,
        "experiment": evidence.samples[0].grid.id if evidence else claim.experiment,
        "command": command,
        "cost": cost,
        "threshold": evidence.threshold if evidence else np.nan,
        "p_alternative": p_alternative,
        "step": max(steps),
        "unit": unit,
        "paired": result.paired,
        "control": claim_text.describe_controls(result),
        "revised": claim.revised,
    }


def _select_p_value(result: ClaimResult) -> tuple[str, float]:
    """Return the alternative and p-value that decide the verdict, else the observed direction's."""
    p_values = list(claim_text.list_p_values(result).items()) or [("", np.nan)]
    return p_values[-1] if result.verdict == SMALLER else p_values[0]


def _format_missing_runs(result: ClaimResult) -> tuple[str, str]:
    """Return the command for the missing runs of a claim and its controls, and its cost."""
    claim = result.claim
    cells_by_experiment: dict[str, list[Cell]] = defaultdict(list)
    if result.evidence is None:
        cells_by_experiment[claim.experiment] += claim.cells
    for item in result.controls:
        if item.evidence is None:
            cells_by_experiment[item.control.experiment or claim.experiment] += item.control.cells
    commands = [format_cells_command(*item) for item in cells_by_experiment.items()]
    return (
        " && ".join(command for command, _ in commands),
        "; then ".join(cost for _, cost in commands),
    )
