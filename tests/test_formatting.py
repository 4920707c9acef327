from math import nan

import pytest

from curiobench import formatting
from curiobench.parsing import parse_seeds


def test_format_interval_omits_missing_bounds():
    assert formatting.format_interval(0.5, -0.25, 12.34) == "0.500 [−0.250, 12.3]"
    assert formatting.format_interval(0.5, nan, nan) == "0.500"


@pytest.mark.parametrize("text", ["3", "0-4", "0,2,5"])
def test_format_seeds_inverts_parse_seeds(text):
    assert formatting.format_seeds(parse_seeds(text)) == text


def test_format_count_pluralises_all_but_one():
    counts = [formatting.format_count(count, "run") for count in (0, 1, 1200)]
    assert counts == ["0 runs", "1 run", "1,200 runs"]


def test_format_table_aligns_columns():
    table = formatting.format_table([("method", "runs"), ("ppo", 5), ("ppo+noveld", 10)])
    assert table.splitlines() == ["method      runs", "ppo            5", "ppo+noveld    10"]


def test_format_list_counts_names_past_limit():
    assert formatting.format_list("abcd", limit=2) == "a; b; and 2 more"
