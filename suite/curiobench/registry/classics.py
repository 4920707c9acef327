"""The classic curiosity experiments."""

from functools import partial
from typing import Any

from curiobench.registry.records import AgentEntry, Experiment, Task


def _make_task(name: str, title: str, family: str, env: str, **fields: Any) -> Task:
    return Task(
        id=name,
        title=title,
        family=family,
        simulator=f"curiobench.classics.{env}",
        memory_gb=0.6,
        gymnasium=False,
        **fields,
    )


def _make_agents(
    family: str, module: str, *rows: tuple[str, str, str], revision: int = 1
) -> tuple[AgentEntry, ...]:
    """Each of `rows` is an agent's id, its title and the name of its class in `module`."""
    return tuple(
        AgentEntry(
            id=name,
            title=title,
            code=f"curiobench.classics.{module}:{class_name}",
            trainer="curiobench.training.classic:ClassicTrainer",
            families=(family,),
            takes_bonus=False,
            revision=revision,
        )
        for name, title, class_name in rows
    )


def _make_experiment(name: str, title: str, family: str, **fields: Any) -> Experiment:
    """By default, run every agent of `family` on every task of it, and draw the figure `name`."""
    defaults: dict[str, Any] = {
        "tasks": tuple(task.id for task in TASKS if task.family == family),
        "methods": tuple(agent.id for agent in AGENTS if agent.families == (family,)),
        "seeds": 20,
        "figures": (name,),
    }
    return Experiment(id=name, title=title, **defaults | fields)


_make_lopes_task = partial(
    _make_task,
    family="lopes",
    env="lopes.env:LopesGrid",
    steps=3000,
    bin_steps=50,
    score_label="Fraction of the optimal value",
    speed=20_000,
)


TASKS = (
    _make_task(
        "bandit",
        "Ten-armed bandit",
        "bandit",
        "bandit:Bandits",
        options={"problems": 50, "arms": 10},
        steps=2000,
        bin_steps=20,
        score_label="Reward per pull",
        bounds=(0.0, 1.5388),  # the expected largest of ten standard normal means
        speed=25_000,
    ),
    _make_task(
        "mnist",
        "MNIST, zeros and one other digit",
        "mnist",
        "mnist.distillation:Digits",
        steps=20,
        unit="epochs",
        bin_steps=2,
        score_label="Relative decrease of the error",
        speed=30,
    ),
    _make_task(
        "chain",
        "Chain world",
        "chain",
        "chain.env:Chain",
        options={"states": 10, "actions": 10},
        steps=262_144,
        bin_steps=4096,
        score_label="Model accuracy (−log₁₀ error)",
        bounds=(-2.0, 3.0),  # squared errors of 100 and 0.001; the empty model has 91
        speed=3_000_000,
    ),
    _make_lopes_task("lopes-right-priors", "Right priors"),
    _make_lopes_task("lopes-wrong-priors", "Wrong priors", options={"wrong_priors": True}),
    _make_lopes_task("lopes-change", "Change at step 900", options={"change_at": 900}),
    _make_task(
        "playroom",
        "Playroom",
        "playroom",
        "playroom.env:Playroom",
        steps=600_000,
        bin_steps=6000,
        score_label="Cries in 1,000 steps",
        # A scripted cycle takes 20 steps: 8 actions, and 6 to find each of switch and bell.
        bounds=(0.0, 1000 / 20),
        speed=2_000_000,
        revision=2,
    ),
)

AGENTS = (
    *_make_agents("bandit", "bandit", ("sample-average", "Sample averages", "SampleAverage")),
    *_make_agents(
        "mnist", "mnist.distillation", ("distillation", "RND's predictor", "Distillation")
    ),
    *_make_agents(
        "chain",
        "chain.agents",
        ("random-search", "Random search", "RandomSearch"),
        ("prediction-error", "Prediction error", "PredictionError"),
        ("learning-progress", "Learning progress", "LearningProgress"),
        ("rdia-kl", "RDIA, KL distance", "RDIAKL"),
        ("rdia-entropy", "RDIA, entropy", "RDIAEntropy"),
        ("rdia-probability", "RDIA, probability", "RDIAProbability"),
    ),
    *_make_agents(
        "lopes",
        "lopes.agents",
        ("epsilon-greedy", "ε-greedy", "EpsilonGreedy"),
        ("r-max", "R-max", "RMax"),
        ("zeta-r-max", "ζ-R-max", "ZetaRMax"),
        ("beb", "BEB", "BEB"),
        ("zeta-eb", "ζ-EB", "ZetaEB"),
    ),
    *_make_agents(
        "playroom",
        "playroom.agents",
        ("q-learning", "Task reward alone", "TaskRewardOnly"),
        ("options", "Options, no intrinsic reward", "OptionsOnly"),
        ("intrinsic-options", "Intrinsically motivated options", "IntrinsicOptions"),
        revision=2,
    ),
)


def format_bandit_label(epsilon: float) -> str:
    return f"sample-average[epsilon={float(epsilon)}]"


def format_mnist_label(familiar: int) -> str:
    return f"distillation[familiar={familiar}]"


EXPERIMENTS = (
    _make_experiment(
        "bandit",
        "ε-greedy on the ten-armed bandit",
        "bandit",
        methods=tuple(map(format_bandit_label, (0, 0.01, 0.1, 0.3, 0.5))),
    ),
    _make_experiment(
        "rnd-mnist",
        "RND's error against familiarity on MNIST",
        "mnist",
        methods=tuple(map(format_mnist_label, (0, 1, 10, 100, 400))),
        seeds=10,
    ),
    _make_experiment("information-gain", "Curious model building on the chain world", "chain"),
    _make_experiment(
        "learning-progress", "Exploration by learning progress on Lopes's grid", "lopes"
    ),
    _make_experiment("playroom", "Intrinsically motivated options in the playroom", "playroom"),
)
