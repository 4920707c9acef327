"""Describe a claim's test, result and controls in sentences that every table format uses."""

import numpy as np

from curiobench.analysis.claim_samples import (
    CellSample,
    Evidence,
    compute_threshold,
    get_baseline_constants,
)
from curiobench.analysis.claims import ClaimResult, ControlResult
from curiobench.analysis.method_names import format_method_title
from curiobench.formatting import format_p_value, format_si
from curiobench.registry import EXPERIMENTS, get_task_record
from curiobench.registry.hypotheses import Claim, Hypothesis, Measure
from curiobench.reporting.captions import format_seed_count, get_nominal_budget

_MAX_DECIMALS = 8


def get_measured_steps(claim: Claim, evidence: Evidence | None) -> tuple[list[int], str]:
    """Return the steps at which the runs were measured, or would be, and their unit."""
    measure = claim.measure
    tasks = [get_task_record(task) for task in claim.tasks]
    if evidence is None:
        experiment = EXPERIMENTS[claim.experiment]
        return [measure.at or experiment.budget(task) for task in tasks], tasks[0].unit
    steps = [step for sample in evidence.samples for step in _get_sample_steps(sample, measure)]
    return steps, tasks[0].unit


def describe_test(claim: Claim, evidence: Evidence | None) -> str:
    """State the hypothesis: the method, baseline, tasks, measure, step and threshold."""
    steps, unit = get_measured_steps(claim, evidence)
    span = " to ".join(dict.fromkeys(map(format_si, (min(steps), max(steps)))))
    is_instant = claim.measure.kind in ("final", "last") and claim.measure.never is None
    text = (
        f"{_describe_cells(claim)}. The mean {_describe_measure(claim.measure)} "
        f"{'after' if is_instant else 'within'} {span} {unit} must be {_describe_threshold(claim)}."
    )
    if claim.measure.never == "budget":
        text += " A run that does not reach it counts as its budget."
    return text


def describe_result(result: ClaimResult) -> str:
    """Give the reason, both means, the threshold, each p with its alternative, and the seeds."""
    claim, evidence = result.claim, result.evidence
    sentences = [result.reason[:1].upper() + result.reason[1:]] if result.reason else []
    if evidence is not None:
        p_texts = [
            f"{_format_p(p)} for {alternative}" for alternative, p in list_p_values(result).items()
        ]
        seeds = format_seed_count([len(sample.rows) for sample in evidence.samples])
        if evidence.baseline_samples:
            seeds += ", paired" if result.paired else ", unpaired"
        sentences += [_describe_means(evidence), "One-sided " + "; ".join(p_texts), seeds]
        if claim.measure.never == "budget":
            sentences.append(_describe_censoring(evidence))
    return " ".join(f"{sentence}." for sentence in sentences)


def describe_controls(result: ClaimResult) -> str:
    """Give each control's outcome, or its definition if it has no runs, then the caveats."""
    sentences = []
    for item in result.controls:
        outcome = "holds" if item.holds else "fails" if item.evidence else "is not run"
        sentences.append(f'Control "{item.control.statement}" {outcome} ({_describe_data(item)}).')
    for item in result.caveats:
        sentences.append(f"Caveat: {item.control.statement} ({_describe_data(item)}).")
    return " ".join(sentences)


def list_p_values(result: ClaimResult) -> dict[str, float]:
    """Return the p-values to report, each under its alternative hypothesis.

    The first is in the observed direction. If the mean misses a threshold that lies beyond the
    baseline, the p-value of that shortfall follows.
    """
    claim, evidence = result.claim, result.evidence
    if evidence is None:
        return {}
    claimed_side, opposite_side = ("above", "below") if claim.sign > 0 else ("below", "above")
    if claim.is_non_inferiority or evidence.threshold == evidence.baseline_mean:
        reference_name, reference = "the threshold", evidence.threshold
    else:
        reference_name, reference = "the baseline's", evidence.baseline_mean
    if claim.sign * (evidence.method_mean - reference) >= 0:
        p_values = {f"a mean {claimed_side} {reference_name}": result.p_values.claimed}
    else:
        p_values = {f"a mean {opposite_side} {reference_name}": result.p_values.opposite}
    if not evidence.reaches_threshold:
        p_values.setdefault(f"a mean {opposite_side} the threshold", result.p_values.shortfall)
    return p_values


def _get_sample_steps(sample: CellSample, measure: Measure) -> list[int]:
    """A metric's last row can precede the budget, as an offline R-network's accuracy does."""
    if measure.kind != "last" or measure.never is not None:
        return [get_nominal_budget(sample.grid, sample.task)]
    rows = sample.grid.metric(measure.name)
    rows = rows[rows["row"].isin(sample.rows) & (rows["key"] == measure.key)]
    return rows[rows["x"] <= (measure.at or np.inf)].groupby("row")["x"].max().tolist()


def _describe_measure(measure: Measure) -> str:
    default_labels = {
        "final": "final score",
        "auc": "area under the curve",
        "steps_to": f"time to a score of {measure.threshold}",
    }
    return measure.label or default_labels.get(measure.kind) or measure.name.replace("_", " ")


def _describe_bound(hypothesis: Hypothesis) -> str:
    return "at least" if hypothesis.direction == "higher" else "at most"


def _describe_cells(hypothesis: Hypothesis) -> str:
    """Such as "PPO + ICM on vizdoom-sparse; baseline: PPO"."""
    text = f"{format_method_title(hypothesis.method)} on {', '.join(hypothesis.tasks)}"
    if isinstance(hypothesis.against, tuple):
        text += "; baseline: the published scores"
    elif isinstance(hypothesis.against, str):
        text += f"; baseline: {format_method_title(hypothesis.against)}"
        if hypothesis.against_tasks:
            text += f" on {', '.join(hypothesis.against_tasks)}"
    return text


def _describe_threshold(hypothesis: Hypothesis) -> str:
    """Such as "at least the baseline's plus 0.5"."""
    bound = _describe_bound(hypothesis)
    if not isinstance(hypothesis.against, str | tuple):
        return f"{bound} {compute_threshold(hypothesis, np.array(hypothesis.against)):g}"
    text = "the baseline's"
    if isinstance(hypothesis.against, tuple):
        text += f" ({get_baseline_constants(hypothesis).mean():.3f})"
    if hypothesis.ratio != 1:
        text = f"{hypothesis.ratio:g} times {text}"
    if hypothesis.margin:
        operator = "plus" if hypothesis.sign * hypothesis.margin > 0 else "minus"
        text += f" {operator} {abs(hypothesis.margin):g}"
    return f"{bound} {text}"


def _describe_means(evidence: Evidence) -> str:
    """Such as "PPO + ICM: 0.700; PPO: 0.004; threshold: at least 0.504"."""
    hypothesis = evidence.hypothesis
    method_mean, baseline_mean, threshold = _format_means(evidence)
    cells = [(hypothesis.method, hypothesis.tasks, method_mean)]
    if isinstance(hypothesis.against, str):
        tasks = hypothesis.against_tasks or hypothesis.tasks
        cells.append((hypothesis.against, tasks, baseline_mean))
    texts = []
    for method, tasks, mean in cells:
        name = format_method_title(method)
        if hypothesis.against_tasks:
            name += f" on {', '.join(tasks)}"
        texts.append(f"{name}: {mean}")
    return "; ".join([*texts, f"threshold: {_describe_bound(hypothesis)} {threshold}"])


def _describe_censoring(evidence: Evidence) -> str:
    counts = []
    for samples in filter(None, (evidence.method_samples, evidence.baseline_samples)):
        is_censored = np.concatenate([sample.values >= sample.budget for sample in samples])
        counts.append(f"{is_censored.sum()} of {len(is_censored)}")
    return f"Runs censored at the budget: {' and '.join(counts)}"


def _describe_data(result: ControlResult) -> str:
    """Give a control's means, or its definition if it has no runs."""
    control = result.control
    measure = _describe_measure(control.measure)
    if control.measure.at:
        measure += (
            f" after {format_si(control.measure.at)} {get_task_record(control.tasks[0]).unit}"
        )
    if result.evidence is None:
        alternative = "".join(f"{format_method_title(m)} or " for m in control.other_methods)
        return f"{alternative}{_describe_cells(control)}; {measure} {_describe_threshold(control)}"
    if not control.against_tasks:
        measure += f" on {', '.join(control.tasks)}"
    return f"{measure}; {_describe_means(result.evidence)}"


def _format_means(evidence: Evidence) -> list[str]:
    """Format both means and the threshold to one precision, at which a near miss is visible."""
    values = (evidence.method_mean, evidence.baseline_mean, evidence.threshold)
    magnitude = max(map(abs, values))
    if magnitude >= 1e4:
        texts = [format_si(value) for value in values]
        if evidence.reaches_threshold or texts[0] != texts[2]:
            return texts
    min_decimals = sum(magnitude < size for size in (2, 10, 1000))
    for decimals in range(min_decimals, _MAX_DECIMALS + 1):
        texts = [f"{value:z,.{decimals}f}".replace("-", "−") for value in values]
        if evidence.reaches_threshold or texts[0] != texts[2]:
            break
    return texts


def _format_p(p: float) -> str:
    text = format_p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
