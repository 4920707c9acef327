from itertools import pairwise
from math import log, sqrt

import numpy as np
import pytest

from curiobench.classics.lopes import agents
from curiobench.classics.lopes.env import DISCOUNT, INTENDED_STATES, ROUTE, START_STATE, LopesGrid
from curiobench.classics.lopes.value_iteration import (
    compute_optimal_policy,
    evaluate_policy,
    run_value_iteration,
)

PAIR = (7, 2)


def make_env(**options):
    return LopesGrid(np.random.default_rng(0), **options)


def make_agent(agent_class):
    return agent_class(make_env(), agent_class.Settings(), np.random.default_rng(1))


def trace_planning_rewards(agent, next_states, pair=PAIR):
    """Return the planning reward before the first visit and after each. Every reward is 0.25."""
    rewards = [agent.planning_rewards[pair]]
    for next_state in next_states:
        agent.update_model(pair, next_state, 0.25)
        rewards.append(agent.planning_rewards[pair])
    return rewards


@pytest.mark.slow
def test_value_iteration_solves_two_state_model():
    # State 1 is absorbing with reward 1. In state 0, action 0 stays with reward 0.1, and action 1
    # reaches state 1 with probability 1/2.
    transitions = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]])
    rewards = np.array([[0.1, 0], [1, 1]])
    values = run_value_iteration(transitions, rewards, 0.5, np.zeros(2), 1e-12)
    assert values == pytest.approx(np.array([[0.1 + 1 / 3, 2 / 3], [2, 2]]))
    assert compute_optimal_policy(transitions, rewards, 0.5).tolist() == [[0, 1], [0.5, 0.5]]
    stay_policy = np.array([[1, 0], [1, 0]])
    assert evaluate_policy(stay_policy, transitions, rewards, 0.5) == pytest.approx([0.2, 2])


def test_grid_has_paper_route_and_moves_only_to_neighbours():
    env = make_env()
    assert (env.transitions.argmax(axis=2) == INTENDED_STATES).all()
    assert np.flatnonzero(env.transitions[4].sum(axis=0)).tolist() == [3, 4, 9]
    policy = compute_optimal_policy(env.transitions, env.rewards, DISCOUNT)
    for state, next_state in pairwise(ROUTE):
        assert INTENDED_STATES[state, policy[state].argmax()] == next_state
    assert env.compute_relative_value(policy) == pytest.approx(1)


def test_grid_resets_after_30_steps_and_returns_true_next_state():
    env = make_env()
    next_states = [env.step(1)[0] for _ in range(30)]
    assert env.state == START_STATE
    assert next_states[-1] >= 15


def test_grid_change_permutes_every_action_of_one_route_state():
    env = make_env(change_at=2)
    original = env.transitions
    for _ in range(2):
        env.step(0)
    assert (env.transitions == original).all()
    env.step(0)
    changed_mask = (env.transitions != original).any(axis=2)
    (state,) = np.flatnonzero(changed_mask.any(axis=1))
    assert state in ROUTE
    assert changed_mask[state].all()
    assert sorted(env.transitions[state].tolist()) == sorted(original[state].tolist())
    assert (env.prior_rows == original).all()


def test_wrong_priors_keep_transitions_and_prior_mass():
    env = make_env(wrong_priors=True)
    assert (env.transitions == make_env().transitions).all()
    assert np.abs(env.prior_rows - env.transitions).sum(axis=2).min() > 0.5
    assert env.prior_rows.sum(axis=2) == pytest.approx(1)


def test_epsilon_greedy_is_optimistic_until_first_visit():
    assert trace_planning_rewards(make_agent(agents.EpsilonGreedy), [6]) == [1, 0.25]


@pytest.mark.parametrize(("pair", "visit_count"), [(PAIR, 8), ((11, 0), 12)])
def test_r_max_needs_more_visits_in_noisy_states(pair, visit_count):
    rewards = trace_planning_rewards(make_agent(agents.RMax), [6] * visit_count, pair)
    assert rewards == [1] * visit_count + [0.25]


def test_beb_counts_prior_in_bonus_and_model():
    agent = make_agent(agents.BEB)
    rewards = trace_planning_rewards(agent, [6, 6])
    assert rewards == pytest.approx([7 / 3, 0.25 + 7 / 4, 0.25 + 7 / 5])
    assert agent.model[PAIR][6] == pytest.approx((2 * agent.env.transitions[PAIR][6] + 2) / 4)


def test_zeta_is_decrease_of_leave_one_out_loss_plus_std():
    zeta = agents.Zeta(window=2, alpha=0.5)
    for _ in range(2):
        zeta.add_sample(3)
    assert zeta.value == 10
    zeta.add_sample(4)
    common_loss = -log(1.01 / 2.25)
    rare_loss = -log(0.01 / 2.25)
    mean = (2 * common_loss + rare_loss) / 3
    std = sqrt(2) / 3 * (rare_loss - common_loss)
    assert zeta.value == pytest.approx(log(25) - mean + 0.5 * std)


def test_zeta_r_max_is_optimistic_until_model_stops_improving():
    # With 11 samples ζ is ln 25 − 0.024, above 2; with 12 it is 0.19.
    rewards = trace_planning_rewards(make_agent(agents.ZetaRMax), [6] * 12)
    assert rewards == [1] * 12 + [0.25]


def test_zeta_eb_bonus_rises_when_converged_pair_changes():
    rewards = trace_planning_rewards(make_agent(agents.ZetaEB), [6] * 200 + [8])
    assert rewards[0] == pytest.approx(3 / (1 + 1 / sqrt(10)))
    assert rewards[200] == pytest.approx(0.25 + 3 / (1 + 1 / sqrt(0.001)))
    assert rewards[201] > rewards[200] + 0.1


@pytest.mark.parametrize("agent_class", [agents.RMax, agents.BEB, agents.ZetaRMax, agents.ZetaEB])
@pytest.mark.slow
def test_planner_learns_near_optimal_policy(agent_class):
    assert make_agent(agent_class).run(1500) > 0.9
