"""The arithmetic of an agent or bonus cannot change unless its `revision` does."""

import pytest

from compatibility.regression import CASES, compute_statistics, get_case_key, read_records

RECORD_COMMAND = "python tests/compatibility/regression.py"


@pytest.mark.parametrize(("kind", "label"), CASES)
def test_training_matches_the_recorded_statistics(kind, label):
    key, records = get_case_key(kind, label), read_records()
    assert key in records, f"No statistics are recorded for {key}. Run `{RECORD_COMMAND}`."
    actual = compute_statistics(kind, label)
    for name, expected in records[key].items():
        # The tolerance allows another CPU, or another order of the same float32 operations.
        assert actual.get(name) == pytest.approx(expected, rel=1e-3, abs=1e-4), (
            f"'{name}' changed for {key}, so new runs are not comparable with stored ones. If that "
            f"is intended, raise the agent's or bonus's `revision` and run `{RECORD_COMMAND}`."
        )
