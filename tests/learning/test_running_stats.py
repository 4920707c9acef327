"""Running mean and variance."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from curiobench.learning.running_stats import RunningMeanStd


@given(st.lists(st.lists(st.integers(-100, 100), min_size=1, max_size=5), min_size=1, max_size=5))
def test_running_mean_std_matches_all_samples(batches):
    moments = RunningMeanStd()
    for batch in batches:
        moments.add(torch.tensor(batch))
    samples = np.concatenate(batches)
    assert (moments.mean, moments.variance) == pytest.approx(
        (samples.mean(), samples.var()), rel=1e-4, abs=1e-4
    )
