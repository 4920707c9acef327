from collections import Counter

import numpy as np
import pytest

from curiobench.classics.tabular import select_epsilon_greedy, update_q_value


def test_update_q_value_moves_towards_reward_plus_max_next_value():
    values = np.array([[1.0, 0.0], [2.0, 4.0]])
    update_q_value(values, 0, 0, 1.0, 1, 0.5, 0.25)
    assert values.tolist() == [[1 + 0.25 * (1 + 0.5 * 4 - 1), 0], [2, 4]]


@pytest.mark.parametrize(
    ("epsilon", "probabilities"), [(0.0, [0.5, 0, 0, 0.5]), (0.6, [0.4, 0.2, 0, 0.4])]
)
def test_epsilon_greedy_splits_ties_and_skips_unavailable_actions(epsilon, probabilities):
    rng = np.random.default_rng(0)
    values = np.array([1, 0, -np.inf, 1 - 1e-12])
    counts = Counter(select_epsilon_greedy(values, epsilon, rng) for _ in range(4000))
    assert [counts[action] / 4000 for action in range(4)] == pytest.approx(probabilities, abs=0.03)
    assert counts[2] == 0
