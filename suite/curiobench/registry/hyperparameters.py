"""The frozen settings of each method on each family of tasks.

A method's settings are its classes' defaults, overlaid in turn by its family's entries for "*",
its agent, "+" its bonus, and the whole method. An agent without any bonus also has the entry
"AGENT alone". docs/baselines.md gives the tuning.
"""

from typing import Any

Settings = dict[str, Any]


def _agent(**settings: Any) -> Settings:
    return {f"agent.{name}": value for name, value in settings.items()}


def _bonus(**settings: Any) -> Settings:
    return {f"bonus.{name}": value for name, value in settings.items()}


def _each(names: str, settings: Settings) -> dict[str, Settings]:
    return dict.fromkeys(names.split(), settings)


def _make_winner(weight: float, scaling: str, gamma: float, **bonus_settings: Any) -> Settings:
    """Return the settings of a bonus's best trial in the full search."""
    agent_settings = _agent(bonus_weight=weight, bonus_scaling=scaling, bonus_gamma=gamma)
    return agent_settings | _bonus(**bonus_settings)


_ON_POLICY = "ppo a2c reinforce"
_EC = "+ec +eco +ec-random-embedding +ec-dot +ec-dot-unshared +ec-transfer"

_SMALL = _bonus(features=32, learning_rate=1e-3, minibatches=4)
_UNWHITENED = _bonus(whiten=False, extra_layers=0)
_MINIGRID = {
    "*": _agent(reward_scale=5.0),
    "a2c": _agent(recurrent_size=64, rollout_steps=64, gae_lambda=0.9, advantage_floor=0.2)
    | _agent(learning_rate=0.002),
    "dqn": _agent(monte_carlo_weight=0.2, epsilon_decay=100_000),
    "reinforce": _agent(baseline=False, learning_rate=0.004),
    "dqn+noveld": _agent(bonus_weight=0.08),
    **_each("+icm +icm-pixels +e3b +ride +disagreement", _SMALL | _bonus(hidden=64)),
    **_each("+rnd +dynamics +noveld +drnd", _SMALL | _UNWHITENED),
    "+ngu": _SMALL | _UNWHITENED | _bonus(hidden=64, warmup_steps=2048),
    "+re3": _bonus(features=32),
    "+deir": _SMALL | _bonus(hidden=64),
    "+e3b-rnd": _SMALL | _UNWHITENED | _bonus(hidden=64),
    "+etd": _bonus(features=32, hidden=64, minibatches=16),  # it fails at _SMALL's learning rate
    **_each("ppo+icm ppo+icm-pixels ppo+rnd ppo+e3b ppo+ride", _agent(bonus_weight=0.005)),
    **_each("ppo+re3 ppo+disagreement ppo+simhash ppo+drnd", _agent(bonus_weight=0.005)),
    **_each(_EC.replace("+", "ppo+"), _agent(bonus_weight=0.005)),
    **_each(
        _EC,
        _bonus(features=32, hidden=64, learning_rate=1e-3)
        | _bonus(warmup_steps=40_960, replay_steps=40_960),
    ),
}
_RELATIVE_FLOOR = _agent(relative_advantage_floor=0.25)  # prevents collapse on a solved task
_STABLE_MINIGRID = _MINIGRID | {"ppo": _RELATIVE_FLOOR, "a2c": _MINIGRID["a2c"] | _RELATIVE_FLOOR}
# The winners in baselines/tuning/minigrid.csv.
_MINIGRID_WINNERS = {
    "ppo alone": _agent(entropy_weight=0.003, gae_lambda=0.9, learning_rate=0.00063),
    "ppo+disagreement": _make_winner(0.0015, "standardised", 0.99, epochs=2),
    "ppo+drnd": _make_winner(0.00089, "deviation", 0.95, epochs=2),
    "ppo+dynamics": _make_winner(0.005, "mean", 0.9, epochs=8),
    "ppo+icm": _make_winner(0.0018, "standardised", 0.99, epochs=8, paper_losses=True),
    "ppo+icm-pixels": _make_winner(0.0015, "standardised", 0.999, epochs=2),
    "ppo+noveld": _make_winner(0.007, "standardised", 0.99, epochs=2),
    "ppo+ride": _make_winner(0.0018, "standardised", 0.99, epochs=4, paper_losses=True),
    "ppo+rnd": _make_winner(0.00022, "mean", 0.99, epochs=1),
}
# These methods keep the settings of their stored runs, which have no relative floor.
_WITHOUT_FLOOR = {
    method: _MINIGRID.get(method, {}) | _agent(relative_advantage_floor=0.0)
    for method in f"a2c {_EC} +oracle +e3b +ngu +re3 +simhash".replace("+", "ppo+").split()
}
# The winners in baselines/tuning/maze.csv. Other methods have MiniGrid's base settings.
_MAZE = _STABLE_MINIGRID | {
    "ppo alone": _agent(entropy_weight=0.0035, learning_rate=0.0015),
    "ppo+deir": _make_winner(0.007, "standardised", 0.99, epochs=2),
    "ppo+disagreement": _make_winner(0.0015, "standardised", 0.99, epochs=2),
    "ppo+drnd": _make_winner(0.024, "mean", 0.95, epochs=4),
    "ppo+dynamics": _make_winner(0.0018, "standardised", 0.999, epochs=4),
    "ppo+e3b": _make_winner(0.003, "mean", 0.9, epochs=1),
    "ppo+e3b-rnd": _make_winner(0.007, "standardised", 0.99, epochs=2),
    "ppo+ec": _make_winner(
        0.02, "deviation", 0.99, novelty_threshold=0.9, percentile=0.9, warmup_pairs=6.0
    ),
    "ppo+eco": _make_winner(
        0.0099, "deviation", 0.95, novelty_threshold=0.9, percentile=1.0, warmup_pairs=48.0
    ),
    "ppo+episodic-count": _make_winner(0.0059, "standardised", 0.95),
    "ppo+etd": _make_winner(0.007, "standardised", 0.999, epochs=2),
    "ppo+icm": _make_winner(0.024, "mean", 0.95, epochs=8, paper_losses=True),
    "ppo+icm-pixels": _make_winner(0.0018, "standardised", 0.99, epochs=4),
    "ppo+ngu": _make_winner(0.0059, "standardised", 0.95, epochs=1),
    "ppo+noveld": _make_winner(0.0013, "mean", 0.9, epochs=4),
    "ppo+oracle": _make_winner(0.0018, "standardised", 0.99),
    "ppo+re3": _make_winner(0.0018, "standardised", 0.99),
    "ppo+ride": _make_winner(0.007, "standardised", 0.99, epochs=2, paper_losses=True),
    "ppo+rnd": _make_winner(0.0018, "standardised", 0.99, epochs=4),
    "ppo+simhash": _make_winner(0.005, "mean", 0.9),
}

_PIXELS = _agent(hidden=(256,), learning_rate=2.5e-4)
_PIXEL_DQN = _agent(
    learning_rate=1e-4,
    steps_per_update=32,
    target_every=250,
    learning_starts=20_000,
    epsilon_decay=100_000,
)
_SPARSE_PIXELS = {
    "*": _PIXELS | _agent(reward_scale=5.0, bonus_weight=0.01, bonus_gamma=0.95),
    **_each(_ON_POLICY, _agent(layer_norm=True, advantage_floor=0.02)),
    "dqn": _PIXEL_DQN,
    **_each("+icm +icm-pixels", _bonus(epochs=2)),
    "ppo+eco": _agent(bonus_weight=0.003),
}
# A rare success has to reach back to the junction, some 60 steps before the goal.
_VIZDOOM = _SPARSE_PIXELS | {"ppo": _SPARSE_PIXELS["ppo"] | _agent(task_lambda=0.99)}
_BONUSES_WITH_ENCODER = (
    "+icm +icm-pixels +rnd +dynamics +noveld +e3b +ride +ngu +re3 +disagreement +drnd +e3b-rnd "
    f"+deir +etd {_EC}"
)
_PATCH_ENCODER = _bonus(architecture="patch")
_DOOMMAZE = _SPARSE_PIXELS | {
    "*": _SPARSE_PIXELS["*"]
    | _agent(architecture="patch", hidden=(128,), learning_rate=5e-4, bonus_weight=0.03),
    **_each(_BONUSES_WITH_ENCODER, _PATCH_ENCODER),
    **_each("+icm +icm-pixels", _SPARSE_PIXELS["+icm"] | _PATCH_ENCODER),
}
_ATARI = {
    "*": _PIXELS | _agent(reward_sign=True, bonus_weight=0.03),
    **_each(_ON_POLICY, _agent(layer_norm=True)),
    "dqn": _PIXEL_DQN | _agent(monte_carlo_weight=0.1),
    "dqn+cts": _agent(bonus_scaling="raw", bonus_weight=0.05, reward_limit=1.0),
}

_ONE_CAR = _agent(num_envs=1, rollout_steps=8, batch_size=64, steps_per_update=1, learning_starts=0)
_SURVEY_RND = _bonus(hidden=(124, 124), extra_layers=0, whiten=False, learning_rate=1e-4)
_MOUNTAIN_CAR_SURVEY = {
    "dqn": _ONE_CAR
    | _agent(hidden=(64,), gamma=0.95, replay_steps=10_000, target_every=500)
    | _agent(epsilon_start=0.9, epsilon_decay=200)
    | _agent(double_q=False, bootstrap_timeouts=False, max_gradient_norm=0.0),
    # Weighting the mean squared error by the 64 outputs gives the survey's sum.
    "dqn+rnd": _SURVEY_RND
    | _agent(bonus_scaling="raw", bonus_weight=64.0, bonus_limit=1.0, bonus_replay="learn"),
}
_MOUNTAIN_CAR = {
    "dqn": _ONE_CAR
    | _agent(replay_steps=60_000, target_every=250, epsilon_start=0.9, epsilon_decay=200)
    | _agent(max_gradient_norm=0.0),
    "dqn+rnd": _SURVEY_RND
    | _bonus(minibatches=2)
    | _agent(bonus_scaling="mean", bonus_weight=0.3, bonus_limit=1.0, bonus_replay="rescore"),
}

_ICM_PAPER = _bonus(architecture="icm", learning_rate=1e-4, minibatches=1) | _agent(
    reward_limit=1.0
)
_EC_PAPER = (
    _agent(bonus_weight=1.0)
    | _bonus(alpha=0.03, architecture="resnet18", features=512, comparator="paper", hidden=512)
    | _bonus(learning_rate=1e-4, batch_size=64, keep_random_frames=False)
    | _bonus(warmup_steps=2_500_000, replay_steps=2_500_000, warmup_pairs=5.12)
)
_VIZDOOM_PAPER = {
    "*": _agent(bonus_scaling="raw"),
    # The ICM paper's A3C, and the episodic curiosity paper's PPO.
    "a2c": _agent(num_envs=20, rollout_steps=20, architecture="icm", hidden=(), learning_rate=1e-4)
    | _agent(two_streams=False, normalise_advantages=False, max_gradient_norm=2.0),
    "ppo": _agent(num_envs=12, rollout_steps=256, architecture="nature", hidden=(512,))
    | _agent(learning_rate=2.5e-4, clip=0.1, entropy_weight=0.0021, two_streams=False),
    "+icm": _ICM_PAPER | _bonus(paper_losses=True) | _agent(bonus_weight=0.01),
    # The authors' weight of 0.5 is for pixels divided by 255. Ours are divided by 22.
    "+icm-pixels": _ICM_PAPER | _agent(bonus_weight=0.0037),
    "ppo+icm": _bonus(minibatches=8),
    "ppo+rnd": _agent(
        bonus_scaling="deviation", bonus_weight=1.0, reward_scale=2.0, two_streams=True
    ),
    "ppo+oracle": _agent(bonus_weight=0.052, entropy_weight=0.0066),
    **_each(_EC, _EC_PAPER),
    "+eco": _EC_PAPER
    | _bonus(warmup_steps=720_000, replay_steps=720_000, train_every=720_000)
    | _bonus(warmup_pairs=2.5, online_pairs=2.5, distinct_negatives=False),
}
_ATARI_PAPER = {
    "*": _agent(num_envs=128, architecture="rnd-policy", hidden=(256,), learning_rate=1e-4)
    | _agent(gamma=0.999, reward_sign=True, reward_scale=2.0)
    | _agent(bonus_scaling="deviation", bonus_weight=1.0),
    "ppo": _agent(recurrence="gru", clip=0.1, entropy_weight=0.001, value_weight=0.5)
    | _agent(max_gradient_norm=0.0, normalise_advantages=False),
    **_each(
        "+rnd +dynamics",
        _bonus(architecture="nature", features=512, learning_rate=1e-4, epochs=4, minibatches=4)
        | _bonus(train_share=0.25, warmup_steps=6400 * 128),
    ),
}

FROZEN_SETTINGS: dict[str, dict[str, Settings]] = {
    "minigrid": _STABLE_MINIGRID | _WITHOUT_FLOOR | _MINIGRID_WINNERS,
    "maze": _MAZE,
    "minigrid-hard": _STABLE_MINIGRID | _MINIGRID_WINNERS,
    "vizdoom": _VIZDOOM,
    "doommaze": _DOOMMAZE,
    "atari": _ATARI,
    # Rewards of about 1 a step are typical there.
    "gym": {
        "*": _agent(reward_scale=0.05, bonus_weight=0.001),
        **_each(_ON_POLICY, _agent(advantage_floor=0.0025)),
    },
    "mario": _SPARSE_PIXELS,
    "mountain-car": _MOUNTAIN_CAR,
    "mountain-car-survey": _MOUNTAIN_CAR_SURVEY,
    "vizdoom-paper": _VIZDOOM_PAPER,
    "atari-paper": _ATARI_PAPER,
}
# The families whose settings have changed since release 0.5.1, with their settings in it.
RELEASED_SETTINGS: dict[str, dict[str, Settings]] = {"minigrid": _MINIGRID}


def get_frozen_settings(
    family: str, agent: str, bonus: str | None, *, released: bool = False
) -> Settings:
    layers = ["*", agent] + ([f"+{bonus}", f"{agent}+{bonus}"] if bonus else [])
    entries = (RELEASED_SETTINGS if released else FROZEN_SETTINGS).get(family, {})
    return {key: value for layer in layers for key, value in entries.get(layer, {}).items()}


def get_settings_without_bonus(family: str, agent: str) -> Settings:
    """Return the tuned settings that `agent` has alone, and that no bonus inherits."""
    return FROZEN_SETTINGS.get(family, {}).get(f"{agent} alone", {})
