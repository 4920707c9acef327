import csv
import io
import re

import pandas as pd
import pytest

from curiobench.reporting import table_writers
from curiobench.reporting.latex_table import format_latex_table

NAMES = ["=1+1", "@sum", "-x", "a|b <i>c</i>", r"[50%] $x_1^2$ & #{~} \end", "*ζ--é 好", "a\nb"]


@pytest.fixture
def table():
    data = pd.DataFrame({"method": NAMES, "score": -0.5})
    return table_writers.ReportTable(
        "names", "Names", "100% of a_b", data, data.astype(str), emphasis=0
    )


def test_csv_escapes_formulas_only_in_text_columns(table):
    _, *rows = csv.reader(io.StringIO(table_writers.format_csv(table.data)))
    assert [name for name, _ in rows] == ["'=1+1", "'@sum", "'-x", *NAMES[3:]]
    assert {score for _, score in rows} == {"-0.5"}


def test_markdown_escapes_pipes_markup_and_newlines(table):
    lines = table_writers.format_markdown(table).splitlines()
    assert lines[2] == "| **=1+1** | **-0.5** |"
    assert lines[5] == r"| a\|b \<i\>c\</i\> | -0.5 |"
    assert lines[8] == "| a b | -0.5 |"


def test_latex_escapes_special_characters(table):
    text = format_latex_table(table)
    assert r"{[}50\%{]} \$x\_1\textasciicircum{}2\$ \& \#\{\textasciitilde{}\}" in text
    assert r"{*}$\zeta$-{}-é (U+597D)" in text
    assert r"\caption{100\% of a\_b}" in text


def test_latex_splits_long_table_into_floats_with_one_label():
    data = pd.DataFrame({"name": [f"row{number}" for number in range(120)]})
    text = format_latex_table(table_writers.ReportTable("long", "Long", "Long", data, data))
    assert text.count(r"\begin{table*}") == 3
    assert re.findall(r"row\d+", text) == list(data["name"])
    assert text.count(r"\label{tab:long}") == 1


def test_latex_splits_wide_table_and_repeats_key_column():
    data = pd.DataFrame({"name": ["key"]} | {f"c{i}": ["0.500 [0.400, 0.600]"] for i in range(12)})
    text = format_latex_table(table_writers.ReportTable("wide", "Wide", "Wide", data, data))
    assert text.count(r"\begin{table*}") == text.count("key") == 2
    assert text.count("0.500") == 12
