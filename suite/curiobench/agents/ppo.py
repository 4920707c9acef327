"""Proximal policy optimisation (Schulman et al. 2017), with the RND paper's two value heads."""

from dataclasses import dataclass

from curiobench.agents.on_policy import ActorCriticSettings, OnPolicyAgent, Samples
from curiobench.bonuses.base import Statistics
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.optimiser import iterate_minibatches
from curiobench.learning.setting_types import PositiveInt, UnitInterval
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import Array


class PPO(OnPolicyAgent):
    @dataclass(frozen=True)
    class Settings(ActorCriticSettings):
        epochs: PositiveInt = 4  #: Passes over each rollout.
        minibatches: PositiveInt = 4  #: Gradient steps in each pass.
        clip: UnitInterval = 0.2  #: Clips the probability ratio to 1 ± `clip`.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._step = wrap_in_cuda_graph(self._learn_minibatch, self.device)

    def learn(self, samples: Samples) -> Statistics:
        columns = self.optimiser.convert_columns(samples, obs_index=0)
        count, epochs = self.settings.minibatches, self.settings.epochs
        for minibatch in iterate_minibatches(columns, count, epochs, self.generator):
            loss, entropy = self._step(*minibatch)
        return {"loss": loss, "entropy": entropy}

    def _learn_minibatch(self, *columns: Array) -> tuple[Array, Array]:
        samples, clip = Samples(*columns), self.settings.clip
        log_probability, loss, entropy = self.evaluate_samples(samples)
        ratio = (log_probability - samples.log_probability).exp()
        clipped_ratio = ratio.clamp(1 - clip, 1 + clip)
        objective = (ratio * samples.advantage).minimum(clipped_ratio * samples.advantage).mean()
        return self.optimiser.minimise(loss - objective), entropy
