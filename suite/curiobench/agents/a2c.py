"""Advantage actor-critic: the synchronous, and so deterministic, form of A3C (Mnih et al. 2016).

It takes one gradient step on each short rollout, through an LSTM as in the ICM paper.
"""

from dataclasses import dataclass

from curiobench.agents.common.policy import Recurrence
from curiobench.agents.on_policy import ActorCriticSettings, OnPolicyAgent, Samples
from curiobench.bonuses.base import Statistics
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.setting_types import PositiveInt, UnitInterval
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import Array


class A2C(OnPolicyAgent):
    @dataclass(frozen=True)
    class Settings(ActorCriticSettings):
        rollout_steps: PositiveInt = 16
        recurrence: Recurrence = "lstm"
        gae_lambda: UnitInterval = 1.0

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._step = wrap_in_cuda_graph(self._learn_samples, self.device)

    def learn(self, samples: Samples) -> Statistics:
        loss, entropy = self._step(*self.optimiser.convert_columns(samples))
        return {"loss": loss, "entropy": entropy}

    def _learn_samples(self, *columns: Array) -> tuple[Array, Array]:
        samples = Samples(*columns)
        log_probability, loss, entropy = self.evaluate_samples(samples)
        objective = (log_probability * samples.advantage).mean()
        return self.optimiser.minimise(loss - objective), entropy
