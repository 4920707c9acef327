"""Format numbers, lists and tables as text."""

from collections.abc import Callable, Iterable, Sequence
from math import isfinite, isnan


def format_list(names: Iterable[str], limit: int = 10) -> str:
    """Join the first `limit` names, and count the rest."""
    names = list(names)
    more = f"; and {len(names) - limit:,} more" if len(names) > limit else ""
    return "; ".join(names[:limit]) + more


def format_duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    if seconds >= 120:
        return f"{seconds / 60:.0f} minutes"
    return format_count(round(seconds), "second")


def format_si(number: float) -> str:
    """Three significant digits with an SI suffix from 10,000 up: 1.5M, 300k, 4,096."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= max(size, 1e4):
            return f"{float(f'{number / size:.3g}'):g}{suffix}"
    return f"{number:,.0f}"


def format_number(value: float) -> str:
    """Three decimals below 2 and fewer above, with a typographic minus sign."""
    if not isfinite(value):
        return "–"
    digits = sum(abs(value) < size for size in (2, 10, 100))
    return f"{round(value, digits) + 0.0:,.{digits}f}".replace("-", "−")


def format_p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def format_count(count: int, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_seeds(seeds: Sequence[int]) -> str:
    """Sorted seeds as `--seeds` takes them: "0-4" if consecutive, else "0,2,5"."""
    if len(seeds) > 1 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"{seeds[0]}-{seeds[-1]}"
    return ",".join(map(str, seeds))


def format_interval(
    value: float, low: float, high: float, format_value: Callable[[float], str] = format_number
) -> str:
    """Such as "0.500 [0.400, 0.600]". If `low` is NaN, as for one seed, `value` alone."""
    if isnan(low):
        return format_value(value)
    return f"{format_value(value)} [{format_value(low)}, {format_value(high)}]"


def format_table(rows: Iterable[Sequence[object]], left_columns: int = 1) -> str:
    """Align `rows` for a terminal: the first `left_columns` to the left, the rest to the right."""
    texts = [[str(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = (
        "  ".join(
            text.ljust(width) if index < left_columns else text.rjust(width)
            for index, (text, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in texts
    )
    return "\n".join(line.rstrip() for line in lines)
