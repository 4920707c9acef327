"""Discriminative-model-based episodic intrinsic reward (Wan et al. 2023).

    bonus = min over i ≤ t of ‖φ(s[t+1]) − φ(s[i])‖² / (‖h[t] − h[i−1]‖ + 10⁻⁶)

i runs over the episode so far. h[t] is a GRU's state after φ(s[t]), and 0 before the episode, so a
new frame earns more if a similar history led to it. φ and the GRU learn to classify a next frame as
true or as drawn from a queue, given the action. The queue takes the frames whose bonus is at least
the mean. Gradients pass through two GRU steps, from the state stored in the rollout.

Departures: smaller networks, with layer normalisation in place of batch normalisation; a queue of
8,192 frames, not 100,000, whose threshold is the rollout's mean, not a moving one; one draw for
each false frame, not two, which is ignored if it equals the true one; no gradient clipping; and at
most `memory_size` steps of earlier rollouts are searched.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from curiobench.bonuses.base import Statistics
from curiobench.bonuses.common.knn_memory import EpisodicKNNMemory, compute_squared_distances
from curiobench.bonuses.common.trainable import (
    TrainedBonus,
    TrainingSettings,
    evaluate_on_obs,
    make_frame_encoder,
)
from curiobench.learning.cuda_graphs import wrap_in_cuda_graph
from curiobench.learning.functional import (
    apply_gru_cell,
    apply_network,
    compute_binary_cross_entropy,
    concatenate,
)
from curiobench.learning.networks import mlp
from curiobench.learning.setting_types import PositiveInt
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import Array

_EPSILON = 1e-6


def compute_distance_ratios(queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the bonus's ratio for each pair of rows. A row is φ followed by h."""
    # In float32, a revisit's rounding error would be amplified by a small divisor.
    query_halves, key_halves = (np.hsplit(rows.astype(np.float64), 2) for rows in (queries, keys))
    frame_distances, history_distances = (
        np.abs(compute_squared_distances(*halves), dtype=np.float32)
        for halves in zip(query_halves, key_halves, strict=True)
    )
    return frame_distances / (np.sqrt(history_distances) + _EPSILON)


class DEIR(TrainedBonus):
    episodic = True

    @dataclass(frozen=True)
    class Settings(TrainingSettings):
        hidden: PositiveInt = 256  #: The hidden size of the discriminator.
        memory_size: PositiveInt = 1024  #: Maximum steps of earlier rollouts to search.
        queue_size: PositiveInt = 8192  #: The capacity of the queue of false frames.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        s = self.settings
        self.encoder = make_frame_encoder(spec, s)
        self.gru = nn.GRUCell(s.features, s.features)
        self.discriminator = nn.Sequential(
            nn.Linear(2 * s.features + spec.action_size, s.hidden),
            nn.LayerNorm(s.hidden, elementwise_affine=False),
            nn.ReLU(),
            mlp(s.hidden, 1),
        )
        self.hidden_state = torch.zeros(spec.num_envs, s.features, device=self.device)
        self.memory = EpisodicKNNMemory(
            spec.num_envs, s.memory_size, 2 * s.features, compute_distance_ratios
        )
        dtype = torch.uint8 if spec.pixels else torch.float32
        self.queue = torch.zeros(s.queue_size, *spec.frame_shape, dtype=dtype, device=self.device)
        self.queued_count = 0
        self._unroll = wrap_in_cuda_graph(self._unroll_gru, self.device)
        self.create_optimiser(self.parameters())

    def _encode_obs(self, obs: Tensor) -> Tensor:
        return apply_network(self.encoder, self.spec.newest_frame(obs))

    def _unroll_gru(self, features: Tensor, done: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden states before and after each step, and carry `hidden_state` on."""
        states_before, states_after = [self.hidden_state], []
        for step_features, continues in zip(features, (~done[..., None]).float(), strict=True):
            states_after.append(self.gru(step_features, states_before[-1]))
            states_before.append(states_after[-1] * continues)
        stacked = torch.stack(states_before[:-1]), torch.stack(states_after)
        self.hidden_state.copy_(states_before[-1])
        return stacked

    @torch.no_grad()
    def _compute_bonus_and_states(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        next_features = self._encode_obs(batch.next_obs)
        features = evaluate_on_obs(self._encode_obs, next_features, batch)
        states_before, states_after = self._unroll(features, batch.done)
        keys = torch.cat([features, states_before], -1)
        queries = torch.cat([next_features, states_after], -1)
        return self.memory(keys, batch.done, 1, queries)[..., 0], states_before

    def reward(self, batch: Transitions) -> Tensor:
        return batch.once(self._compute_bonus_and_states)[0]

    def update(self, batch: Transitions) -> Statistics:
        bonus, _ = batch.once(self._compute_bonus_and_states)
        threshold = torch.minimum(bonus.mean(), bonus.max())  # rounding must not exclude all
        frames = self.spec.newest_frame(batch.next_obs)[bonus >= threshold][-len(self.queue) :]
        slots = (self.queued_count + torch.arange(len(frames), device=self.device)) % len(
            self.queue
        )
        self.queue[slots] = frames
        self.queued_count += len(frames)
        return super().update(batch)

    def make_samples(self, batch: Transitions) -> tuple[Tensor, ...]:
        """Return the current, next and false frames, the action, the hidden state and a mask."""
        frames, next_frames = (
            self.spec.newest_frame(obs).flatten(0, 1) for obs in (batch.obs, batch.next_obs)
        )
        slot_count = min(self.queued_count, len(self.queue))
        slots = torch.randint(slot_count, (len(frames),), generator=self.generator)
        false_frames = self.queue.index_select(0, slots.to(self.device, non_blocking=True))
        _, states_before = batch.once(self._compute_bonus_and_states)
        return (
            torch.stack([frames, next_frames, false_frames], 1),
            self.spec.encode_action(batch.action).flatten(0, 1),
            states_before.flatten(0, 1),
            (false_frames != next_frames).flatten(1).any(1).float(),
        )

    def compute_loss(self, frames: Array, action: Array, state: Array, is_false: Array) -> Array:
        features = apply_network(self.encoder, frames)
        state = apply_gru_cell(self.gru, features[:, 0], state)

        def compute_logits(next_features: Array) -> Array:
            next_state = apply_gru_cell(self.gru, next_features, state)
            return apply_network(self.discriminator, concatenate([state, next_state, action]))[:, 0]

        zeros = is_false * 0
        true_losses = compute_binary_cross_entropy(compute_logits(features[:, 1]), zeros + 1)
        false_losses = compute_binary_cross_entropy(compute_logits(features[:, 2]), zeros)
        false_weight = is_false * (len(is_false) / is_false.sum().clip(min=1))
        return (true_losses + false_losses * false_weight).mean() * 0.5
