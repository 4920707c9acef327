"""Integer rounding, for Python integers and for integer arrays alike."""

from typing import Any


def ceil_div(dividend: Any, divisor: Any) -> Any:
    """Return `dividend / divisor` rounded up, without a conversion to float."""
    return -(-dividend // divisor)


def round_up(value: Any, multiple: Any) -> Any:
    """Return the smallest multiple of `multiple` that is at least `value`."""
    return ceil_div(value, multiple) * multiple
