import pytest

from curiobench import CuriobenchError
from curiobench.analysis.method_names import make_method_titles, parse_labels, select_methods

SHORT, LONG = "ppo+Mine@aaaaaa[gamma=0.9,window=16]", "ppo+Mine@aaaaaa[gamma=0.9,window=64]"
METHODS = ["ppo", "ppo+rnd", "ppo+rnd[epochs=2]", SHORT, LONG]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ppo", ["ppo"]),
        ("ppo+rnd", ["ppo+rnd"]),
        ("ppo+Mine", [SHORT, LONG]),
        ("ppo+code/mine.py:Mine", [SHORT, LONG]),
        ("ppo+Mine[window=64,gamma=0.9]", [LONG]),
        (SHORT, [SHORT]),
    ],
)
def test_select_methods_matches_names_without_hash(name, expected):
    assert select_methods([name], METHODS) == expected


@pytest.mark.parametrize("name", ["ppo+Mine@bbbbbb", "ppo+Mine[window=1]", "rnd"])
def test_select_methods_rejects_unknown_name(name):
    with pytest.raises(CuriobenchError, match=r"Unknown method.*ppo\+"):
        select_methods([name], METHODS)


def test_parse_labels_appends_varied_settings_and_prefers_specific_label():
    labels = ["ppo+rnd[epochs=2]=RND, k=2", "ppo+rnd=RND", "ppo+Mine=Ours"]
    assert parse_labels(labels, METHODS) == {
        "ppo+rnd": "RND",
        "ppo+rnd[epochs=2]": "RND, k=2",
        SHORT: "Ours (window=16)",
        LONG: "Ours (window=64)",
    }


@pytest.mark.parametrize("text", ["Ours", "ppo= ", "=Ours", "ppo+rnd[epochs=2]"])
def test_parse_labels_rejects_malformed_assignment(text):
    with pytest.raises(CuriobenchError, match="--label"):
        parse_labels([text], METHODS)


def test_titles_show_hash_only_beside_another_version():
    old, new = "ppo+Mine@aaaaaa", "ppo+Mine@bbbbbb"
    assert make_method_titles([SHORT], {})[SHORT] == "PPO + Mine [gamma=0.9, window=16]"
    assert make_method_titles([old, new], {})[new] == "PPO + Mine @bbbbbb"
    assert make_method_titles([old, new], {old: "Old"}) == {old: "Old", new: "PPO + Mine"}
    assert parse_labels({"ppo+Mine": "Ours"}, [old, new])[old] == "Ours @aaaaaa"
    assert len(set(make_method_titles(["ppo+rnd", "ppo+RND@aaaaaa"], {}).values())) == 2


def test_titles_reject_duplicate_display_name():
    with pytest.raises(CuriobenchError, match="would both be shown as 'PPO'"):
        make_method_titles(["ppo", "ppo+rnd"], {"ppo+rnd": "PPO"})
