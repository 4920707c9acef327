import pytest
from hypothesis import given
from hypothesis import strategies as st

from curiobench.registry.labels import MethodLabel


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ppo", MethodLabel("ppo")),
        ("ppo[clip=0.1]", MethodLabel("ppo", settings=("clip=0.1",))),
        ("ppo+icm-pixels", MethodLabel("ppo", "icm-pixels")),
        ("ppo+Mine@0a1b2c[a=1,b=2]", MethodLabel("ppo", "Mine", "0a1b2c", ("a=1", "b=2"))),
        ("dqn+c++/v@2/[old]/my.py:Mine", MethodLabel("dqn", "c++/v@2/[old]/my.py:Mine")),
        ("Rainbow (2018)", MethodLabel("Rainbow (2018)")),
    ],
)
def test_parse_splits_label_into_parts(text, expected):
    assert MethodLabel.parse(text) == expected


def test_name_omits_settings_and_keeps_hash():
    assert MethodLabel.parse("ppo+Mine@0a1b2c[a=1]").name == "ppo+Mine@0a1b2c"


@given(st.text("ab0+@[],=\n"))
def test_str_inverts_parse(text):
    assert str(MethodLabel.parse(text)) == text
