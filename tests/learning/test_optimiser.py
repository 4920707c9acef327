"""Adam on both backends against torch's, and minibatch selection."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from curiobench import Encoder, mlp
from curiobench.checking.synthetic import SPECS
from curiobench.learning.functional import apply_network
from curiobench.learning.optimiser import Adam, iterate_minibatches


@pytest.mark.parametrize("max_norm", [None, 0.05, 1e3])
@pytest.mark.parametrize("dense", [False, True])
def test_adam_matches_torch_optim(dense, max_norm):
    torch.manual_seed(0)
    if dense:
        network, batches = mlp(5, 8, 3), torch.randn(4, 6, 5)
    else:
        network = Encoder(SPECS["pixels"], 8)
        batches = torch.randint(256, (4, 3, 42, 42, 4), dtype=torch.uint8)
    reference = deepcopy(network)
    optimiser = Adam(network.parameters(), 1e-3, max_norm=max_norm, eps=1e-4, dense=dense)
    reference_optimiser = torch.optim.Adam(reference.parameters(), eps=1e-4)
    for batch in batches:
        optimiser.minimise(apply_network(network, *optimiser.convert_columns([batch])).exp().mean())
        reference_optimiser.zero_grad()
        reference(batch).exp().mean().backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), max_norm or np.inf)
        reference_optimiser.step()
    torch.testing.assert_close(network.state_dict(), reference.state_dict())


@pytest.mark.parametrize("convert", [torch.as_tensor, np.asarray])
def test_iterate_minibatches_covers_each_row_once_per_epoch(convert):
    columns = [convert(range(10)), convert(range(10, 20))]
    minibatches = list(iterate_minibatches(columns, 3, 2, torch.Generator().manual_seed(0)))
    assert [len(first) for first, _ in minibatches] == [4, 3, 3] * 2
    assert all((second - first == 10).all() for first, second in minibatches)
    epochs = np.concatenate([first for first, _ in minibatches]).reshape(2, 10)
    assert np.sort(epochs).tolist() == [list(range(10))] * 2
    assert epochs[0].tolist() != epochs[1].tolist()
