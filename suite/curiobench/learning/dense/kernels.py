"""The backend's compiled loops, on float32 matrices with one row per sample.

No kernel calls code in another file, because numba's cache does not detect edits to a callee.
"""

import numba
import numpy as np
from numpy import float32, ndarray

# Reassociation lets sums vectorise. Full `fastmath` would also stop NaN from propagating.
_compile = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})
_ZERO = float32(0)
_HASH_MULTIPLIER = 2654435761  # a prime near 2³² divided by the golden ratio


@_compile
def add_bias(outputs: ndarray, bias: ndarray, apply_relu: bool) -> None:
    for row in range(len(outputs)):
        for column in range(len(bias)):
            value = outputs[row, column] + bias[column]
            outputs[row, column] = _ZERO if apply_relu and value <= _ZERO else value


@_compile
def sum_rows(matrix: ndarray) -> ndarray:
    total = np.zeros(matrix.shape[1], float32)
    for row in range(len(matrix)):
        for column in range(len(total)):
            total[column] += matrix[row, column]
    return total


@_compile
def find_unique_rows(matrix: ndarray) -> tuple[ndarray, ndarray]:
    """Return the first index of each distinct row, and each row's index among those."""
    first_indices = np.empty(len(matrix), np.int64)
    inverse = np.empty(len(matrix), np.int64)
    # A hash table with linear probing. A row's hash is the bit pattern of a fixed projection.
    table = np.full(4 * len(matrix), -1)
    direction = np.sqrt(np.arange(2, 2 + matrix.shape[1])).astype(float32)
    unique_count = 0
    for row in range(len(matrix)):
        projection = _ZERO
        for column in range(len(direction)):
            projection += matrix[row, column] * direction[column]
        slot = (
            np.int64(float32(projection).view(np.int32)) * _HASH_MULTIPLIER % 2**32 * len(table)
            >> 32
        )
        while table[slot] >= 0:
            other, mismatch = table[slot], False
            for column in range(len(direction)):
                mismatch |= matrix[row, column] != matrix[other, column]
            if not mismatch:
                inverse[row] = inverse[other]
                break
            slot = (slot + 1) % len(table)
        else:
            table[slot] = first_indices[unique_count] = row
            inverse[row] = unique_count
            unique_count += 1
    return first_indices[:unique_count], inverse


@_compile
def renumber_indices(indices: ndarray, row_count: int) -> ndarray:
    """Number the values of `indices` by first occurrence, in place. Return the distinct values."""
    new_indices = np.full(row_count, -1)
    distinct = np.empty(len(indices), np.int64)
    distinct_count = 0
    for position, index in enumerate(indices):
        if new_indices[index] < 0:
            new_indices[index], distinct[distinct_count] = distinct_count, index
            distinct_count += 1
        indices[position] = new_indices[index]
    return distinct[:distinct_count]


@_compile
def scale_rows(matrix: ndarray, factors: ndarray) -> ndarray:
    outputs = np.empty(matrix.shape, float32)
    for row in range(len(matrix)):
        factor = factors[row]
        for column in range(matrix.shape[1]):
            outputs[row, column] = matrix[row, column] * factor
    return outputs


@_compile
def transpose(matrix: ndarray) -> ndarray:
    """Return `matrix.T.copy()`, for which numba's own implementation is slower."""
    outputs = np.empty(matrix.shape[::-1], float32)
    for column in range(matrix.shape[1]):
        for row in range(len(matrix)):
            outputs[column, row] = matrix[row, column]
    return outputs


@_compile
def sum_rows_by_index(matrix: ndarray, indices: ndarray, row_count: int) -> ndarray:
    totals = np.zeros((row_count, matrix.shape[1]), float32)
    for row in range(len(matrix)):
        index = indices[row]
        for column in range(matrix.shape[1]):
            totals[index, column] += matrix[row, column]
    return totals


@_compile
def zero_inactive(values: ndarray, activations: ndarray) -> ndarray:
    """Return `values`, with 0 where `activations` ≤ 0: both the ReLU and its backward pass."""
    outputs = np.empty(values.shape, float32)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            outputs[row, column] = _ZERO if activations[row, column] <= _ZERO else value
    return outputs


@_compile
def backpropagate_relu(gradient: ndarray, activations: ndarray, bias_gradient: ndarray) -> ndarray:
    """Return `zero_inactive(gradient, activations)`, and add its rows to `bias_gradient`."""
    outputs = np.empty(gradient.shape, float32)
    for row in range(len(gradient)):
        for column in range(gradient.shape[1]):
            value = gradient[row, column]
            outputs[row, column] = value = _ZERO if activations[row, column] <= _ZERO else value
            bias_gradient[column] += value
    return outputs


@_compile
def normalise_rows(inputs: ndarray, eps: float) -> tuple[ndarray, ndarray]:
    """Return each row with mean 0 and variance 1, and the factor that it was scaled by."""
    outputs = np.empty(inputs.shape, float32)
    scales = np.empty(len(inputs), float32)
    width = inputs.shape[1]
    for row in range(len(inputs)):
        mean = variance = _ZERO
        for column in range(width):
            mean += inputs[row, column]
        mean /= float32(width)
        for column in range(width):
            variance += (inputs[row, column] - mean) ** 2
        scales[row] = scale = float32(1) / np.sqrt(variance / float32(width) + float32(eps))
        for column in range(width):
            outputs[row, column] = (inputs[row, column] - mean) * scale
    return outputs, scales


@_compile
def normalise_rows_backward(gradient: ndarray, outputs: ndarray, scales: ndarray) -> ndarray:
    """Return scale · (g − mean(g) − y · mean(g · y)) for each row's gradient g and output y."""
    input_gradient = np.empty(gradient.shape, float32)
    width = gradient.shape[1]
    for row in range(len(gradient)):
        mean = projection = _ZERO
        for column in range(width):
            mean += gradient[row, column]
            projection += gradient[row, column] * outputs[row, column]
        mean /= float32(width)
        projection /= float32(width)
        for column in range(width):
            centred = gradient[row, column] - mean - outputs[row, column] * projection
            input_gradient[row, column] = scales[row] * centred
    return input_gradient


@_compile
def find_noisy_argmax(logits: ndarray, noise: ndarray, indices: ndarray) -> None:
    """Write `(logits + noise).argmax(1)` to `indices`, which must hold zeros."""
    for row in range(len(logits)):
        largest = logits[row, 0] + noise[row, 0]
        for column in range(1, logits.shape[1]):
            if logits[row, column] + noise[row, column] > largest:
                largest = logits[row, column] + noise[row, column]
                indices[row] = column


@_compile
def evaluate_categorical(logits: ndarray, action: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Return the actions' log-probabilities stacked on the entropies, then all p and all log p."""
    # Actions are on the first axis, so that the inner loops vectorise across samples.
    logs = transpose(logits)
    largest = logs[0].copy()
    for column in range(1, len(logs)):
        for row in range(len(logits)):
            largest[row] = max(largest[row], logs[column, row])
    probabilities = np.empty_like(logs)
    total = np.zeros_like(largest)
    for column in range(len(logs)):
        for row in range(len(logits)):
            logs[column, row] -= largest[row]
            probabilities[column, row] = np.exp(logs[column, row])
            total[row] += probabilities[column, row]
    log_total = np.log(total)
    results = np.zeros((2, len(logits)), float32)
    for column in range(len(logs)):
        for row in range(len(logits)):
            log_p = logs[column, row] - log_total[row]
            p = probabilities[column, row] / total[row]
            logs[column, row], probabilities[column, row] = log_p, p
            results[0, row] += log_p * float32(column == action[row])
            results[1, row] -= log_p * p
    return results, probabilities, logs


@_compile
def evaluate_categorical_backward(
    gradient: ndarray, action: ndarray, results: ndarray, probabilities: ndarray, logs: ndarray
) -> ndarray:
    """Use ∂log p(a)/∂logit = [the logit is a's] − p, and ∂H/∂logit = −p · (log p + H)."""
    logit_gradient = np.empty_like(logs)
    for column in range(len(logs)):
        for row in range(len(action)):
            p = probabilities[column, row]
            action_term = gradient[0, row] * (float32(column == action[row]) - p)
            entropy_term = gradient[1, row] * p * (logs[column, row] + results[1, row])
            logit_gradient[column, row] = action_term - entropy_term
    return transpose(logit_gradient)


@_compile
def step_adam(
    parameter: ndarray,
    exp_avg: ndarray,
    exp_avg_sq: ndarray,
    step_count: ndarray,
    gradient: ndarray,
    gradient_scale: float,
    learning_rate: float,
    betas: tuple[float, float],
    eps: float,
) -> None:
    """Update the first four arguments, which are vectors, in place as `torch.optim.Adam` does."""
    beta1, beta2 = betas
    step_count[0] += 1
    step_size = float32(learning_rate / (1 - beta1 ** step_count[0]))
    correction = float32((1 - beta2 ** step_count[0]) ** -0.5)
    for index in range(len(parameter)):
        scaled = gradient[index] * float32(gradient_scale)
        mean = exp_avg[index] + float32(1 - beta1) * (scaled - exp_avg[index])
        square = float32(beta2) * exp_avg_sq[index] + float32(1 - beta2) * scaled * scaled
        exp_avg[index], exp_avg_sq[index] = mean, square
        parameter[index] -= step_size * mean / (np.sqrt(square) * correction + float32(eps))
