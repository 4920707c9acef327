"""The experiments of the deep agents."""

from dataclasses import replace

from curiobench.registry import tasks
from curiobench.registry.records import Experiment, Task


def _list_ids(*groups: tuple[Task, ...]) -> tuple[str, ...]:
    return tuple(task.id for group in groups for task in group)


def _list_ppo_methods(*bonuses: str) -> tuple[str, ...]:
    return ("ppo", *(f"ppo+{bonus}" for bonus in bonuses))


def _make_paper_variant(experiment: Experiment) -> Experiment:
    """Return `experiment` with its paper's networks, settings and budget, and three seeds."""
    return replace(
        experiment,
        id=f"{experiment.id}-paper",
        title=f"{experiment.title} (paper protocol)",
        tasks=tuple(f"{task}-paper" for task in experiment.tasks),
        methods=_PAPER_METHODS.get(experiment.id, experiment.methods),
        seeds=3,
    )


PRETRAINED_ICM = "ppo+icm[pretrain_steps=1500000,pretrain_task=mario-1-1]"
_ICM_PAPER_METHODS = ("a2c", "a2c+icm", "a2c+icm-pixels")
_PAPER_METHODS = {
    "vizdoom-density": (*_ICM_PAPER_METHODS, "ppo+eco"),
    "vizdoom-noise": _ICM_PAPER_METHODS,
}
_ICM_STEPS = 20_000_000  # the longest axis among the ICM paper's ViZDoom figures
_EC_STEPS = 20_000_000  # on DeepMind Lab
_RND_STEPS = 491_520_000
_ESTABLISHED_BONUSES = ("icm", "icm-pixels", "rnd", "dynamics", "noveld", "ec", "eco", "oracle")
_RECENT_BONUSES = ("e3b", "ride", "ngu", "re3", "disagreement", "simhash", "drnd")
_EPISODIC_BONUSES = ("episodic-count", "e3b-rnd", "deir", "etd")

_PIXEL_EXPERIMENTS = (
    Experiment(
        id="vizdoom-density",
        title="ViZDoom, from dense to very sparse reward",
        tasks=_list_ids(tasks.VIZDOOM),
        methods=_list_ppo_methods("icm", "icm-pixels", "eco"),
        seeds=5,
        figures=("curves", "visits"),
        paper_steps=_ICM_STEPS,
    ),
    Experiment(
        id="vizdoom-no-reward",
        title="ViZDoom without reward",
        tasks=("vizdoom-no-reward",),
        methods=_list_ppo_methods("icm", "ec", "eco", "oracle"),
        seeds=5,
        figures=("curves", "visits"),
        paper_steps=_ICM_STEPS,
    ),
    Experiment(
        id="vizdoom-noisy-tv",
        title="ViZDoom with a TV that the agent switches",
        tasks=("vizdoom-sparse", "vizdoom-noisy-tv"),
        methods=_list_ppo_methods("icm", "rnd", "eco"),
        seeds=5,
        paper_steps=_ICM_STEPS,
    ),
    Experiment(
        id="vizdoom-noise",
        title="ViZDoom with uncontrollable noise",
        tasks=("vizdoom-noise",),
        methods=_list_ppo_methods("icm", "icm-pixels"),
        seeds=5,
        paper_steps=_ICM_STEPS,
    ),
    Experiment(
        id="montezuma-rooms",
        title="Rooms found in Montezuma's Revenge",
        tasks=("montezuma",),
        methods=_list_ppo_methods("rnd", "dynamics"),
        seeds=5,
        figures=("rooms", "pyramid"),
        paper_steps=_RND_STEPS,
    ),
    Experiment(
        id="atari-hard",
        title="Six hard-exploration Atari games",
        tasks=_list_ids(tasks.ATARI),
        methods=_list_ppo_methods("rnd", "dynamics"),
        seeds=5,
        paper_steps=_RND_STEPS,
    ),
)

EXPERIMENTS = (
    Experiment(
        id="quick",
        title="A fixed maze and KeyCorridor, from dense to very sparse reward",
        tasks=_list_ids(tasks.MAZE, tasks.KEYCORRIDOR),
        methods=_list_ppo_methods("icm", "rnd", "noveld"),
        seeds=5,
        steps=300_000,
    ),
    Experiment(
        id="minigrid-density",
        title="MiniGrid, from dense to very sparse reward",
        tasks=_list_ids(tasks.KEYCORRIDOR, tasks.DOORKEY),
        methods=_list_ppo_methods(*_ESTABLISHED_BONUSES, *_RECENT_BONUSES),
        seeds=10,
    ),
    Experiment(
        id="minigrid-modern",
        title="MiniGrid with the bonuses of recent papers",
        tasks=_list_ids(tasks.KEYCORRIDOR, tasks.DOORKEY),
        methods=_list_ppo_methods(*_RECENT_BONUSES),
        seeds=10,
    ),
    Experiment(
        id="maze-density",
        title="A fixed maze, from dense to very sparse reward",
        tasks=_list_ids(tasks.MAZE),
        methods=_list_ppo_methods(*_ESTABLISHED_BONUSES, *_RECENT_BONUSES, *_EPISODIC_BONUSES),
        seeds=10,
        figures=("curves", "visits"),
    ),
    Experiment(
        id="minigrid-hard",
        title="Hard MiniGrid levels",
        tasks=_list_ids(tasks.MINIGRID_HARD),
        methods=_list_ppo_methods(
            "icm", "rnd", "ride", "noveld", "e3b", "ngu", "re3", "simhash", *_EPISODIC_BONUSES
        ),
        seeds=5,
    ),
    Experiment(
        id="noisy-tv",
        title="MiniGrid with a TV that the agent switches",
        tasks=("keycorridor-sparse", "keycorridor-noisy-tv", "maze-sparse", "maze-noisy-tv"),
        methods=_list_ppo_methods("icm", "rnd", "noveld", "ec", "eco"),
        seeds=10,
    ),
    Experiment(
        id="no-reward",
        title="KeyCorridor without reward",
        tasks=("keycorridor-no-reward",),
        methods=_list_ppo_methods("icm", "rnd", "ec", "eco"),
        seeds=10,
    ),
    Experiment(
        id="ec-ablations",
        title="Episodic curiosity without its parts",
        tasks=("keycorridor-no-reward", "keycorridor-sparse"),
        methods=_list_ppo_methods("ec", "ec-random-embedding", "ec-dot", "ec-dot-unshared"),
        seeds=10,
    ),
    Experiment(
        id="ec-transfer",
        title="An R-network learned on the other MiniGrid family",
        tasks=("keycorridor-sparse", "doorkey-very-sparse"),
        methods=_list_ppo_methods("ec", "ec-transfer"),
        seeds=10,
    ),
    Experiment(
        id="agents",
        title="Four agents, with and without a bonus",
        tasks=("keycorridor-dense", "keycorridor-sparse"),
        methods=tuple(a + b for a in ("ppo", "a2c", "dqn", "reinforce") for b in ("", "+noveld")),
        seeds=5,
    ),
    Experiment(
        id="mountain-car",
        title="DQN with and without RND on Mountain Car",
        tasks=_list_ids(tasks.MOUNTAIN_CAR),
        methods=("dqn", "dqn+rnd"),
        seeds=20,
        figures=("mountain-car",),
    ),
    Experiment(
        id="montezuma-counts",
        title="Pseudo-counts in Montezuma's Revenge",
        tasks=("montezuma",),
        methods=("dqn", "dqn+cts"),
        seeds=5,
        steps=1_000_000,
        figures=("rooms", "pyramid"),
        paper_steps=12_500_000,
    ),
    Experiment(
        id="doommaze-exploration",
        title="Generated 3D mazes without reward, and with a TV that the agent switches",
        tasks=_list_ids(tasks.DOOMMAZE_VARIANTS),
        methods=_list_ppo_methods("icm", "rnd", "ec"),
        seeds=5,
        paper_steps=_EC_STEPS,
    ),
    Experiment(
        id="doommaze-density",
        title="Generated 3D mazes with sparse and very sparse reward",
        tasks=_list_ids(tasks.DOOMMAZE),
        methods=_list_ppo_methods("icm", "ec", "eco", "oracle"),
        seeds=5,
        paper_steps=_EC_STEPS,
    ),
    Experiment(
        id="mario",
        title="Super Mario Bros. without reward",
        tasks=("mario-1-1",),
        methods=("random", "ppo", "ppo+icm"),
        seeds=5,
    ),
    Experiment(
        id="mario-transfer",
        title="From Mario's first level to the next two",
        tasks=("mario-1-2", "mario-1-3"),
        methods=("ppo+icm", PRETRAINED_ICM),
        seeds=5,
        steps=3_000_000,
    ),
    *_PIXEL_EXPERIMENTS,
    *map(_make_paper_variant, _PIXEL_EXPERIMENTS),
)
