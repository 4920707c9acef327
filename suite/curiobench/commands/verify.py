"""`verify`: rerun the start of stored runs, and check that the results agree."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.parsing import parse_names, parse_steps
from curiobench.runner.resources import check_workers, choose_device, get_default_worker_count
from curiobench.store.read import read
from curiobench.store.schema import CELL
from curiobench.verification.checker import Checker, Verdict, VerificationResult
from curiobench.verification.plan import (
    OutdatedProtocolError,
    plan_rerun,
    sample_reruns,
    select_runs,
)

logger = logging.getLogger(__name__)


class VerificationError(CuriobenchError):
    """A cell differs, or none could be checked. `results` holds every cell's result."""

    def __init__(self, message: str, results: Sequence[VerificationResult] = ()) -> None:
        super().__init__(message)
        self.results = list(results)


def verify(
    folder: str | Path | None = None,
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    steps: str | int | None = None,
    workers: int | None = None,
    device: str = "auto",
    on_result: Callable[[VerificationResult], None] | None = None,
) -> list[VerificationResult]:
    """Check stored runs against the installed code.

    A run from this CPU model and these library versions must repeat exactly. Otherwise fresh
    seeds must fit the distribution of the stored ones.

    Args:
        folder: A results directory. By default, the stored baselines.
        tasks: The tasks to check. Without `tasks` or `methods`, a sample of cells is checked.
        methods: The methods to check. A plug-in is given as AGENT+FILE.py:CLASS.
        steps: The length of each rerun. By default, any warm-up and 17 bins of the curve.
        workers: The number of processes. By default, what the cores and memory allow.
        device: "auto", "cpu" or "cuda".
        on_result: Called with each result as soon as it is known, such as `print`.

    Returns:
        One result for each selected task and method.

    Raises:
        VerificationError: A result is "DIFFERENT", or all are "not checked".
        CuriobenchError: An argument is invalid.
    """
    rerun_steps = None if steps is None else parse_steps(steps)
    choose_device(device, pixels=False)
    if workers is not None:
        check_workers(workers)
    stored = read([] if folder is None else [folder])
    runs, plugins = select_runs(stored.runs, parse_names(tasks), parse_names(methods))
    results = []

    def add_result(result: VerificationResult) -> None:
        results.append(result)
        if on_result:
            on_result(result)

    candidates = []
    for (task, method), cell_runs in runs.groupby(CELL):
        try:
            candidates.append(plan_rerun(cell_runs, plugins, rerun_steps, device))
        except CuriobenchError as error:
            is_outdated = isinstance(error, OutdatedProtocolError)
            verdict: Verdict = "DIFFERENT" if is_outdated else "not checked"
            add_result(VerificationResult(str(task), str(method), verdict, str(error)))
    reruns = candidates if tasks or methods else sample_reruns(candidates)
    if omitted_count := len(candidates) - len(reruns):
        logger.info(
            "%d more are left out to save time. Choose them with --task or --method.", omitted_count
        )
    if reruns:
        on_gpu = any(rerun.device == "cuda" for rerun in reruns)
        workers = workers or get_default_worker_count((rerun.cell.task for rerun in reruns), on_gpu)
        Checker(stored, add_result).run(reruns, workers)
    if cells := [f"{r.task} {r.method}" for r in results if r.verdict == "DIFFERENT"]:
        raise VerificationError(f"This code does not reproduce {format_list(cells)}.", results)
    if all(result.verdict == "not checked" for result in results):
        raise VerificationError("Nothing could be checked.", results)
    return results
