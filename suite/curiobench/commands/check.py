"""`check`: test a bonus on synthetic inputs."""

from collections.abc import Sequence

from curiobench.checking.check_method import CheckResult, check_method
from curiobench.checking.synthetic import SPECS
from curiobench.config.method import MethodReference, resolve_bonus_method


def check(bonus: MethodReference, *, inputs: Sequence[str] = tuple(SPECS)) -> list[CheckResult]:
    """Test a bonus on small synthetic batches, without training an agent.

    Args:
        bonus: A subclass of `Bonus`; or FILE.py:CLASS, MODULE:CLASS or a bonus id, optionally
            followed by [KEY=VALUE,...].
        inputs: The kinds of observation to use: "vectors", "pixels" or both.

    Returns:
        One result for each check and kind of observation.

    Raises:
        CuriobenchError: The bonus cannot be loaded, or a check failed. The message gives the fix.
    """
    return check_method(resolve_bonus_method(bonus), inputs)
