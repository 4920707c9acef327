"""Decide each registered claim from the available runs, by the rules of docs/claims.md."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from curiobench.analysis.claim_samples import Evidence, EvidenceCollector, compute_threshold
from curiobench.analysis.grid import Grid
from curiobench.analysis.verdicts import (
    ALPHA,
    PermutationTest,
    apply_holm_correction,
    run_permutation_test,
)
from curiobench.registry.claims import CLAIMS
from curiobench.registry.classic_claims import CLASSIC_CLAIMS
from curiobench.registry.hypotheses import Claim, Control
from curiobench.store.protocol import RunProtocol

ALL_CLAIMS = (*CLAIMS.values(), *CLASSIC_CLAIMS)

REPRODUCED = "reproduced"
REVERSED = "reversed"
SMALLER = "smaller than claimed"
NOT_SHOWN = "not shown at this budget"
INCONCLUSIVE = "inconclusive"
NOT_RUN = "not run"


class PValues(NamedTuple):
    """A claim's one-sided p-values.

    The reference is the baseline for a claim of superiority, and the threshold for one of
    non-inferiority.
    """

    claimed: float = np.nan  # the method is beyond the reference, in the claimed direction
    opposite: float = np.nan  # the method is beyond the reference, in the other direction
    shortfall: float = np.nan  # the method falls short of the threshold


@dataclass(frozen=True)
class ControlResult:
    control: Control
    evidence: Evidence | None  # None if the control was not run

    @property
    def holds(self) -> bool:
        return self.evidence is not None and self.evidence.reaches_threshold


@dataclass(frozen=True)
class ClaimResult:
    """A claim's verdict and the data behind it.

    Attributes:
        claim: The registry record.
        verdict: One of this module's verdict constants.
        reason: A clause that explains the verdict, if it needs one.
        evidence: The measured runs; None if the claim was not run.
        p_values: Holm-corrected over the claims of one experiment.
        paired: Whether the tests paired the runs by seed.
        controls: One result for each of the claim's controls.
        caveats: The results of the claim's caveats that hold.
    """

    claim: Claim
    verdict: str = NOT_RUN
    reason: str = ""
    evidence: Evidence | None = None
    p_values: PValues = field(default_factory=PValues)
    paired: bool = False
    controls: tuple[ControlResult, ...] = ()
    caveats: tuple[ControlResult, ...] = ()


def evaluate_claims(claims: Iterable[Claim], grids: Sequence[Grid]) -> list[ClaimResult]:
    """Return a result for each of `claims`, in order, from the runs of `grids`."""
    claims = list(claims)
    collector = EvidenceCollector(grids)
    families = defaultdict(list)
    for claim in claims:
        families[claim.experiment].append(claim)
    results = {
        result.claim.id: result
        for family in families.values()
        for result in _evaluate_family(family, collector)
    }
    return [results[claim.id] for claim in claims]


def _evaluate_family(claims: list[Claim], collector: EvidenceCollector) -> list[ClaimResult]:
    """A claim without runs stays in the family with p = 1, so running it overturns no verdict."""
    results = [_collect_result(claim, collector) for claim in claims]
    raw_p_values = np.ones((len(claims), len(PValues._fields)))
    tests = {}
    for index, result in enumerate(results):
        if result.evidence is not None:
            tests[index], raw_p_values[index] = _run_tests(result, result.evidence)
    adjusted, levels = zip(*map(apply_holm_correction, raw_p_values.T.tolist()), strict=True)
    for index, test in tests.items():
        result = replace(results[index], p_values=PValues(*(float(p[index]) for p in adjusted)))
        has_enough_seeds = bool(np.isfinite(test.compute_smallest_effect(1, levels[0][index])))
        verdict, reason = _decide_verdict(result, has_enough_seeds)
        results[index] = replace(result, verdict=verdict, reason=reason)
    return results


def _collect_result(claim: Claim, collector: EvidenceCollector) -> ClaimResult:
    """Return the result of `claim` with its runs and controls, but without a test."""
    evidence = collector.collect_evidence(claim, claim.experiment)
    controls = tuple(_evaluate_control(control, claim, collector) for control in claim.controls)
    if evidence is None:
        return ClaimResult(claim, controls=controls)
    revision = _get_min_task_revision(evidence)
    if revision is not None and revision < claim.min_task_revision:
        reason = (
            f"the runs are of revision {revision} of the task, and the claim needs revision "
            f"{claim.min_task_revision}"
        )
        controls = tuple(ControlResult(control, None) for control in claim.controls)
        return ClaimResult(claim, INCONCLUSIVE, reason, controls=controls)
    sample_pairs = zip(evidence.method_samples, evidence.baseline_samples, strict=False)
    # With unequal seeds, pairing would drop runs, so the test is unpaired.
    paired = claim.paired and all(first.seeds == second.seeds for first, second in sample_pairs)
    caveats = [_evaluate_control(caveat, claim, collector) for caveat in claim.caveats]
    return ClaimResult(
        claim,
        evidence=evidence,
        paired=paired,
        controls=controls,
        caveats=tuple(caveat for caveat in caveats if caveat.holds),
    )


def _evaluate_control(
    control: Control, claim: Claim, collector: EvidenceCollector
) -> ControlResult:
    """Return the result of the first variant that holds, else of the first variant."""
    experiment = control.experiment or claim.experiment
    results = [
        ControlResult(control, collector.collect_evidence(variant, experiment))
        for variant in control.variants
    ]
    return next((result for result in results if result.holds), results[0])


def _run_tests(result: ClaimResult, evidence: Evidence) -> tuple[PermutationTest, PValues]:
    """Return the test against the claim's reference, and the uncorrected p-values."""
    claim = result.claim

    def compare(values: list[np.ndarray], references: list[np.ndarray]) -> PermutationTest:
        """A positive difference is in the claimed direction."""
        values = [claim.sign * sample for sample in values]
        references = [claim.sign * sample for sample in references]
        if evidence.baseline_samples and not result.paired:
            return run_permutation_test(values, references)
        return run_permutation_test([x - y for x, y in zip(values, references, strict=True)], None)

    threshold_test = compare(*_censor_equally(evidence))
    if claim.is_non_inferiority:
        test = threshold_test
    else:
        test = compare(evidence.method_values, evidence.baseline_values)
    return test, PValues(
        claimed=test.compute_p_value(1),
        opposite=test.compute_p_value(-1),
        shortfall=threshold_test.compute_p_value(-1),
    )


def _censor_equally(evidence: Evidence) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the method's values and the threshold values, censored at one limit for each task.

    A time is censored at the budget B, so half the baseline's time is censored at B/2. Without a
    common limit, two methods that both exceed B would reject "twice as fast".
    """
    hypothesis = evidence.hypothesis
    if hypothesis.measure.never != "budget" or not evidence.baseline_samples:
        return evidence.method_values, evidence.threshold_values
    budgets = np.array([sample.budget for sample in evidence.method_samples], float)
    limits = np.minimum(budgets, compute_threshold(hypothesis, budgets))
    return (
        list(map(np.minimum, evidence.method_values, limits)),
        list(map(np.minimum, evidence.threshold_values, limits)),
    )


def _decide_verdict(result: ClaimResult, has_enough_seeds: bool) -> tuple[str, str]:
    """Return the verdict and its reason."""
    claim, evidence, p_values = result.claim, result.evidence, result.p_values
    assert evidence is not None, "only a claim with runs is decided"
    failures = [item for item in result.controls if not item.holds]
    if failures:
        return INCONCLUSIVE, "; ".join(map(_describe_failure, failures))
    is_significant = p_values.claimed <= ALPHA
    if is_significant and evidence.reaches_threshold:
        return REPRODUCED, ""
    is_constant = not evidence.baseline_samples
    is_rejected = min(p_values.opposite, p_values.shortfall) <= ALPHA
    # Missing a published number is a matter of size, not an effect in the other direction.
    is_reversed = p_values.opposite <= ALPHA and not (is_constant and claim.is_non_inferiority)
    if is_rejected and not _has_full_budget(evidence) and (is_constant or not is_reversed):
        return NOT_SHOWN, "runs below the registered budget cannot reject the threshold"
    if is_reversed:
        return REVERSED, ""
    if is_rejected:
        if claim.is_non_inferiority:
            return SMALLER, "the threshold is rejected"
        effect = "is significant" if is_significant else "is not significant and may be zero"
        return SMALLER, f"the threshold is rejected; the effect {effect}"
    if is_significant:
        return NOT_SHOWN, "the effect is significant; the threshold is neither met nor rejected"
    if not has_enough_seeds:
        return NOT_SHOWN, "too few seeds for any significant result"
    return NOT_SHOWN, "no test is significant"


def _describe_failure(result: ControlResult) -> str:
    outcome = "was not run" if result.evidence is None else "fails"
    return f'the control "{result.control.statement}" {outcome}'


def _get_min_task_revision(evidence: Evidence) -> int | None:
    """Return the lowest task revision in the runs' protocols, or None if none records one."""
    protocols = {
        protocol
        for sample in evidence.samples
        for protocol in sample.grid.runs["protocol"].iloc[sample.rows]
    }
    revisions = (RunProtocol.from_json(text).settings.get("task.revision") for text in protocols)
    return min(filter(None, revisions), default=None)


def _has_full_budget(evidence: Evidence) -> bool:
    """Whether the runs reach the step that the claim was registered to be measured at."""
    return evidence.hypothesis.measure.at is not None or all(
        sample.budget >= sample.grid.get_registered_budget(sample.task)
        for sample in evidence.samples
    )
