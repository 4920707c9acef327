"""Published claims about the deep agents. Commit a claim before the runs that decide it."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from curiobench.registry.experiments import PRETRAINED_ICM
from curiobench.registry.hypotheses import CONTROL_ADDED, Claim, Control, Measure
from curiobench.registry.records import Registry

_ICM = "Pathak et al. 2017"
RND_SOURCE = "Burda et al. 2018"
_EC = "Savinov et al. 2019"
SURVEY_SOURCE = "du Plessis 2019"

_DOOM = "Feed-forward PPO, not A3C with an LSTM; Freedoom textures; a fraction of its 20M steps."
_GRID = "MiniGrid, not DeepMind Lab; small networks; a fraction of its 20M steps."
_DOOMMAZE = (
    "ViZDoom, not DeepMind Lab; smaller mazes, episodes and networks; a fraction of its 20M steps."
)
_ATARI = "42×42 frames and 16 environments, not 84×84 and 128; a fraction of its 492M steps."


def make_learning_control(statement: str, method: str, *tasks: str) -> Control:
    """Require a mean normalised final score of at least 0.5."""
    return Control(statement=statement, tasks=tasks, method=method, against=0.5)


def _make_plain_ppo_control(statement: str, method: str, *tasks: str) -> Control:
    """Require a lead of at least 0.05 over PPO without a bonus."""
    return Control(statement=statement, tasks=tasks, method=method, against="ppo", margin=0.05)


_SPARSE_DOOM_TASKS = ("vizdoom-sparse", "vizdoom-very-sparse")
_make_sparse_doom_claim = partial(
    Claim, experiment="vizdoom-density", tasks=_SPARSE_DOOM_TASKS, revised=CONTROL_ADDED
)
_ICM_CLAIMS = (
    _make_sparse_doom_claim(
        id="icm-solves-sparse",
        statement="ICM solves sparse and very sparse ViZDoom where the plain agent fails",
        source=_ICM,
        reported="Sparse: 100% against 0%. Very sparse: perfect in 2 of 3 runs against never.",
        differs=_DOOM,
        method="ppo+icm",
        against="ppo",
        margin=0.5,
        controls=(make_learning_control("PPO learns the dense task", "ppo", "vizdoom-dense"),),
    ),
    _make_sparse_doom_claim(
        id="icm-beats-pixels",
        statement="ICM beats ICM-pixels on ViZDoom",
        source=_ICM,
        reported="ICM-pixels keeps up on sparse, and never solves very sparse.",
        differs=_DOOM,
        method="ppo+icm",
        against="ppo+icm-pixels",
        margin=0.1,
        controls=(
            make_learning_control(
                "ICM-pixels learns the dense task", "ppo+icm-pixels", "vizdoom-dense"
            ),
        ),
    ),
    Claim(
        id="icm-withstands-noise",
        statement="ICM withstands uncontrollable noise better than ICM-pixels",
        source=_ICM,
        reported="With noise over 40% of the image ICM usually succeeds; ICM-pixels does worse.",
        differs=_DOOM,
        experiment="vizdoom-noise",
        tasks=("vizdoom-noise",),
        method="ppo+icm",
        against="ppo+icm-pixels",
        margin=0.1,
        controls=tuple(
            replace(
                make_learning_control(f"{name} learns without noise", method, "vizdoom-sparse"),
                experiment="vizdoom-density",
            )
            for name, method in (("ICM", "ppo+icm"), ("ICM-pixels", "ppo+icm-pixels"))
        ),
    ),
    Claim(
        id="icm-plays-mario",
        statement="ICM makes progress in Mario without reward",
        source=_ICM,
        reported="It passes 30% of level 1, for a mean distance of 711.",
        differs="PPO, not A3C with an LSTM; progress means going further than a random policy.",
        experiment="mario",
        tasks=("mario-1-1",),
        method="ppo+icm",
        against="random",
        ratio=1.25,
        controls=(
            Control(
                statement="PPO without a bonus makes no such progress",
                tasks=("mario-1-1",),
                method="ppo",
                against="random",
                direction="lower",
                ratio=1.25,
            ),
        ),
    ),
    Claim(
        id="icm-mario-transfers",
        statement="What ICM learns on Mario's first level helps on the next two",
        source=_ICM,
        reported="Fine-tuned against longer from scratch: 466 and 455 on 1-2, 98 and 42 on 1-3.",
        differs="PPO, not A3C with an LSTM; both agents get 3M steps in all.",
        experiment="mario-transfer",
        tasks=("mario-1-2", "mario-1-3"),
        method=PRETRAINED_ICM,
        against="ppo+icm",
        controls=(
            Control(
                statement="ICM makes progress on the first level",
                experiment="mario",
                tasks=("mario-1-1",),
                method="ppo+icm",
                against="random",
                ratio=1.25,
            ),
        ),
    ),
)

_ABLATION_TASKS = ("keycorridor-no-reward", "keycorridor-sparse")
_ONLINE_TASKS = ("keycorridor-sparse", "keycorridor-very-sparse", "doorkey-very-sparse")
_TRANSFER_TASKS = ("keycorridor-sparse", "doorkey-very-sparse")
_PAIR_ACCURACY = Measure("last", "pair_accuracy", label="held-out pair accuracy")
_make_ec_claim = partial(
    Claim, source=_EC, confirmed=False, differs=_GRID, margin=0.05, revised=CONTROL_ADDED
)
_make_ablation_claim = partial(
    _make_ec_claim,
    experiment="ec-ablations",
    tasks=_ABLATION_TASKS,
    controls=(_make_plain_ppo_control("the full EC beats PPO", "ppo+ec", *_ABLATION_TASKS),),
)
_make_coverage_control = partial(
    Control, tasks=("keycorridor-no-reward",), method="ppo+icm", against="ppo"
)
_make_doommaze_coverage_control = partial(Control, tasks=("doommaze-no-reward",))


def _make_exploration_control(name: str, method: str) -> Control:
    """Require 1.1 times the coverage of PPO without a bonus, in the generated mazes."""
    return _make_doommaze_coverage_control(
        statement=f"{name} covers more than PPO without a bonus",
        method=method,
        against="ppo",
        ratio=1.1,
    )


_EC_CLAIMS = (
    _make_sparse_doom_claim(
        id="ec-twice-as-fast",
        statement="EC learns at least twice as fast as ICM on ViZDoom",
        source=_EC,
        reported="It learns to reach a distant goal at least 2 times faster.",
        differs="The R-network trains online; Freedoom textures; warm-up steps count.",
        method="ppo+eco",
        against="ppo+icm",
        measure=Measure("steps_to", threshold=0.5, never="budget"),
        direction="lower",
        ratio=0.5,
        controls=(
            make_learning_control("ICM learns these tasks", "ppo+icm", *_SPARSE_DOOM_TASKS),
            make_learning_control("online EC learns the dense task", "ppo+eco", "vizdoom-dense"),
        ),
    ),
    Claim(
        id="ec-covers-more",
        statement="EC covers far more ground than ICM without reward",
        source=f"{_EC}, as surveyed by {SURVEY_SOURCE}",
        reported="EC covers 4 times ICM's area.",
        differs=f"{_GRID} The map is too small for a factor of 4, so 1.5 is tested. ICM has had "
        "the full hyperparameter search, and EC three trials.",
        experiment="no-reward",
        tasks=("keycorridor-no-reward",),
        method="ppo+ec",
        against="ppo+icm",
        ratio=1.5,
        controls=(
            _make_coverage_control(statement="ICM covers about as much as PPO, or more", ratio=0.9),
        ),
        caveats=(
            _make_coverage_control(
                statement="ICM's bonus adds little coverage to PPO's", direction="lower", ratio=1.1
            ),
        ),
        revised=CONTROL_ADDED,
    ),
    Claim(
        id="doommaze-ec-covers-more",
        statement="EC covers 4 times ICM's area in generated 3D mazes without reward",
        source=f"{_EC}, as surveyed by {SURVEY_SOURCE}",
        reported="EC covers 4 times ICM's area.",
        differs=_DOOMMAZE,
        experiment="doommaze-exploration",
        tasks=("doommaze-no-reward",),
        method="ppo+ec",
        against="ppo+icm",
        ratio=4.0,
        controls=(
            _make_doommaze_coverage_control(
                statement="PPO without a bonus covers at most a quarter of the upper bound",
                method="ppo",
                against=0.25,
                direction="lower",
            ),
            replace(_make_exploration_control("EC or ICM", "ppo+ec"), other_methods=("ppo+icm",)),
        ),
        # Not a control, as it is on KeyCorridor: it would exclude the result that the claim is
        # about, an ICM that explores less than the agent without a bonus.
        caveats=(
            _make_doommaze_coverage_control(
                statement="ICM covers less than PPO without a bonus",
                method="ppo+icm",
                against="ppo",
                direction="lower",
                ratio=0.9,
            ),
        ),
    ),
    Claim(
        id="doommaze-ec-more-goals",
        statement="EC reaches twice as many goals as ICM in very sparse generated 3D mazes",
        source=_EC,
        reported="Very Sparse: 24.7 against 11.2, according to second-hand notes.",
        confirmed=False,
        differs=_DOOMMAZE,
        experiment="doommaze-density",
        tasks=("doommaze-very-sparse",),
        method="ppo+ec",
        against="ppo+icm",
        ratio=2.0,
        controls=(
            _make_plain_ppo_control(
                "the oracle bonus beats PPO", "ppo+oracle", "doommaze-very-sparse"
            ),
        ),
    ),
    _make_ec_claim(
        id="ec-online-beats-offline",
        statement="Training EC's R-network online beats training it offline",
        reported="Very Sparse: 40.5 against 24.7, according to second-hand notes.",
        experiment="minigrid-density",
        tasks=_ONLINE_TASKS,
        method="ppo+eco",
        against="ppo+ec",
        controls=(_make_plain_ppo_control("offline EC beats PPO", "ppo+ec", *_ONLINE_TASKS),),
    ),
    _make_ec_claim(
        id="ec-transfers",
        statement="An R-network trained on one task helps on another",
        reported="The R-network transfers between tasks.",
        differs=f"{_GRID} The network is transferred between KeyCorridor and DoorKey.",
        experiment="ec-transfer",
        tasks=_TRANSFER_TASKS,
        method="ppo+ec-transfer",
        against="ppo",
        controls=(
            _make_plain_ppo_control("EC without transfer beats PPO", "ppo+ec", *_TRANSFER_TASKS),
        ),
    ),
    _make_ablation_claim(
        id="ec-needs-comparator",
        statement="EC needs its comparator network",
        reported="Replacing it with a dot product loses most of the score.",
        method="ppo+ec",
        against="ppo+ec-dot",
    ),
    _make_ablation_claim(
        id="ec-embedding-helps",
        statement="A trained embedding helps EC",
        reported="A frozen random embedding scores lower.",
        method="ppo+ec",
        against="ppo+ec-random-embedding",
    ),
    _make_ablation_claim(
        id="ec-unshared-rescues-dot",
        statement="Unshared branches restore the dot product's accuracy",
        reported="They recover most of the pair accuracy that the dot product loses.",
        method="ppo+ec-dot-unshared",
        against="ppo+ec-dot",
        measure=_PAIR_ACCURACY,
        controls=(
            Control(
                statement="the dot product loses accuracy",
                tasks=_ABLATION_TASKS,
                method="ppo+ec",
                against="ppo+ec-dot",
                measure=_PAIR_ACCURACY,
                margin=0.05,
            ),
        ),
    ),
)

_TV_FRACTION = Measure("mean", "tv_action_fraction", label="fraction of TV actions")
_TV_MARGIN = 0.1  # over plain PPO's fraction, which is 1/7 or 1/9 for a uniform policy
_OWN_TRAP_ADDED = (
    "Revised after the first runs: the control also holds if the TV traps this method."
)


def _make_tv_fraction_test(
    task: str, is_trapped: bool, learning_control: Control, control_bonuses: tuple[str, ...]
) -> dict[str, Any]:
    """Return the fields of a claim that the fraction of TV actions on `task` decides.

    A claim of immunity has the further control that the TV traps one of `control_bonuses`.
    They include the claim's own bonus, because a trap of that bonus refutes the claim.
    """
    make_control = partial(Control, tasks=(task,), measure=_TV_FRACTION)
    controls = [
        learning_control,
        make_control(
            statement="the TV does not attract PPO without a bonus",
            method="ppo",
            against=0.25,
            direction="lower",
        ),
    ]
    if not is_trapped:
        # Immunity is uninformative if this TV traps no method.
        names = list(dict.fromkeys(control_bonuses))
        method, *other_methods = (f"ppo+{name.lower()}" for name in names)
        controls.append(
            make_control(
                statement=f"the TV traps {' or '.join(names)}",
                method=method,
                other_methods=tuple(other_methods),
                against="ppo",
                margin=_TV_MARGIN,
            )
        )
    return {
        "tasks": (task,),
        "against": "ppo",
        "measure": _TV_FRACTION,
        "direction": "higher" if is_trapped else "lower",
        "margin": _TV_MARGIN if is_trapped else -_TV_MARGIN,
        "controls": tuple(controls),
    }


def _make_tv_claims(
    name: str, effect: Literal["traps", "spares"], source: str, reported: str
) -> tuple[Claim, Claim, Claim]:
    """Return the claim on KeyCorridor, decided on scores, and those on mazes, on actions."""
    method = f"ppo+{name.lower()}"
    is_trapped = effect == "traps"
    statement = f"A TV that the agent switches {'traps' if is_trapped else 'does not trap'} {name}"
    make_claim = partial(
        Claim,
        source=source,
        reported=reported,
        confirmed=source != _EC,
        experiment="noisy-tv",
        method=method,
    )
    make_control = partial(make_learning_control, f"{name} learns without the TV", method)
    keycorridor_claim = make_claim(
        id=f"tv-{effect}-{name.lower()}",
        statement=f"{statement} on KeyCorridor",
        differs=f"{_GRID} A trap is the loss of half the score to the TV.",
        tasks=("keycorridor-noisy-tv",),
        against=method,
        against_tasks=("keycorridor-sparse",),
        direction="lower" if is_trapped else "higher",
        ratio=0.5,
        controls=(
            make_control("keycorridor-sparse"),
            Control(
                statement="PPO without a bonus keeps half its score beside the TV",
                tasks=("keycorridor-noisy-tv",),
                method="ppo",
                against="ppo",
                against_tasks=("keycorridor-sparse",),
                ratio=0.5,
            ),
        ),
        revised=CONTROL_ADDED,
    )
    definition = "A trap is an excess of TV actions over those of PPO without a bonus."
    maze_claim = make_claim(
        id=f"maze-tv-{effect}-{name.lower()}",
        statement=f"{statement} in the maze",
        differs=f"{_GRID} {definition}",
        **_make_tv_fraction_test(
            "maze-noisy-tv", is_trapped, make_control("maze-sparse"), ("NovelD", "ICM", name)
        ),
        revised="" if is_trapped else _OWN_TRAP_ADDED,
    )
    doommaze_claim = make_claim(
        id=f"doommaze-tv-{effect}-{name.lower()}",
        statement=f"{statement} in generated 3D mazes",
        differs=f"{_DOOMMAZE} {definition}",
        experiment="doommaze-exploration",
        **_make_tv_fraction_test(
            "doommaze-noisy-tv",
            is_trapped,
            _make_exploration_control(name, method),
            ("ICM", "RND", name),
        ),
    )
    return keycorridor_claim, maze_claim, doommaze_claim


_TV_CLAIMS = (
    *_make_tv_claims("ICM", "traps", _EC, "ICM stops exploring."),
    *_make_tv_claims("EC", "spares", _EC, "EC still finds the goal."),
    *_make_tv_claims("RND", "spares", SURVEY_SOURCE, "RND is immune to it."),
)

_ROOMS = Measure("count", "first_visit", never="zero", label="number of rooms found")
_make_rooms_control = partial(Control, tasks=("montezuma",), measure=_ROOMS)
_make_rooms_claim = partial(Claim, tasks=("montezuma",), measure=_ROOMS, margin=1.0)
_make_second_room_control = partial(
    _make_rooms_control, statement="one of the two leaves the first room", against=2.0
)
_ATARI_PAPER_TASKS = tuple(
    f"{game}-paper"
    for game in ("gravitar", "montezuma", "pitfall", "private-eye", "solaris", "venture")
)
_RND_ATARI_SCORES = (3906, 8152, -3, 8666, 3282, 1859)
_ATARI_CLAIMS = (
    Claim(
        id="rnd-atari-scores",
        statement="RND reaches its published scores on six hard Atari games",
        source=RND_SOURCE,
        reported="Gravitar 3906, Montezuma 8152, Pitfall −3, Private Eye 8666, Solaris 3282, "
        "Venture 1859.",
        differs="The paper's budget; the scores are those of its recurrent policy.",
        experiment="atari-hard-paper",
        tasks=_ATARI_PAPER_TASKS,
        method="ppo+rnd",
        against=_RND_ATARI_SCORES,
        margin=-0.25,
        controls=(
            Control(
                statement="PPO without a bonus misses the threshold",
                tasks=_ATARI_PAPER_TASKS,
                method="ppo",
                against=_RND_ATARI_SCORES,
                direction="lower",
                margin=0.25,
            ),
        ),
    ),
    _make_rooms_claim(
        id="rnd-more-rooms",
        statement="RND finds more Montezuma rooms than PPO",
        source=RND_SOURCE,
        reported="It scores 8152 against 2497, and its best run saw all 24 rooms.",
        differs=_ATARI,
        experiment="montezuma-rooms",
        method="ppo+rnd",
        against="ppo",
        controls=(_make_second_room_control(method="ppo+rnd", other_methods=("ppo",)),),
        caveats=(
            Control(
                statement="PPO does not learn to score, unlike the source's",
                tasks=("montezuma",),
                method="ppo",
                against=0.02,  # about 100 points, the first key
                direction="lower",
            ),
        ),
        revised=CONTROL_ADDED,
    ),
    _make_rooms_claim(
        id="rnd-beats-dynamics",
        statement="RND finds more Montezuma rooms than forward dynamics",
        source=RND_SOURCE,
        reported="It scores 8152 against 400; the dynamics agent oscillates between two rooms.",
        differs=_ATARI,
        experiment="atari-hard",
        method="ppo+rnd",
        against="ppo+dynamics",
        controls=(
            _make_rooms_control(
                statement="forward dynamics leaves the first room, as it does in the source",
                method="ppo+dynamics",
                against=2.0,
            ),
        ),
    ),
    _make_rooms_claim(
        id="counts-more-rooms",
        statement="Pseudo-counts find more Montezuma rooms than plain DQN",
        source="Bellemare et al. 2016",
        reported="15 rooms against 2 at 50M frames, according to second-hand notes.",
        confirmed=False,
        differs="A smaller network on 42×42 frames, and a small fraction of its 12.5M steps.",
        experiment="montezuma-counts",
        method="dqn+cts",
        against="dqn",
        controls=(_make_second_room_control(method="dqn+cts", other_methods=("dqn",)),),
    ),
)


def _make_flag_claim(claim_id: str, task: str, statement: str, differs: str) -> Claim:
    control = Control(
        statement="DQN without a bonus reaches the flag in half its runs",
        tasks=(task,),
        method="dqn",
        against=0.5,
        measure=Measure("count", "first_success", never="zero", label="success indicator"),
    )
    return Claim(
        id=claim_id,
        statement=statement,
        source=SURVEY_SOURCE,
        reported="The first flag comes near episode 100 with RND and near 230 without, in one run.",
        differs=differs,
        experiment="mountain-car",
        tasks=(task,),
        method="dqn+rnd",
        against="dqn",
        measure=Measure("last", "first_success", never="budget", label="episode of the first flag"),
        direction="lower",
        ratio=0.8,
        controls=(control,),
        revised=CONTROL_ADDED,
    )


_MOUNTAIN_CAR_CLAIMS = (
    _make_flag_claim(
        "rnd-flag-sooner",
        "mountain-car-survey",
        "RND reaches Mountain Car's flag sooner",
        "The survey gives no discount or replay size, so they are ours.",
    ),
    _make_flag_claim(
        "rnd-flag-sooner-tuned",
        "mountain-car",
        "RND reaches Mountain Car's flag sooner when both agents are tuned",
        "Scaled inputs, bootstrapped timeouts, and a bonus recomputed at replay.",
    ),
)

CLAIMS = Registry(
    "claim", (*_ICM_CLAIMS, *_EC_CLAIMS, *_TV_CLAIMS, *_ATARI_CLAIMS, *_MOUNTAIN_CAR_CLAIMS)
)
