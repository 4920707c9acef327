"""The RND that multiplies an episodic bonus, so that frequent states fade across episodes."""

from dataclasses import dataclass, fields, replace

from curiobench.bonuses.base import Bonus
from curiobench.bonuses.rnd import RND
from curiobench.learning.setting_types import NonNegativeInt


@dataclass(frozen=True)
class LifelongSettings:
    """The settings of RND that a bonus with an RND factor adds to its own."""

    whiten: bool = RND.Settings.whiten  #: Standardise RND's inputs with running statistics.
    extra_layers: NonNegativeInt = RND.Settings.extra_layers  #: Extra layers of RND's predictor.
    #: Random-policy steps before training, for the statistics of RND.
    warmup_steps: NonNegativeInt = RND.Settings.warmup_steps


def make_lifelong_rnd(owner: Bonus) -> RND:
    """Return an RND with each setting that `owner` also has, except for `hidden`."""
    names = (field.name for field in fields(RND.Settings) if field.name != "hidden")
    values = {
        name: getattr(owner.settings, name) for name in names if hasattr(owner.settings, name)
    }
    return RND(replace(owner.spec, settings=RND.Settings(**values)))
