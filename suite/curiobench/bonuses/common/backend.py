"""Choose the backend that a built-in bonus, or a subclass of one, trains on."""

import inspect

from curiobench.bonuses.base import Bonus
from curiobench.learning.dense.network import supports_dense_backend

_TENSOR_METHODS = ("reward", "update", "warm_up")  # receive tensors on either backend


def can_train_dense(bonus: Bonus) -> bool:
    """Whether the dense backend supports `bonus`'s task, networks and losses.

    A subclass may use any torch operation, so it trains on torch if it overrides a method other
    than `reward`, `update` and `warm_up`.
    """
    built_in = next(cls for cls in type(bonus).__mro__ if cls.__module__.startswith("curiobench."))
    return supports_dense_backend(bonus.spec) and all(
        getattr(type(bonus), name) is method
        for name, method in inspect.getmembers(built_in, inspect.isfunction)
        if name not in _TENSOR_METHODS and (name == "__init__" or not name.startswith("__"))
    )
