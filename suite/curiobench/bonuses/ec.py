"""Episodic curiosity through reachability (Savinov et al. 2019).

    bonus = α·(β − C)

C is the 90th percentile, over the episode's memory, of the R-network's probability that the
next frame is within k steps of a stored frame. A frame is stored when C is under the
novelty threshold; a full memory overwrites a random slot. The R-network learns from pairs of
frames at most k, or more than γ·k, steps apart: first under a random policy, then, if `online`,
also under the agent's.

Departures under the default settings: smaller networks and far fewer random steps; online
training a little after every rollout, with random-policy frames kept in its replay and no
negative pair of equal frames; negative pairs at most 100 steps beyond γ·k; an episode starts with
an empty memory; and stored embeddings are not recomputed after an update.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from curiobench.bonuses.base import Bonus, Statistics
from curiobench.bonuses.common.backend import can_train_dense
from curiobench.bonuses.common.reachability import Comparator, PairReplay, RNetwork
from curiobench.bonuses.common.reachability_memory import (
    ReachabilityMemory,
    score_every_slot,
    score_on_demand,
)
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.functional import apply_network, compute_binary_cross_entropy
from curiobench.learning.networks import Architecture
from curiobench.learning.optimiser import Adam
from curiobench.learning.setting_types import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    UnitInterval,
)
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array

_HELD_OUT_PAIRS = 256


class EpisodicCuriosity(Bonus):
    episodic = True

    @dataclass(frozen=True)
    class Settings:
        online: bool = False  #: Keep training the R-network after the warm-up.
        alpha: NonNegativeFloat = 1.0  #: α, which multiplies the bonus.
        beta: NonNegativeFloat = 0.5  #: β, the similarity at which the bonus is 0.
        memory_size: PositiveInt = 200  #: Frames in each environment's episodic memory.
        percentile: UnitInterval = 0.9  #: The quantile of the similarities that gives C.
        novelty_threshold: UnitInterval = 0.5  #: A frame is stored if C is below this.
        near_steps: PositiveInt = 5  #: k: a positive pair is at most k steps apart.
        gap_factor: PositiveInt = 5  #: γ: a negative pair is more than γ·k steps apart.
        architecture: Architecture = "small"  #: The convolutions, on image tasks.
        features: PositiveInt = 64  #: The length of a frame's embedding.
        comparator: Comparator = "dense"  #: The network that compares two embeddings.
        hidden: PositiveInt = 128  #: The hidden size of the comparator.
        shared_branches: bool = True  #: Embed both frames of a pair with one network.
        train_embedding: bool = True  #: If false, the embedding stays random.
        learning_rate: NonNegativeFloat = 5e-4  #: Adam's learning rate.
        batch_size: PositiveInt = 256  #: Pairs in each gradient step.
        warmup_steps: NonNegativeInt = 81_920  #: Random-policy steps that train the R-network.
        warmup_task: str = ""  #: A task of the same family to warm up on. Empty: the run's own.
        warmup_pairs: NonNegativeFloat = 12.0  #: Pairs trained on for each warm-up step.
        online_pairs: NonNegativeFloat = 2.0  #: Pairs trained on for each later step.
        train_every: PositiveInt = 1  #: Steps between online updates; at least one rollout.
        replay_steps: PositiveInt = 81_920  #: The capacity of the replay buffer.
        keep_random_frames: bool = True  #: Online, keep warm-up frames in half of the buffer.
        #: Online, take no two equal frames as a negative pair. An agent that stands still would
        #: teach that a frame is far from itself, and then receive a bonus for standing still.
        distinct_negatives: bool = True

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.warmup_steps, self.warmup_task = s.warmup_steps, s.warmup_task or None
        self.network = RNetwork(
            spec, s.architecture, s.features, s.comparator, s.hidden, s.shared_branches
        ).to(self.device)
        self.network.branches.requires_grad_(s.train_embedding)
        self.network.eval()
        dense = can_train_dense(self) and s.comparator != "paper"  # which has batch normalisation
        self.optimiser = Adam(self.network.parameters(), s.learning_rate, dense=dense)
        self.replay = PairReplay(spec, s.replay_steps, s.near_steps, s.near_steps * s.gap_factor)
        self.memory = torch.zeros(spec.num_envs, s.memory_size, s.features, device=self.device)
        self.sizes = torch.zeros(spec.num_envs, dtype=torch.long, device=self.device)
        self.warmed_up = False
        self.untrained_steps = 0
        self._score = wrap_in_cuda_graph(self._score_in_order, self.device)
        self._learn = wrap_in_cuda_graph(self._learn_pairs, self.device)

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        frames = self.spec.newest_frame(batch.next_obs)
        embeddings = [apply_network(branch, frames) for branch in self.network.branches]
        eviction_indices = torch.randint(
            self.memory.shape[1], batch.done.shape, generator=self.generator
        )
        similarity = self._score(embeddings[0], embeddings[-1], batch.done, eviction_indices)
        return self.settings.alpha * (self.settings.beta - similarity) * ~batch.done

    @torch.inference_mode()
    def _score_in_order(self, *columns: Tensor) -> Tensor:
        s = self.settings
        memory = ReachabilityMemory(
            self.memory, self.sizes, self.network.compare, s.percentile, s.novelty_threshold
        )
        score = score_on_demand if self.device.type == "cpu" else score_every_slot
        return score(memory, *columns)

    def warm_up(self, batch: Transitions) -> Statistics:
        return self._train(batch, self.settings.warmup_pairs, interval=1)

    def update(self, batch: Transitions) -> Statistics:
        if not self.warmed_up:
            self.warmed_up = True
            if not self.settings.online:
                self.replay.release()
            elif self.settings.keep_random_frames:
                self.replay.pin()
        if not self.settings.online:
            return {}
        return self._train(batch, self.settings.online_pairs, self.settings.train_every)

    def _train(self, batch: Transitions, pairs_per_step: float, interval: int) -> Statistics:
        rows = self.replay.add(self.spec.newest_frame(batch.next_obs), batch.done)
        statistics: dict[str, Array] = {"pair_accuracy": self._compute_held_out_accuracy(rows)}
        self.untrained_steps += batch.done.numel()
        if self.untrained_steps >= interval:
            size = self.settings.batch_size
            batches = max(1, round(pairs_per_step * self.untrained_steps / size))
            self.untrained_steps = 0
            self.network.train()
            minibatches = self.optimiser.convert_columns(self.replay.sample(batches, size))
            losses = [self._learn(pair_indices) for pair_indices in minibatches]
            self.network.eval()
            statistics["bonus_loss"] = sum(losses) / batches
        return statistics

    def _load_pairs(self, pair_indices: Array) -> tuple[Array, Array, Array]:
        return self.replay.load_pairs(
            pair_indices, self.settings.online and self.settings.distinct_negatives
        )

    def _learn_pairs(self, pair_indices: Array) -> Array:
        frames, label, weight = self._load_pairs(pair_indices)
        losses = compute_binary_cross_entropy(self.network(frames), label)
        return self.optimiser.minimise((losses * (weight * len(weight))).mean())

    @torch.no_grad()
    def _compute_held_out_accuracy(self, new_rows: Tensor) -> Tensor:
        """Balanced accuracy on pairs that end in frames which the network has not trained on."""
        frames, label, weight = self._load_pairs(
            self.replay.sample(1, _HELD_OUT_PAIRS, new_rows)[0]
        )
        is_correct = (self.network(frames) > 0) == label.bool()
        return (is_correct * weight).sum() / weight.sum().clamp(min=1e-6)
