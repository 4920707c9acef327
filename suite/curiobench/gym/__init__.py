"""Importing this registers each task with Gymnasium, as `curiobench/<task id>-v0`."""

from curiobench.envs.registration import register_tasks

register_tasks()
