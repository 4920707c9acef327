"""The parsers of seeds, steps, shards and durations."""

import pytest

from curiobench import CuriobenchError
from curiobench.parsing import parse_duration, parse_names, parse_seeds, parse_shard, parse_steps


def parse_time_limit(duration):
    return parse_duration(duration, "--time-limit")


@pytest.mark.parametrize(
    ("parse", "value", "expected"),
    [
        (parse_seeds, 3, [3]),
        (parse_seeds, "0,2,5-7", [0, 2, 5, 6, 7]),
        (parse_seeds, " 2 - 3 , 0,2", [0, 2, 3]),
        (parse_seeds, range(2), [0, 1]),
        (parse_steps, "1.5M", 1_500_000),
        (parse_steps, "300k", 300_000),
        (parse_steps, "300,000", 300_000),
        (parse_steps, "1e6", 1_000_000),
        (parse_steps, 2e3, 2000),
        (parse_shard, "2/4", (2, 4)),
        (parse_time_limit, 0.5, 0.5),
        (parse_time_limit, "90s", 90),
        (parse_time_limit, "45min", 2700),
        (parse_time_limit, "1h30m", 5400),
        (parse_time_limit, "1:30:00", 5400),
        (parse_time_limit, "1.5d", 129_600),
        (parse_names, "ppo", ("ppo",)),
        (parse_names, ["b", "a", "b"], ("b", "a")),
    ],
)
def test_parser_accepts_value(parse, value, expected):
    assert parse(value) == expected


@pytest.mark.parametrize(
    ("parse", "option", "values"),
    [
        (parse_seeds, "--seeds", ["", "3-1", "-1", "1.5", "0,,2", str(2**31)]),
        (parse_steps, "--steps", ["0", "1.5", "1,5M", "nan", "inf", "1e11", "k"]),
        (parse_shard, "--shard", ["0/2", "3/2", "2"]),
        (parse_time_limit, "--time-limit", ["", "0", "-5", "1:30", "soon"]),
    ],
)
def test_parser_error_names_option(parse, option, values):
    for value in values:
        with pytest.raises(CuriobenchError, match=f"{option} must be .*, got '"):
            parse(value)


def test_parse_seeds_rejects_more_than_the_run_limit():
    with pytest.raises(CuriobenchError, match="Too many seeds"):
        parse_seeds("0-2000000000")
