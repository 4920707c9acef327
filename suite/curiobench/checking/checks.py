"""The checks of a bonus. Each raises `CheckFailedError` with the fix, or may return a remark."""

import pickle
import time
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

import torch
from torch import Tensor

from curiobench.bonuses.guard import BATCH_FIELDS, describe_modification
from curiobench.checking.synthetic import (
    ENV_COUNT,
    STEP_COUNT,
    SyntheticTask,
    round_trip_checkpoint,
)
from curiobench.errors import CuriobenchError
from curiobench.learning.rng import get_global_rng_state, set_global_rng_state
from curiobench.learning.serialisation import restore_module
from curiobench.learning.spec import Transitions
from curiobench.training.plugin_state import PluginState

_END_STEP = STEP_COUNT // 2

type Check = Callable[[SyntheticTask], str | None]


class CheckFailedError(CuriobenchError):
    pass


def _check_output_of_size(task: SyntheticTask, step_count: int, env_count: int) -> None:
    bonus = task.make_bonus(env_count)
    for index in (1, 2, 3):
        batch = task.make_batch(index, step_count, env_count)
        reward = bonus.reward(batch)
        if not isinstance(reward, Tensor):
            raise CheckFailedError(
                f"reward returned a {type(reward).__name__}. Return a torch.Tensor."
            )
        if reward.shape != (step_count, env_count):
            raise CheckFailedError(
                f"reward has shape {tuple(reward.shape)}. Return one number for each step and "
                f"environment: (T, N) = {step_count, env_count}. Reduce the feature axes, and "
                "name the axis of any squeeze."
            )
        if not reward.is_floating_point():
            raise CheckFailedError(f"reward has dtype {reward.dtype}. Convert it with .float().")
        if not reward.isfinite().all():
            raise CheckFailedError(
                f"reward is not finite (NaN or infinity) on (T, N) = {step_count, env_count}. "
                "Add a small number to divisors, and leave scaling to the agent: one sample has "
                "no standard deviation."
            )
        metrics = bonus.update(batch) or {}
        if not isinstance(metrics, Mapping) or any(
            torch.as_tensor(v).numel() != 1 for v in metrics.values()
        ):
            raise CheckFailedError(
                'update must return a dictionary of single numbers, such as {"loss": 0.1}.'
            )


def check_output(task: SyntheticTask) -> None:
    _check_output_of_size(task, STEP_COUNT, ENV_COUNT)


def check_smallest_batches(task: SyntheticTask) -> None:
    for step_count, env_count in ((1, 1), (1, ENV_COUNT), (STEP_COUNT, 1)):
        _check_output_of_size(task, step_count, env_count)


def check_determinism(task: SyntheticTask) -> None:
    first, second = (task.train_bonus(task.make_bonus(), 1, 2) for _ in range(2))
    if not torch.equal(first, second):
        raise CheckFailedError(
            "Two bonuses with the same seed gave different rewards. Draw random numbers from "
            "self.generator, not from an unseeded one or the clock, and keep state on self, not on "
            "the class or the module."
        )


def check_inputs_unmodified(task: SyntheticTask) -> None:
    bonus, batch, original = task.make_bonus(), task.make_batch(2), task.make_batch(2)
    for name in ("reward", "update"):
        getattr(bonus, name)(batch)
        for field in BATCH_FIELDS:
            if not torch.equal(getattr(batch, field), getattr(original, field)):
                raise CheckFailedError(describe_modification(name, field))


def check_save_and_load(task: SyntheticTask) -> None:
    bonus = task.make_bonus(warm=False)
    plugin_state = task.code and PluginState(bonus, task.code)
    task.warm_up_bonus(bonus)
    task.train_bonus(bonus, 1, 2)
    fix = (
        "Keep state in modules, optimisers, generators, tensors, arrays, numbers, containers and "
        "plain objects, or override get_extra_state and set_extra_state."
    )
    snapshot = plugin_state.save() if plugin_state else {"bonus": bonus.state_dict()}
    try:
        snapshot, rng_state = round_trip_checkpoint((snapshot, get_global_rng_state()))
    except (pickle.PickleError, AttributeError, TypeError):
        raise CheckFailedError(
            f"Its state_dict holds objects that a checkpoint cannot. {fix}"
        ) from None
    expected = task.train_bonus(bonus, 3, 4)
    loaded = task.make_bonus(warm=False)
    if task.code:
        PluginState(loaded, task.code).restore(snapshot)
    else:
        restore_module(loaded, snapshot["bonus"])
    set_global_rng_state(rng_state)
    if not torch.equal(task.train_bonus(loaded, 3, 4), expected):
        raise CheckFailedError(f"After a save and load of its state, its rewards differ. {fix}")


def check_episode_ends(task: SyntheticTask) -> str | None:
    if not task.bonus_class.episodic:
        return "not declared episodic"

    def compute_rewards(flag: str | None) -> Tensor:
        """Set `flag` for environment 0 in mid-batch. A second batch detects a late reset."""
        bonus, batch = task.make_bonus(), task.make_batch(1)
        task.train_bonus(bonus, 0)
        if flag:
            getattr(batch, flag)[_END_STEP, 0] = True
        return torch.cat([bonus.reward(batch), bonus.reward(task.make_batch(0))]).detach()

    baseline = compute_rewards(None)
    for flag in ("terminated", "truncated"):
        changed = ~torch.isclose(compute_rewards(flag), baseline, rtol=1e-4, atol=1e-6)
        if changed[:, 1:].any():
            raise CheckFailedError(
                "When one environment's episode ended, other environments' rewards changed. Keep "
                "a memory for each, and clear only those where batch.done[t] is set."
            )
        if changed[:_END_STEP].any():
            raise CheckFailedError(
                "An episode's end changed the rewards before it. Go through the steps in time "
                "order, and clear the memory after scoring the step where batch.done is set."
            )
        if not changed[_END_STEP + 1 : STEP_COUNT, 0].any():
            if task.states is not None:  # real observations may be too similar to change a reward
                return check_episode_ends(replace(task, states=None))
            raise CheckFailedError(
                f"It is declared episodic, but its memory outlived a {flag} episode. Clear an "
                "environment's memory after each step where batch.done is set."
            )
    return None


def check_replay_order(task: SyntheticTask) -> str | None:
    if not task.bonus_class.replayable:
        return "not declared replayable"
    batch = task.make_batch(1, step_count=1, env_count=STEP_COUNT)
    columns: dict[str, Any] = {
        field.name: column.flip(1)
        for field in fields(batch)
        if isinstance(column := getattr(batch, field.name), torch.Tensor)
    }
    reversed_batch: Transitions = replace(batch, **columns)
    rewards = task.make_bonus().reward(batch), task.make_bonus().reward(reversed_batch).flip(1)
    if not torch.allclose(*rewards, rtol=1e-3, atol=1e-6):
        raise CheckFailedError(
            "Its rewards depend on the order of transitions. Remove replayable = True."
        )
    return None


def measure_speed(task: SyntheticTask, step_count: int = 128, env_count: int = 16) -> float:
    """Return the steps a second of `reward` and `update`, on a batch of at most that size."""
    step_count, env_count = min(step_count, 32 if task.spec.pixels else 128), min(env_count, 16)
    bonus, min_seconds = task.make_bonus(env_count), float("inf")
    for index in (1, 2):
        batch, started = task.make_batch(index, step_count, env_count), time.perf_counter()
        bonus.reward(batch)
        bonus.update(batch)
        min_seconds = min(min_seconds, time.perf_counter() - started)
    return step_count * env_count / min_seconds


def measure_throughput(task: SyntheticTask) -> str:
    rate = measure_speed(task)
    remark = f"{rate:,.0f} steps a second"
    if rate < (500 if task.spec.pixels else 20_000):
        remark += ", slower than PPO itself: work on entire (T, N) tensors, without Python loops"
    return remark


# The later checks assume that the first one passed.
CHECKS: dict[str, Check] = {
    "shape, dtype and finiteness": check_output,
    "one step and one environment": check_smallest_batches,
    "determinism": check_determinism,
    "inputs unmodified": check_inputs_unmodified,
    "save and load": check_save_and_load,
    "episode ends": check_episode_ends,
    "replay order": check_replay_order,
    "throughput": measure_throughput,
}
