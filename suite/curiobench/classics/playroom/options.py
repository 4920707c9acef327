"""Options with learned models, one for each salient event, after Singh et al. (2004).

An option terminates when its event occurs. Its policy maximises a pseudo-reward of 1 at that event,
and selects among the primitive actions and the other options. Its model consists of R(s), the
discounted task reward until termination, and P(x | s), the discounted probability of the outcome x.
An outcome is a terminal state together with the events of the last step.

P does not discount the last step, so that a deterministic event has a prediction error of 0.
Otherwise 1 − γ would remain, and toggling the light would yield intrinsic reward for ever.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from curiobench.classics.playroom.env import has_event
from curiobench.classics.tabular import TIE_TOLERANCE, find_max


class Options(NamedTuple):
    """The first axis of each array is the option, whose index is that of its event."""

    initiation_sets: np.ndarray  # (option, state)
    action_values: np.ndarray  # (option, state, action): Q of the pseudo-reward
    call_values: np.ndarray  # (option, state, callee): Q of calling an option; 0 if unavailable
    state_values: np.ndarray  # (option, state): the maximum over both
    reward_models: np.ndarray  # (option, state): R
    transition_models: np.ndarray  # (option, state, outcome): P
    outcome_states: np.ndarray  # (option, outcome)
    outcome_events: np.ndarray  # (option, outcome): a bit mask
    outcome_counts: np.ndarray  # (option,): 0 until the event first occurs


def make_empty_options(
    option_count: int, state_count: int, action_count: int, max_outcomes: int
) -> Options:
    shape = option_count, state_count
    return Options(
        initiation_sets=np.zeros(shape, bool),
        action_values=np.zeros((*shape, action_count)),
        call_values=np.zeros((*shape, option_count)),
        state_values=np.zeros(shape),
        reward_models=np.zeros(shape),
        transition_models=np.zeros((*shape, max_outcomes)),
        outcome_states=np.zeros((option_count, max_outcomes), np.int64),
        outcome_events=np.zeros((option_count, max_outcomes), np.int64),
        outcome_counts=np.zeros(option_count, np.int64),
    )


@njit
def register_outcome(options: Options, option: int, state: int, event_mask: int) -> int:
    """Return the index of an outcome of `option`, and append the outcome if it is new."""
    count = options.outcome_counts[option]
    states = options.outcome_states[option]
    events = options.outcome_events[option]
    for outcome in range(count):
        if states[outcome] == state and events[outcome] == event_mask:
            return outcome
    assert count < len(states), "the option has more than max_outcomes outcomes"
    states[count] = state
    events[count] = event_mask
    options.outcome_counts[option] += 1
    return count


@njit(inline="always")
def resolve_calls(
    action_values: np.ndarray, call_values: np.ndarray, option: int, state: int
) -> int:
    """Follow the greedy calls from `option`, and return the option that selects the action.

    A call must have a higher value than every primitive action, and no option occurs twice in a
    chain. Calls are resolved anew at each step, which makes every policy Markov, as intra-option
    model learning requires.
    """
    chain_mask = 0
    callee = option
    while callee >= 0:
        option = callee
        chain_mask |= 1 << option
        callee = -1
        max_value = find_max(action_values[option, state]) + TIE_TOLERANCE
        for candidate in range(len(call_values)):
            if (
                call_values[option, state, candidate] > max_value
                and not chain_mask >> candidate & 1
            ):
                max_value = call_values[option, state, candidate]
                callee = candidate
    return option


@njit
def update_options(
    options: Options,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    event_mask: int,
    discount: float,
    step_size: float,
) -> None:
    """Update each option's initiation set, action value and model from one transition."""
    initiation_sets = options.initiation_sets
    action_values = options.action_values
    call_values = options.call_values
    reward_models = options.reward_models
    transition_models = options.transition_models
    for option in range(len(initiation_sets)):
        terminated = has_event(event_mask, option)
        initiation_sets[option, state] |= terminated or initiation_sets[option, next_state]
        if not initiation_sets[option, state]:
            continue
        target = 1.0 if terminated else discount * options.state_values[option, next_state]
        action_values[option, state, action] += step_size * (
            target - action_values[option, state, action]
        )
        # The model learns only from an action that the option's policy could have selected.
        actor = resolve_calls(action_values, call_values, option, state)
        greedy_value = find_max(action_values[actor, state])
        if action_values[actor, state, action] < greedy_value - TIE_TOLERANCE:
            continue
        reached = register_outcome(options, option, next_state, event_mask) if terminated else -1
        continuation = 0.0 if terminated else discount
        target = reward + continuation * reward_models[option, next_state]
        reward_models[option, state] += step_size * (target - reward_models[option, state])
        for outcome in range(options.outcome_counts[option]):
            target = continuation * transition_models[option, next_state, outcome]
            if outcome == reached:
                target = 1.0
            transition_models[option, state, outcome] += step_size * (
                target - transition_models[option, state, outcome]
            )


@njit
def plan_calls(options: Options, state: int, discount: float) -> None:
    """Back up each option's value of calling each other option in `state`, and its state value.

    Q(s, callee) = Σ P(x | s)·U(x), with the callee's model P. U(x) is 1 if the outcome x includes
    the caller's event, and otherwise γ times the caller's value of x.
    """
    initiation_sets = options.initiation_sets
    state_values = options.state_values
    for caller in range(len(initiation_sets)):
        if not initiation_sets[caller, state]:
            continue
        max_value = find_max(options.action_values[caller, state])
        for callee in range(len(initiation_sets)):
            if callee == caller or not initiation_sets[callee, state]:
                continue
            value = 0.0
            for outcome in range(options.outcome_counts[callee]):
                if has_event(options.outcome_events[callee, outcome], caller):
                    outcome_value = 1.0
                else:
                    terminal_state = options.outcome_states[callee, outcome]
                    outcome_value = discount * state_values[caller, terminal_state]
                value += options.transition_models[callee, state, outcome] * outcome_value
            options.call_values[caller, state, callee] = value
            max_value = max(max_value, value)
        state_values[caller, state] = max_value


@njit
def plan_behaviour(
    options: Options, values: np.ndarray, state_values: np.ndarray, state: int, discount: float
) -> None:
    """Back up the agent's value of each option in `state`: Q(s, o) = R(s) + γ·Σ P(x | s)·V(x).

    The last columns of `values` belong to the options. `state_values` is V, the row maxima.
    """
    option_count = len(options.initiation_sets)
    first_column = values.shape[1] - option_count
    for option in range(option_count):
        if options.initiation_sets[option, state]:
            next_value = 0.0
            for outcome in range(options.outcome_counts[option]):
                probability = options.transition_models[option, state, outcome]
                next_value += probability * state_values[options.outcome_states[option, outcome]]
            reward = options.reward_models[option, state]
            values[state, first_column + option] = reward + discount * next_value
    state_values[state] = find_max(values[state])
