"""The dense backend's layers and operations against torch and autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from torch import nn

from curiobench import Encoder, mlp
from curiobench.checking.synthetic import SPECS
from curiobench.learning.dense.kernels import find_noisy_argmax, find_unique_rows
from curiobench.learning.dense.layers import UnsupportedLayerError
from curiobench.learning.dense.network import DenseNetwork
from curiobench.learning.dense.unique_rows import UniqueRows
from curiobench.learning.dense.variable import compute_gradients
from curiobench.learning.functional import (
    apply_gru_cell,
    apply_network,
    compute_binary_cross_entropy,
    compute_dot_product,
    compute_huber_loss,
    compute_squared_error,
    concatenate,
    evaluate_categorical,
)
from curiobench.learning.networks import EnsembleLinear


def assert_matches_autograd(compute_loss, network, *columns, used_modules=()):
    """`compute_loss` takes the network's outputs for the first column, then the other columns."""
    parameters = list(nn.ModuleList([network, *used_modules]).parameters())
    expected = compute_loss(network(columns[0]), *columns[1:])
    inputs, *constants = (column.numpy() for column in columns)
    actual = compute_loss(apply_network(network, inputs), *constants)
    torch.testing.assert_close(torch.as_tensor(actual.detach()), expected)
    torch.testing.assert_close(
        tuple(map(torch.as_tensor, compute_gradients(actual, parameters))),
        torch.autograd.grad(expected, parameters),
    )


def make_layer_norm(size):
    return nn.LayerNorm(size, elementwise_affine=False)


NETWORKS = {
    "linear": lambda: nn.Linear(5, 3),
    "mlp": lambda: mlp(5, 37, 9, 3),
    "layer_norm_first": lambda: nn.Sequential(make_layer_norm(5), nn.Identity(), mlp(5, 3)),
    "layer_norm_inside": lambda: nn.Sequential(
        mlp(5, 37), make_layer_norm(37), nn.ReLU(), mlp(37, 3)
    ),
    "ensemble": lambda: nn.Sequential(EnsembleLinear(2, 5, 9), nn.ReLU(), EnsembleLinear(2, 9, 3)),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("distinct_row_count", [1, 3, 14])
def test_network_gradients_match_autograd(name, distinct_row_count):
    torch.manual_seed(0)
    inputs = torch.randn(distinct_row_count, 5)[torch.randperm(14) % distinct_row_count]
    assert_matches_autograd(
        lambda outputs, weight: (outputs * weight).mean(),
        NETWORKS[name](),
        inputs.view(2, 7, 5),
        torch.randn(2, 7, 3),
    )


# Each takes outputs (7, 4), a target of the same shape, and an action for each row.
OPERATIONS = {
    "arithmetic": lambda x, target, _: -(2 * x + target) * target - x.exp(),
    "slices": lambda x, *_: x[1:, :2].exp() - x[:-1, 1:3],
    "gather": lambda x, _, action: x.gather(1, action[:, None]).exp(),
    "clamp": lambda x, target, _: x.clamp(-0.5, 0.5) * target,
    "minimum": lambda x, target, _: (x * target).minimum(x.clamp(-0.5, 0.5) * target),
    "detach": lambda x, *_: x * x.detach(),
    "concatenate": lambda x, target, _: concatenate([x, target[:, :1], x[:, 1:] * 2]).exp(),
    "squared_error": lambda x, target, _: compute_squared_error(x, target) * target[:, 0],
    "squared_error_to_variable": lambda x, *_: compute_squared_error(x[1:], x[:-1]),
    "dot_product": lambda x, target, _: compute_dot_product(x, x.exp()) * target[:, 0],
    "binary_cross_entropy": lambda x, target, _: compute_binary_cross_entropy(x, abs(target) % 1),
    "saturated_binary_cross_entropy": lambda x, target, _: (
        compute_binary_cross_entropy(x * 200, abs(target) % 1) * 0.01
    ),
    "huber": lambda x, target, _: compute_huber_loss(x, target),
    "log_probability": lambda x, target, action: evaluate_categorical(x, action)[0] * target[:, 0],
    "entropy": lambda x, target, action: evaluate_categorical(x, action)[1] * target[:, 0],
    "large_logits": lambda x, _, action: evaluate_categorical(x * 200, action)[0] * 0.01,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_gradients_match_autograd(name):
    torch.manual_seed(0)
    columns = torch.randn(7, 5), torch.randn(7, 4), torch.randint(4, (7,))
    assert_matches_autograd(
        lambda *arguments: OPERATIONS[name](*arguments).mean(), nn.Linear(5, 4), *columns
    )


def test_network_applied_twice_sums_its_gradients():
    torch.manual_seed(0)
    network = mlp(4, 8, 4)
    assert_matches_autograd(
        lambda outputs: apply_network(network, outputs).mean(), network, torch.randn(7, 4)
    )


def test_gru_cell_gradients_match_autograd():
    torch.manual_seed(0)
    cell = nn.GRUCell(4, 3)

    def compute_loss(outputs, hidden_state, weight):
        for inputs in (outputs[:, :4], outputs[:, 4:]):
            hidden_state = apply_gru_cell(cell, inputs, hidden_state)
        return (hidden_state * weight).mean()

    columns = torch.randn(7, 5), *torch.randn(2, 7, 3)
    assert_matches_autograd(compute_loss, nn.Linear(5, 8), *columns, used_modules=[cell])


def test_compute_gradients_rejects_a_broadcast_variable():
    network = nn.Linear(2, 1)
    outputs = apply_network(network, np.ones((3, 2), np.float32))
    with pytest.raises(ValueError, match=r"shape \(3, 1\) was broadcast to \(3, 4\)"):
        compute_gradients((outputs + np.ones((3, 4), np.float32)).mean(), network.parameters())


# 2¹⁰⁰ absorbs the other values in the hash, so different rows collide.
@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 1, -0.25, 2.0**100]),
    )
)
def test_find_unique_rows_matches_numpy(matrix):
    first_indices, inverse = find_unique_rows(matrix)
    assert first_indices.tolist() == sorted(np.unique(matrix, axis=0, return_index=True)[1])
    np.testing.assert_array_equal(matrix[first_indices][inverse], matrix)


def test_find_noisy_argmax_matches_numpy():
    logits, noise = np.random.default_rng(0).normal(size=(2, 100, 7)).astype(np.float32)
    indices = np.zeros(100, np.int64)
    find_noisy_argmax(logits, noise, indices)
    np.testing.assert_array_equal(indices, (logits + noise).argmax(1))


def test_unique_rows_take_equals_deduplicating_the_selection():
    rng = np.random.default_rng(0)
    array = rng.integers(2, size=(50, 3, 4)).astype(np.float32)
    indices = rng.permutation(50)[:20]
    actual = UniqueRows.from_array(array).take(indices, 0)
    expected = UniqueRows.from_array(array[indices])
    np.testing.assert_array_equal(actual.rows, expected.rows)
    np.testing.assert_array_equal(actual.indices, expected.indices)


@pytest.mark.parametrize(
    ("layer", "expected_row_count"), [(nn.ReLU(), 20), (nn.BatchNorm1d(8), 2000)]
)
def test_apply_network_infers_equal_rows_once_only_if_row_wise(layer, expected_row_count):
    network = nn.Sequential(nn.Linear(64, 8), layer)
    inputs = torch.randn(20, 64)[torch.randperm(2000) % 20]
    expected, row_counts = network(inputs).detach(), []
    network.register_forward_pre_hook(lambda _, arguments: row_counts.append(len(arguments[0])))
    with torch.no_grad():
        torch.testing.assert_close(apply_network(network, inputs), expected)
    assert row_counts == [expected_row_count]


def test_dense_network_follows_loaded_weights():
    network, inputs = mlp(5, 8, 3), torch.randn(4, 5)
    dense = DenseNetwork(network)
    network.load_state_dict(mlp(5, 8, 3).state_dict())
    np.testing.assert_allclose(dense(inputs.numpy()), network(inputs).detach(), atol=1e-6)


def test_dense_network_propagates_nan():
    network = nn.Sequential(mlp(2, 8, 8), make_layer_norm(8), nn.ReLU(), mlp(8, 3))
    logits = apply_network(network, np.array([[np.nan, 1], [1, 1]], np.float32))
    log_probability, _ = evaluate_categorical(logits, np.array([0, 0]))
    assert np.isnan(log_probability.detach()).tolist() == [True, False]


class ScaledLinear(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


@pytest.mark.parametrize(
    "layer",
    [
        nn.Tanh(),
        nn.Linear(2, 2, bias=False),
        nn.LayerNorm(2),
        make_layer_norm((2, 2)),
        ScaledLinear(2, 2),
        Encoder(SPECS["pixels"], 2),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_dense_network_rejects_an_unsupported_layer(layer):
    with pytest.raises(UnsupportedLayerError, match=f"does not implement {type(layer).__name__}"):
        DenseNetwork(nn.Sequential(nn.Linear(2, 2), layer))
