"""Run every check on a resolved method's bonus."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from textwrap import indent

from curiobench.checking.checks import CHECKS, Check, check_output
from curiobench.checking.synthetic import SPECS, SyntheticTask
from curiobench.config.method import ResolvedMethod, get_variant_settings
from curiobench.config.plugins import format_user_traceback
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.learning.rng import isolate_global_state


@dataclass(frozen=True)
class CheckResult:
    """The outcome of one check on one kind of observation.

    Attributes:
        inputs: "vectors", "pixels" or the id of a task.
        rule: The name of the check.
        passed: Whether the bonus passed it.
        remark: A measurement or the reason for skipping, or after a failure the fix.
    """

    inputs: str
    rule: str
    passed: bool
    remark: str

    def __str__(self) -> str:
        if self.passed:
            remark = f" ({self.remark})" if self.remark else ""
            return f"ok    {self.inputs}: {self.rule}{remark}"
        return f"FAIL  {self.inputs}: {self.rule}\n{indent(self.remark, '      ')}"


def check_method(method: ResolvedMethod, inputs: Sequence[str]) -> list[CheckResult]:
    """Run every check on each of `inputs`, "vectors" or "pixels", with no tuned settings."""
    bonus_class = method.bonus_class
    if bonus_class is None:
        raise CuriobenchError(f"{method.label} has no bonus to check.")
    for name in set(inputs) - SPECS.keys():
        raise make_unknown_name_error("inputs", name, SPECS)
    settings = bonus_class.Settings(**get_variant_settings(method))
    code = method.plugin.code if method.plugin else None
    tasks = {name: SyntheticTask(bonus_class, settings, SPECS[name], code) for name in inputs}
    return run_checks(tasks, CHECKS)


def run_checks(
    tasks: Mapping[str, SyntheticTask], checks: Mapping[str, Check]
) -> list[CheckResult]:
    """Run `checks` on `tasks`, which have one bonus. Raise `CuriobenchError` if any fails."""
    results = []
    with isolate_global_state():
        for inputs, task in tasks.items():
            for name, check in checks.items():
                results.append(CheckResult(inputs, name, *_run_check(check, task)))
                if check is check_output and not results[-1].passed:
                    break
    if failure_count := sum(not result.passed for result in results):
        summary = f"{task.bonus_class.__name__} failed {failure_count} of {len(results)} checks."
        raise CuriobenchError("\n".join([summary, *map(str, results)]))
    return results


def _run_check(check: Check, task: SyntheticTask) -> tuple[bool, str]:
    """Return whether `check` passed, and its remark."""
    try:
        with task.code.activate() if task.code else nullcontext():
            return True, check(task) or ""
    except CuriobenchError as error:
        return False, str(error)
    except (Exception, SystemExit) as error:
        traceback = format_user_traceback(error, task.code.files if task.code else ())
        return False, f"{traceback}\n{_suggest_fix(error, task)}"


def _suggest_fix(error: BaseException, task: SyntheticTask) -> str:
    if isinstance(error, AttributeError) and ("__init__" in str(error) or "'_" in str(error)):
        return "Start __init__(self, spec) with super().__init__(spec)."
    space = task.spec.observation_space
    return (
        f"Observations here are (T, N, {', '.join(map(str, space.shape))}) {space.dtype}, and T "
        "and N vary. curiobench.Encoder takes vectors and images."
    )
