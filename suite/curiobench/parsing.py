"""Parse and check what users type for seeds, steps, shards and durations."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from itertools import islice
from typing import cast

from curiobench.errors import CuriobenchError

MAX_RUNS = 100_000
MAX_SEED = 2**31 - 1
MAX_STEPS = 10**10


def parse_seeds(seeds: str | int | Iterable[int]) -> list[int]:
    """Parse "3", "0-4" or "0,2,5-7" into sorted, distinct seeds."""
    if isinstance(seeds, int):
        seeds = [seeds]
    text = seeds if isinstance(seeds, str) else ",".join(map(str, islice(seeds, MAX_RUNS + 1)))
    selected: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_SEED:
            raise CuriobenchError(
                f"--seeds must be integers from 0 to {MAX_SEED} or ascending ranges of them, "
                f"such as 3, 0-4 or 0,2,5-7, got '{part}'."
            )
        selected.update(range(int(match[1]), int(match[2] or match[1]) + 1)[: MAX_RUNS + 1])
        if len(selected) > MAX_RUNS:
            raise CuriobenchError(f"Too many seeds: a sweep holds at most {MAX_RUNS:,} runs.")
    return sorted(selected)


def parse_steps(steps: str | int | float) -> int:
    """Parse a budget such as 300000, "300,000", "300k", "1.5M" or "1e6"."""
    text = str(steps).strip().lower()
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    with suppress(InvalidOperation):
        number = Decimal(re.sub("m$", "e6", re.sub("k$", "e3", text)))
        if 1 <= number <= MAX_STEPS and number == int(number):
            return int(number)
    raise CuriobenchError(
        f"--steps must be an integer from 1 to {MAX_STEPS:,}, such as 300000, 300k or 1.5M, "
        f"got '{steps}'."
    )


def parse_shard(shard: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", shard.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise CuriobenchError(
            f"--shard must be I/N with I from 1 to N, such as 2/4, got '{shard}'."
        )
    return int(match[1]), int(match[2])


def parse_duration(duration: str | float, option: str) -> float:
    """Parse 90, "90s", "45m", "1h30m" or "1:30:00" into seconds. Errors name `option`."""
    text = re.sub(r"^(\d+):(\d\d):(\d\d)$", r"\1h\2m\3s", str(duration).strip().lower())
    number = r"(\d+(?:\.\d+)?)"
    match = re.fullmatch(f"(?:{number}d)?(?:{number}h)?(?:{number}m(?:in)?)?(?:{number}s?)?", text)
    parts = zip(match.groups("0"), (86400, 3600, 60, 1), strict=True) if match else ()
    seconds = sum(float(count) * size for count, size in parts)
    if not seconds:
        raise CuriobenchError(
            f"{option} must be a positive duration, such as 90s, 45m, 2h or 1:30:00, "
            f"got '{duration}'."
        )
    return seconds


def parse_names[T](names: Sequence[T]) -> tuple[T, ...]:
    """Return `names` without duplicates. A single name or class stands for a sequence of one."""
    return (cast(T, names),) if isinstance(names, str | type) else tuple(dict.fromkeys(names))
