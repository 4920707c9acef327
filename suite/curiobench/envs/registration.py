"""Register curiobench's tasks with Gymnasium."""

from functools import cache

import gymnasium

from curiobench.registry import TASKS


@cache
def register_tasks() -> None:
    """Register each task that has a simulator as `curiobench/<task id>-v0`, once."""
    for task in TASKS.values():
        if task.gymnasium:
            gymnasium.register(
                f"curiobench/{task.id}-v0",
                entry_point="curiobench.gym.task_env:TaskEnv",
                kwargs={"task": task.id},
            )
