import numpy as np
import pytest

from curiobench.analysis.scores import normalise_scores


@pytest.mark.parametrize("task", ["solaris", "solaris-paper"])
def test_atari_normalisation_maps_random_to_zero_and_human_to_one(task):
    scores = normalise_scores([task, task], np.array([1236.3, 12327]))
    assert scores.tolist() == pytest.approx([0, 1])
