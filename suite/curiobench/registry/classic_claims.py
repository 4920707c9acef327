"""The claims of the classic experiments. Commit a claim before the runs that decide it."""

from functools import partial

from curiobench.registry.claims import RND_SOURCE, SURVEY_SOURCE, make_learning_control
from curiobench.registry.classics import format_bandit_label, format_mnist_label
from curiobench.registry.hypotheses import CONTROL_ADDED, Claim, Control, Measure

_AUC = Measure("auc")

_make_paired_claim = partial(
    Claim, paired=True, revised="Revised after the first runs: control added, seeds paired."
)


def _make_bandit_claim(epsilon: float, *, degrades: bool) -> Claim:
    baseline_epsilon = 0.1 if degrades else 0
    baseline = format_bandit_label(baseline_epsilon)
    if degrades:
        claim_id = f"bandit-{epsilon}-degrades"
        statement = f"On a bandit, ε = {epsilon} gets less reward than ε = 0.1"
        reported = "Reward degrades from ε = 0.3 on."
    else:
        claim_id = f"bandit-{epsilon}-beats-greedy"
        statement = f"On a bandit, ε = {epsilon} beats greedy action selection"
        reported = "ε = 0.01 and ε = 0.1 get more reward than ε = 0."
    return _make_paired_claim(
        id=claim_id,
        statement=statement,
        source=SURVEY_SOURCE,
        reported=reported,
        differs="Ten arms. A seed is the mean of 50 problems.",
        experiment="bandit",
        tasks=("bandit",),
        method=format_bandit_label(epsilon),
        against=baseline,
        direction="lower" if degrades else "higher",
        margin=0.05,
        controls=(make_learning_control(f"ε = {baseline_epsilon} learns", baseline, "bandit"),),
    )


_BANDIT_CLAIMS = (
    *(_make_bandit_claim(epsilon, degrades=False) for epsilon in (0.01, 0.1)),
    *(_make_bandit_claim(epsilon, degrades=True) for epsilon in (0.3, 0.5)),
)


def _make_mnist_claim(claim_id: str, baseline_count: int, count: int) -> Claim:
    baseline = format_mnist_label(baseline_count)
    return _make_paired_claim(
        id=claim_id,
        statement=f"RND's error on an MNIST digit falls from {baseline_count} training images of "
        f"it to {count}",
        source=RND_SOURCE,
        reported="The test error on a digit falls as more of the training images show it.",
        differs="400 training images, 20 epochs and a small network; the paper gives no sizes.",
        experiment="rnd-mnist",
        tasks=("mnist",),
        method=format_mnist_label(count),
        against=baseline,
        measure=Measure("last", "held_out_error", "digit", label="held-out error"),
        direction="lower",
        ratio=0.9,
        controls=(make_learning_control("the baseline's predictor learns", baseline, "mnist"),),
    )


_MNIST_CLAIMS = (
    _make_mnist_claim("rnd-error-falls", 0, 100),
    _make_mnist_claim("rnd-error-keeps-falling", 100, 400),
)

_make_chain_claim = partial(
    Claim, experiment="information-gain", tasks=("chain",), revised=CONTROL_ADDED
)
_make_rdia_claim = partial(
    _make_chain_claim,
    source="Storck et al. 1995",
    differs="The reward's exact form, the initial values and the distance are inferred.",
    direction="lower",
    ratio=0.5,
)
_SCHMIDHUBER = "Schmidhuber 1991"
_SCHMIDHUBER_DIFFERS = "RDIA's chain, not a 100-state grid; tables, with optimistic initial values."
_EARLY_ERROR = Measure(
    "last", "deterministic_error", at=512, label="squared error on deterministic pairs"
)


def _make_model_control(name: str, method: str) -> Control:
    return make_learning_control(f"{name} learns the model", method, "chain")


_CHAIN_CLAIMS = (
    *(
        _make_rdia_claim(
            id=f"rdia-{reward}-beats-random",
            statement=f"RDIA's {reward} reward ends with a better model than random search",
            reported="A summed KL distance of 0.35 against 1.07 after 262,144 steps.",
            method=f"rdia-{reward}",
            against="random-search",
            measure=Measure("last", "kl_distance", label="summed KL distance"),
            controls=(_make_model_control("random search", "random-search"),),
        )
        for reward in ("entropy", "probability")
    ),
    *(
        _make_rdia_claim(
            id=f"rdia-{reward}-starts-slowly",
            statement=f"Random search is far ahead of RDIA's {reward} reward at first",
            reported=f"A summed KL distance of 2.97 against {distance} after 1,024 steps.",
            method="random-search",
            against=f"rdia-{reward}",
            measure=Measure("last", "kl_distance", at=1024, label="summed KL distance"),
            controls=(_make_model_control("RDIA", f"rdia-{reward}"),),
        )
        for reward, distance in (("entropy", 67.73), ("probability", 65.49))
    ),
    _make_chain_claim(
        id="progress-beats-random",
        statement="Learning progress learns deterministic transitions faster than random search",
        source=_SCHMIDHUBER,
        reported="The squared error on deterministic reactions falls up to 10 times as fast.",
        differs=_SCHMIDHUBER_DIFFERS,
        method="learning-progress",
        against="random-search",
        measure=_EARLY_ERROR,
        direction="lower",
        ratio=0.5,
        controls=(
            Control(
                statement="random search has not yet learned these transitions",
                tasks=("chain",),
                method="random-search",
                against=1.0,  # the error of one unvisited pair
                measure=_EARLY_ERROR,
            ),
        ),
    ),
    _make_chain_claim(
        id="noise-attracts-error",
        statement="Noise attracts prediction error more than it does learning progress",
        source=_SCHMIDHUBER,
        reported="An agent rewarded for its error seeks what it cannot predict, according to "
        "second-hand notes.",
        confirmed=False,
        differs=f"{_SCHMIDHUBER_DIFFERS} The noisy state also has the most left to learn, so the "
        "attraction does no harm here.",
        method="prediction-error",
        against="learning-progress",
        measure=Measure("last", "noisy_share", label="fraction of steps in the noisy state"),
        ratio=2.0,
        controls=(_make_model_control("learning progress", "learning-progress"),),
    ),
)

_make_lopes_claim = partial(
    _make_paired_claim,
    source="Lopes et al. 2012, as its ReScience replication describes it",
    differs="The replication's settings, with a new grid for each seed.",
    experiment="learning-progress",
)


def _make_epsilon_greedy_caveat(task: str) -> Control:
    return Control(
        statement="ε-greedy also solves this task, so it needs no exploration bonus",
        tasks=(task,),
        method="epsilon-greedy",
        against=0.95,
    )


def _make_lopes_claims(baseline: str, baseline_name: str, zeta: str, name: str) -> list[Claim]:
    """Return the three claims about an agent with priors, `baseline`, and its variant `zeta`."""
    learning_control = make_learning_control(
        f"{baseline_name} learns with the right priors", baseline, "lopes-right-priors"
    )
    make_change_control = partial(Control, tasks=("lopes-change",), method=baseline)
    return [
        _make_lopes_claim(
            id=f"{zeta}-keeps-up",
            statement=f"Without priors, {name} is nearly as fast as {baseline_name} with them",
            reported="The ζ agents learn nearly as fast as agents with the right priors.",
            tasks=("lopes-right-priors",),
            method=zeta,
            against=baseline,
            measure=_AUC,
            margin=-0.1,
            controls=(learning_control,),
            caveats=(_make_epsilon_greedy_caveat("lopes-right-priors"),),
        ),
        _make_lopes_claim(
            id=f"wrong-priors-hurt-{baseline}",
            statement=f"Wrong priors slow {baseline_name} down",
            reported="Both degrade; in the replication, R-max only a little.",
            differs="Our wrong priors are random, but no more confident than the right ones.",
            tasks=("lopes-wrong-priors",),
            method=baseline,
            against=baseline,
            against_tasks=("lopes-right-priors",),
            measure=_AUC,
            direction="lower",
            margin=0.05,
            controls=(learning_control,),
            caveats=(_make_epsilon_greedy_caveat("lopes-right-priors"),),
        ),
        _make_lopes_claim(
            id=f"{zeta}-recovers",
            statement=f"{name} recovers from a change of dynamics better than {baseline_name}",
            reported="The ζ agents recover better. The replication did not find this.",
            tasks=("lopes-change",),
            method=zeta,
            against=baseline,
            margin=0.05,
            controls=(
                make_change_control(
                    statement=f"the change disrupts {baseline_name}",
                    against=baseline,
                    against_tasks=("lopes-right-priors",),
                    measure=_AUC,
                    direction="lower",
                    margin=0.01,
                ),
            ),
            caveats=(
                make_change_control(
                    statement=f"{baseline_name} recovers too well to leave room for the margin",
                    against=0.95,
                ),
                _make_epsilon_greedy_caveat("lopes-change"),
            ),
        ),
    ]


_LOPES_CLAIMS = (
    *_make_lopes_claims("r-max", "R-max", "zeta-r-max", "ζ-R-max"),
    *_make_lopes_claims("beb", "BEB", "zeta-eb", "ζ-EB"),
)

_PLAYROOM_LEARNED_SCORE = 0.25  # normalised
_TIME_TO_LEARN = Measure("steps_to", threshold=_PLAYROOM_LEARNED_SCORE, never="budget")
_make_playroom_claim = partial(
    Claim,
    source="Singh et al. 2004",
    confirmed=False,
    differs="A reconstruction from a third party's code: the state, the settings and several "
    "rules are ours.",
    experiment="playroom",
    tasks=("playroom",),
    method="intrinsic-options",
    min_task_revision=2,
    revised="Revised after runs on an earlier playroom: task and agents rebuilt, control added.",
)
_make_playroom_control = partial(
    Control, tasks=("playroom",), method="intrinsic-options", against=_PLAYROOM_LEARNED_SCORE
)
_PLAYROOM_CLAIMS = (
    _make_playroom_claim(
        id="options-learn-monkey-sooner",
        statement="Intrinsically motivated options learn to make the monkey cry sooner",
        reported="The task is learned much faster than from its own reward alone.",
        against="q-learning",
        measure=_TIME_TO_LEARN,
        direction="lower",
        ratio=0.5,
        paired=True,
        controls=(
            _make_playroom_control(statement="Q-learning learns the task", method="q-learning"),
        ),
        caveats=(
            _make_playroom_control(
                statement="the options learn no sooner with the intrinsic reward than without it",
                against="options",
                measure=_TIME_TO_LEARN,
            ),
        ),
    ),
    _make_playroom_claim(
        id="simple-events-first",
        statement="The light is mastered before the monkey",
        reported="Simple events are mastered first.",
        against=0.0,
        measure=Measure("last", "head_start", label="lead in mastery, in steps,"),
        controls=(_make_playroom_control(statement="the agent learns the task"),),
    ),
    _make_playroom_claim(
        id="intrinsic-reward-fades",
        statement="The intrinsic reward for a mastered event fades",
        reported="An event's reward falls as its option's model is learned.",
        against=0.1,
        measure=Measure("last", "surprise", "light-on", label="prediction error at light-on"),
        direction="lower",
        controls=(
            _make_playroom_control(
                statement="the agent still switches the light on",
                measure=Measure("last", "event_rate", "light-on", label="light-on events per step"),
                against=0.001,
            ),
        ),
    ),
)

CLASSIC_CLAIMS = (
    *_BANDIT_CLAIMS,
    *_MNIST_CLAIMS,
    *_CHAIN_CLAIMS,
    *_LOPES_CLAIMS,
    *_PLAYROOM_CLAIMS,
)
