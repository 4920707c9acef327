"""The global RNGs of torch, NumPy and `random`, which a bonus may use implicitly."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from curiobench.learning.serialisation import deserialise, serialise


def seed_global_rngs(seed_sequence: np.random.SeedSequence) -> torch.Generator:
    """Seed the global RNGs, which initialise networks, and return a separate generator."""
    global_seed, generator_seed = seed_sequence.generate_state(2).tolist()
    torch.manual_seed(global_seed)
    np.random.seed(global_seed)
    random.seed(global_seed)
    return torch.Generator().manual_seed(generator_seed)


def get_global_rng_state() -> Any:
    return serialise((torch.get_rng_state(), np.random.get_state(), random.getstate()))


def set_global_rng_state(state: Any) -> None:
    torch_state, numpy_state, python_state = deserialise(state)
    torch.set_rng_state(torch_state)
    np.random.set_state(numpy_state)
    random.setstate(python_state)


@contextmanager
def isolate_global_state() -> Iterator[None]:
    """Use one thread, as a run does, and restore the caller's RNG state afterwards."""
    thread_count, rng_state = torch.get_num_threads(), get_global_rng_state()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
        set_global_rng_state(rng_state)
