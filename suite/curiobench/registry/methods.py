"""The deep agents and the bonuses that they take."""

from dataclasses import replace
from typing import Any

from curiobench.registry.records import AgentEntry, BonusEntry
from curiobench.registry.tasks import DOORKEY, KEYCORRIDOR

AGENTS = (
    AgentEntry(id="ppo", title="PPO", code="curiobench.agents.ppo:PPO"),
    AgentEntry(id="a2c", title="A2C", code="curiobench.agents.a2c:A2C"),
    AgentEntry(id="dqn", title="DQN", code="curiobench.agents.dqn:DQN"),
    AgentEntry(id="reinforce", title="REINFORCE", code="curiobench.agents.reinforce:Reinforce"),
    AgentEntry(
        id="random",
        title="Random",
        code="curiobench.agents.random_agent:RandomAgent",
        takes_bonus=False,
    ),
)

_ICM = "Pathak et al. 2017"
_RND = "Burda et al. 2018"
_EC = "Savinov et al. 2019"
_STUDY = "Henaff et al. 2023"
_CROSSED = {
    **{task.id: {"warmup_task": "doorkey-very-sparse"} for task in KEYCORRIDOR},
    **{task.id: {"warmup_task": "keycorridor-sparse"} for task in DOORKEY},
}


def _bonus(name: str, title: str, code: str, source: str, **fields: Any) -> BonusEntry:
    return BonusEntry(
        id=name, title=title, code=f"curiobench.bonuses.{code}", source=source, **fields
    )


def _ec(name: str, title: str, **settings: Any) -> BonusEntry:
    return _bonus(name, title, "ec:EpisodicCuriosity", _EC, settings=settings)


BONUSES = (
    _bonus("icm", "ICM", "icm:ICM", _ICM),
    _bonus("icm-pixels", "ICM-pixels", "icm_pixels:ICMPixels", _ICM),
    _bonus("rnd", "RND", "rnd:RND", _RND),
    _bonus("dynamics", "Dynamics", "dynamics:Dynamics", _RND),
    _bonus("noveld", "NovelD", "noveld:NovelD", "Zhang et al. 2021"),
    _ec("ec", "EC"),
    replace(_ec("eco", "ECO", online=True), revision=2),
    _ec("ec-random-embedding", "EC, random embedding", train_embedding=False),
    _ec("ec-dot", "EC, dot product", comparator="dot"),
    _ec("ec-dot-unshared", "EC, dot product, unshared", comparator="dot", shared_branches=False),
    _bonus("ec-transfer", "EC, transferred", "ec:EpisodicCuriosity", _EC, task_settings=_CROSSED),
    _bonus("oracle", "Oracle (privileged)", "oracle:GridOracle", _EC),
    _bonus("cts", "CTS", "cts:CTS", "Bellemare et al. 2016"),
    _bonus("e3b", "E3B", "e3b:E3B", "Henaff et al. 2022"),
    _bonus("ride", "RIDE", "ride:RIDE", "Raileanu and Rocktäschel 2020"),
    _bonus("ngu", "NGU", "ngu:NGU", "Badia et al. 2020"),
    _bonus("re3", "RE3", "re3:RE3", "Seo et al. 2021"),
    _bonus("disagreement", "Disagreement", "disagreement:Disagreement", "Pathak et al. 2019"),
    _bonus("simhash", "SimHash", "simhash:SimHash", "Tang et al. 2017"),
    _bonus("drnd", "DRND", "drnd:DRND", "Yang et al. 2024"),
    _bonus("episodic-count", "Episodic count", "episodic_count:EpisodicCount", _STUDY),
    _bonus("e3b-rnd", "E3B × RND", "e3b_rnd:E3BRND", _STUDY),
    _bonus("deir", "DEIR", "deir:DEIR", "Wan et al. 2023"),
    _bonus("etd", "ETD", "etd:ETD", "Jiang et al. 2025"),
)
