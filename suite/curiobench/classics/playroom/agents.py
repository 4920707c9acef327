"""Agents for the playroom, whose task reward is 1 each time the monkey starts to cry."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numba import njit

from curiobench.classics.base import ClassicAgent, Discount
from curiobench.classics.playroom.env import (
    ACTION_COUNT,
    CRY,
    EVENTS,
    LIGHT_ON,
    MAX_OUTCOMES,
    STATE_COUNT,
    Playroom,
    apply_action,
    encode_state,
    has_event,
)
from curiobench.classics.playroom.options import (
    Options,
    make_empty_options,
    plan_behaviour,
    plan_calls,
    register_outcome,
    resolve_calls,
    update_options,
)
from curiobench.classics.tabular import select_epsilon_greedy, update_q_value
from curiobench.learning.setting_types import NonNegativeFloat, UnitInterval

_NO_OPTION = -1
_MASTERY_ERROR = 0.5  # an event is mastered once its mean prediction error in a bin is below this


@njit
def _run_steps(
    steps: int,
    room: np.ndarray,
    values: np.ndarray,
    state_values: np.ndarray,
    options: Options,
    active_option: int,
    uses_options: bool,
    intrinsic_weight: float,
    epsilon: float,
    discount: float,
    step_size: float,
    env_rng: np.random.Generator,
    rng: np.random.Generator,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the active option at the end, and each event's count and summed prediction error.

    `values` has a column for each action, then one for each option, which is -inf outside the
    option's initiation set.
    """
    event_counts = np.zeros(len(EVENTS))
    error_sums = np.zeros(len(EVENTS))
    state = encode_state(room)
    for _ in range(steps):
        # Exploration interrupts the active option, whose policy might otherwise never terminate.
        explores = rng.random() < epsilon
        if explores or active_option == _NO_OPTION:
            action = select_epsilon_greedy(values[state], 1.0 if explores else 0.0, rng)
            active_option = max(action - ACTION_COUNT, _NO_OPTION)
        if active_option != _NO_OPTION:
            actor = resolve_calls(options.action_values, options.call_values, active_option, state)
            action = select_epsilon_greedy(options.action_values[actor, state], 0.0, rng)
        event_mask = apply_action(room, action, env_rng)
        next_state = encode_state(room)
        reward = 1.0 if has_event(event_mask, CRY) else 0.0
        total_reward = reward
        for event in range(len(EVENTS)):
            if has_event(event_mask, event):
                outcome = register_outcome(options, event, next_state, event_mask)
                error = 1 - options.transition_models[event, state, outcome]
                event_counts[event] += 1
                error_sums[event] += error
                total_reward += intrinsic_weight * error
        update_q_value(values, state, action, total_reward, next_state, discount, step_size)
        if uses_options:
            update_options(
                options, state, action, reward, next_state, event_mask, discount, step_size
            )
            plan_calls(options, state, discount)
            plan_behaviour(options, values, state_values, state, discount)
        if active_option != _NO_OPTION and (
            has_event(event_mask, active_option)
            or not options.initiation_sets[active_option, next_state]
        ):
            active_option = _NO_OPTION
        state = next_state
    return active_option, event_counts, error_sums


class PlayroomAgent(ClassicAgent[Playroom]):
    """ε-greedy over actions and options. The score is the number of cries per 1,000 steps."""

    uses_options: ClassVar[bool]

    # Shared by all agents, and chosen by the search that docs/classics.md describes.
    @dataclass(frozen=True)
    class Settings:
        epsilon: UnitInterval = 0.01  #: The rate of random actions.
        discount: Discount = 0.99  #: The discount of the return.
        step_size: UnitInterval = 0.1  #: The step size of Q-learning.
        initial_value: NonNegativeFloat = 3.0  #: The initial action value.

    settings: Settings

    def __init__(self, env: Playroom, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(env, settings, rng)
        self.options = make_empty_options(len(EVENTS), STATE_COUNT, ACTION_COUNT, MAX_OUTCOMES)
        self.values = np.full((STATE_COUNT, ACTION_COUNT + len(EVENTS)), -np.inf)
        self.values[:, :ACTION_COUNT] = settings.initial_value
        self._state_values = self.values.max(axis=1)
        self._active_option = _NO_OPTION
        self._mastered_mask = np.zeros(len(EVENTS), bool)
        self._mastery_lead = 0  # steps by which the light was mastered before the monkey

    @property
    def intrinsic_weight(self) -> float:
        return 0.0

    def run(self, steps: int) -> float:
        settings = self.settings
        self._active_option, event_counts, error_sums = _run_steps(
            steps, self.env.room, self.values, self._state_values, self.options,
            self._active_option, self.uses_options, self.intrinsic_weight,
            settings.epsilon, settings.discount, settings.step_size, self.env.rng, self.rng,
        )  # fmt: skip
        self.steps += steps
        for event, count in zip(EVENTS, event_counts, strict=True):
            self.log_metric("event_rate", count / steps, event)
        if self.intrinsic_weight:
            self._log_prediction_errors(event_counts, error_sums, steps)
        return 1000 * event_counts[CRY] / steps

    def _log_prediction_errors(
        self, event_counts: np.ndarray, error_sums: np.ndarray, steps: int
    ) -> None:
        for event in np.flatnonzero(event_counts):
            self.log_metric("surprise", error_sums[event] / event_counts[event], EVENTS[event])
        self._mastered_mask |= error_sums < _MASTERY_ERROR * event_counts
        lead_sign = int(self._mastered_mask[LIGHT_ON]) - int(self._mastered_mask[CRY])
        self._mastery_lead += lead_sign * steps
        self.log_metric("head_start", self._mastery_lead)


class TaskRewardOnly(PlayroomAgent):
    """Q-learning on the task reward, without options."""

    uses_options = False


class OptionsOnly(PlayroomAgent):
    """Learns options and plans with their models, on the task reward alone."""

    uses_options = True


class IntrinsicOptions(OptionsOnly):
    """Adds the reward τ·(1 − P(s' | s)) at each salient event, with the model P of its option."""

    @dataclass(frozen=True)
    class Settings(PlayroomAgent.Settings):
        tau: NonNegativeFloat = 0.05  #: τ, the weight of the intrinsic reward.

    settings: Settings

    @property
    def intrinsic_weight(self) -> float:
        return self.settings.tau
