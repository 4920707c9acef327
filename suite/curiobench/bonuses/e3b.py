"""Exploration via elliptical episodic bonuses (Henaff et al. 2022).

    bonus = φ(s')ᵀ C⁻¹ φ(s'),   C = λI + Σ φφᵀ over the episode's earlier steps

φ is learned by inverse dynamics. An episode's first step gets 0.

Departure: far fewer features than the paper's 1,024, layer-normalised.
"""

from dataclasses import dataclass

import numba
import numpy as np
import torch
from torch import Tensor

from curiobench.bonuses.common.inverse_dynamics import InverseDynamics
from curiobench.learning.functional import apply_network
from curiobench.learning.setting_types import PositiveFloat
from curiobench.learning.spec import Spec, Transitions
from curiobench.learning.tensors import to_numpy


class E3B(InverseDynamics):
    episodic = True

    @dataclass(frozen=True)
    class Settings(InverseDynamics.Settings):
        ridge: PositiveFloat = 0.1  #: λ, which regularises the covariance.

    settings: Settings

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        shape = (spec.num_envs, self.features, self.features)
        self.scatter = torch.zeros(shape, dtype=torch.float64)  # Σ φφᵀ
        self.starting = torch.ones(spec.num_envs, dtype=torch.bool)
        self.create_optimiser(self.parameters())

    @torch.no_grad()
    def reward(self, batch: Transitions) -> Tensor:
        return self.compute_novelty(apply_network(self.encoder, batch.next_obs), batch.done)

    def compute_novelty(self, features: Tensor, done: Tensor) -> Tensor:
        """Return the (T, N) bonuses, and add `features` to their episodes. Runs on the host."""
        ridge, scatter = self.settings.ridge, self.scatter.numpy()
        # Inverting for each rollout stops the rank-one updates' rounding errors from accumulating.
        inverses = np.linalg.inv(scatter + ridge * np.eye(self.features))
        host_features, host_done = to_numpy(features.double()), to_numpy(done)
        bonuses = _score_in_order(host_features, host_done, inverses, scatter, ridge)
        bonuses[np.vstack([self.starting.numpy(), host_done[:-1]])] = 0
        self.starting = torch.tensor(host_done[-1])
        return torch.from_numpy(bonuses).to(self.device)


@numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _score_in_order(
    features: np.ndarray, done: np.ndarray, inverses: np.ndarray, scatter: np.ndarray, ridge: float
) -> np.ndarray:
    """Return each φᵀC⁻¹φ. Updates `scatter`, and `inverses` by the Sherman–Morrison formula."""
    step_count, env_count, size = features.shape
    bonuses = np.empty((step_count, env_count), np.float32)
    product = np.empty(size)  # C⁻¹φ
    for env in range(env_count):
        for t in range(step_count):
            bonus = 0.0
            for row in range(size):
                total = 0.0
                for column in range(size):
                    total += inverses[env, row, column] * features[t, env, column]
                product[row] = total
                bonus += total * features[t, env, row]
            bonuses[t, env] = bonus
            if done[t, env]:
                inverses[env], scatter[env] = 0, 0
                for row in range(size):
                    inverses[env, row, row] = 1 / ridge
                continue
            for row in range(size):
                factor, feature = product[row] / (1 + bonus), features[t, env, row]
                for column in range(size):
                    inverses[env, row, column] -= factor * product[column]
                    scatter[env, row, column] += feature * features[t, env, column]
    return bonuses
