import numpy as np
import pytest

from curiobench import registry
from curiobench.classics.playroom import env
from curiobench.classics.playroom.agents import IntrinsicOptions, OptionsOnly, TaskRewardOnly
from curiobench.classics.playroom.options import (
    make_empty_options,
    plan_behaviour,
    plan_calls,
    resolve_calls,
    update_options,
)

pytestmark = pytest.mark.slow  # numba compiles the playroom on first use

make_rng = np.random.default_rng


def make_room(light=0, music=0):
    """Switch, ball, bell, blue, red and monkey, then the three effectors on an empty tile."""
    return np.array([0, 4, 12, 20, 24, 2, 10, 10, 10, light, music, 0])


def use_toy(room, toy):
    """Return the names of the events."""
    room[env.EYE] = room[toy]
    env.apply_action(room, env.HAND_TO_EYE, make_rng(0))
    event_mask = env.apply_action(room, env.USE, make_rng(0))
    return [name for event, name in enumerate(env.EVENTS) if event_mask >> event & 1]


def kick_at_bell(room):
    room[env.EYE] = room[env.BELL]
    env.apply_action(room, env.MARKER_TO_EYE, make_rng(0))
    return use_toy(room, env.BALL)


def test_playroom_event_sequence_triggers_monkey():
    room = make_room()
    assert use_toy(room, env.BLUE) == []
    assert use_toy(room, env.SWITCH) == ["light-on"]
    assert use_toy(room, env.RED) == []
    assert use_toy(room, env.BLUE) == ["music-on"]
    assert use_toy(room, env.SWITCH) == ["light-off"]
    assert kick_at_bell(room) == ["bell", "monkey"]
    assert room[env.BALL] == 12
    assert room[env.BELL] in (7, 11, 13, 17)


def test_playroom_cry_persists_until_light_is_switched_on():
    room = make_room(music=1)
    assert kick_at_bell(room) == ["bell", "monkey"]
    assert kick_at_bell(room) == ["bell"]
    assert use_toy(room, env.RED) == []
    assert room[env.CRYING]
    assert use_toy(room, env.SWITCH) == ["light-on"]
    assert not room[env.CRYING]
    assert use_toy(room, env.SWITCH) == ["light-off"]
    assert kick_at_bell(room) == ["bell", "monkey"]


@pytest.mark.parametrize(("light", "music"), [(0, 0), (1, 0), (1, 1)])
def test_playroom_monkey_needs_darkness_and_music(light, music):
    assert kick_at_bell(make_room(light, music)) == ["bell"]


def test_playroom_state_encodes_toys_under_effectors_and_flags():
    room = make_room(music=1)
    room[[env.EYE, env.HAND, env.CRYING]] = room[env.BELL], room[env.BALL], 1
    assert env.encode_state(room) == (2 * 49 + 1 * 7 + 6) * 8 + 0b011


def test_playroom_toy_use_needs_eye_and_hand():
    room = make_room()
    room[env.HAND] = room[env.SWITCH]
    assert env.apply_action(room, env.USE, make_rng(0)) == 0
    env.apply_action(room, env.EYE_TO_HAND, make_rng(0))
    assert env.apply_action(room, env.USE, make_rng(0)) == 1 << env.LIGHT_ON


def test_playroom_enclosed_bell_moves_when_rung():
    room = make_room()
    room[[env.BELL, env.BALL, env.BLUE, env.RED]] = 24, 23, 19, 20
    assert kick_at_bell(room) == ["bell"]
    assert use_toy(room, env.BALL) == []


def test_playroom_random_actions_keep_toys_on_distinct_tiles():
    playroom = env.Playroom(make_rng(0))
    actions = [*range(env.ACTION_COUNT), *[env.HAND_TO_EYE, env.USE, env.PUSH] * 2]
    for action in make_rng(1).choice(actions, 5000):
        env.apply_action(playroom.room, int(action), playroom.rng)
        assert len(set(playroom.room[: env.TOY_COUNT])) == env.TOY_COUNT
        assert 0 <= playroom.room.min() <= playroom.room.max() < 25
        assert 0 <= env.encode_state(playroom.room) < env.STATE_COUNT


def test_playroom_upper_bound_is_score_of_scripted_policy():
    room = make_room(music=1)
    rng = make_rng(0)
    kick_at_bell(room)
    event_masks = []

    def act(*actions):
        event_masks.extend(env.apply_action(room, action, rng) for action in actions)

    def search_for(toy):
        while room[env.EYE] != room[toy]:
            act(env.EYE_TO_ANY_TOY)

    for _ in range(500):
        search_for(env.SWITCH)
        act(env.HAND_TO_EYE, env.USE, env.USE, env.EYE_TO_MARKER, env.HAND_TO_EYE)
        search_for(env.BELL)
        act(env.MARKER_TO_EYE, env.EYE_TO_HAND, env.USE)
    assert sum(mask >> env.CRY & 1 for mask in event_masks) == 500
    upper_bound = registry.TASKS["playroom"].bounds[1]
    assert 1000 * 500 / len(event_masks) == pytest.approx(upper_bound, rel=0.05)


def make_corridor(events_by_state):
    """Two options on states 0 → 1 → 2 → 3, with γ = α = 1/2. Arrival in state 2 has reward 4.

    Return the options, and a function that learns from one step, as the agent does.
    """
    options = make_empty_options(option_count=2, state_count=4, action_count=2, max_outcomes=2)

    def step(state, action=0, next_state=None):
        next_state = state + 1 if next_state is None else next_state
        reward = 4.0 if next_state == 2 else 0.0
        event_mask = events_by_state.get(next_state, 0)
        update_options(options, state, action, reward, next_state, event_mask, 0.5, 0.5)
        plan_calls(options, state, 0.5)

    return options, step


def test_option_initiation_set_grows_backwards_from_event():
    options, step = make_corridor({2: 0b01})
    step(0)
    assert not options.initiation_sets.any()
    step(1)
    assert options.initiation_sets[0].tolist() == [False, True, False, False]
    step(0)
    assert options.initiation_sets[0].tolist() == [True, True, False, False]


def test_option_prediction_error_halves_with_each_occurrence():
    options, step = make_corridor({2: 0b01})
    errors = []
    for _ in range(3):
        errors.append(1 - options.transition_models[0, 1, 0])
        step(1)
    assert errors == [1, 0.5, 0.25]


def test_option_model_learns_only_from_greedy_actions_and_is_backed_up():
    options, step = make_corridor({2: 0b01})
    step(1)
    step(0)
    step(0, action=1, next_state=0)
    assert options.action_values[0, :2].tolist() == [[0.125, 0.03125], [0.5, 0]]
    assert options.reward_models[0].tolist() == [0.5, 2, 0, 0]
    assert options.transition_models[0, :, 0].tolist() == [0.125, 0.5, 0, 0]
    values = np.tile([0, 0, -np.inf, -np.inf], (4, 1))
    values[2, 0] = 8
    state_values = values.max(axis=1)
    for state in (0, 2):
        plan_behaviour(options, values, state_values, state, 0.5)
    assert values[:, 2].tolist() == [0.5 + 0.5 * 0.125 * 8, -np.inf, -np.inf, -np.inf]
    assert state_values.tolist() == [1, 0, 8, 0]


def test_option_calls_other_option_through_its_model():
    options, step = make_corridor({2: 0b01, 3: 0b10})
    # Option 0 learns P(2 | 1) = 15/16 before option 1 sees its event once, so V₁(2) = 1/2.
    for state in (1, 1, 1, 2, 1):
        step(state)
    assert options.action_values[1, 1].tolist() == [0.5 * 0.5 * 0.5, 0]
    assert options.call_values[1, 1].tolist() == [15 / 16 * 0.5 * 0.5, 0]
    assert options.state_values[1, 1] == 15 / 64
    assert resolve_calls(options.action_values, options.call_values, 1, 1) == 0
    assert resolve_calls(options.action_values, options.call_values, 1, 2) == 1
    # The caller's model now follows the callee's policy, even where its own values disagree.
    options.action_values[1, 1, 1] = 0.2
    probability = options.transition_models[1, 1, 0]
    step(1, action=1, next_state=1)
    assert options.transition_models[1, 1, 0] == probability == 0.125


def test_option_call_is_worth_one_where_callee_causes_caller_event():
    options, step = make_corridor({2: 0b11})
    step(1)
    assert options.call_values[:, 1].tolist() == [[0, 0.5], [0.5, 0]]


def test_resolve_calls_stops_before_cycle():
    call_values = np.array([[[0, 1.0, 0]], [[0, 0, 1.0]], [[1.0, 0, 0]]])  # 0 → 1 → 2 → 0
    actors = [resolve_calls(np.zeros((3, 1, 2)), call_values, option, 0) for option in range(3)]
    assert actors == [2, 0, 1]


def test_playroom_agents_share_default_settings():
    settings = vars(IntrinsicOptions.Settings()).copy()
    del settings["tau"]
    assert vars(TaskRewardOnly.Settings()) == vars(OptionsOnly.Settings()) == settings


def train_agent(agent_class, steps, **settings):
    agent = agent_class(env.Playroom(make_rng(1000)), agent_class.Settings(**settings), make_rng(1))
    agent.run(steps)
    return agent


def test_intrinsic_options_differ_from_options_only_in_reward():
    values = train_agent(OptionsOnly, 5000).values
    assert (train_agent(IntrinsicOptions, 5000, tau=0.0).values == values).all()
    assert (train_agent(IntrinsicOptions, 5000).values != values).any()


def test_learned_monkey_option_calls_other_options_and_triggers_monkey():
    agent = train_agent(IntrinsicOptions, 300_000)
    options = agent.options
    room = agent.env.room
    rng = make_rng(2)
    actors = set()
    cry_count = 0
    for _ in range(2000):
        state = env.encode_state(room)
        actor = resolve_calls(options.action_values, options.call_values, env.CRY, state)
        actors.add(actor)
        action = int(options.action_values[actor, state].argmax())
        if rng.random() < 0.03:
            action = int(rng.integers(env.ACTION_COUNT))
        cry_count += env.apply_action(room, action, rng) >> env.CRY & 1
    assert cry_count >= 20
    assert actors - {env.CRY}


def test_q_learning_learns_task_and_needs_light_for_every_cry():
    agent = train_agent(TaskRewardOnly, 400_000)
    assert agent.run(20_000) > 15
    rates = {row.key: row.value for row in agent.metric_rows}
    assert rates["light-on"] >= rates["monkey"] - 1 / 20_000
    assert np.isinf(agent.values[:, env.ACTION_COUNT :]).all()
