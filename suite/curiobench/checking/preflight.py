"""Check the user's code in a sweep before any run is planned or trained."""

import logging
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from curiobench.agents.common.rollout import collect_rollout, make_random_actor
from curiobench.checking.check_method import run_checks
from curiobench.checking.checks import CHECKS, measure_speed
from curiobench.checking.gym_registration import check_env_reaches_workers
from curiobench.checking.synthetic import STATE_COUNT, SyntheticTask
from curiobench.config.cell import CellConfig
from curiobench.config.parts import attach_cell
from curiobench.config.plugins import Plugin
from curiobench.envs.base import make_env
from curiobench.learning.spec import Spec
from curiobench.training.deep import make_spec

_SAMPLE_STEPS = 64
_logger = logging.getLogger(__name__)


def check_cells(cells: Iterable[CellConfig]) -> dict[tuple[str, str], float]:
    """Check each plug-in with the settings, spaces and observations that it will have in `cells`.

    Returns:
        The measured steps a second of each cell's plug-in, by task id and method label.

    Raises:
        CuriobenchError: A check failed, or worker processes could not make an environment.
    """
    samples: dict[str, tuple[Spec, np.ndarray]] = {}
    checked_tasks: set[str] = set()
    speeds_by_key: dict[object, float] = {}
    speeds = {}
    for cell in cells:
        task, plugin = cell.task, cell.method.plugin
        is_gym_task = task.family == "gym"
        if is_gym_task and task.id not in checked_tasks:
            checked_tasks.add(task.id)
            if not (cell.gym_code and cell.gym_code.specs):
                check_env_reaches_workers(task.options["env_id"])
        if plugin is None:
            continue
        family = task.id if is_gym_task else task.family  # its tasks have the same spaces
        key = (
            plugin.reference,
            repr([item for owner, item in cell.settings.items() if owner != "agent"]),
            family,
        )
        if key not in speeds_by_key:
            if family not in samples:
                samples[family] = _sample_observations(cell)
            speeds_by_key[key] = _check_plugin(cell, plugin, *samples[family])
        speeds[task.id, cell.method.label] = speeds_by_key[key]
    return speeds


def _check_plugin(cell: CellConfig, plugin: Plugin, spec: Spec, states: np.ndarray) -> float:
    """Run the checks, and return the plug-in's steps a second on rollouts of the cell's size."""
    agent_settings, speeds = cell.settings["agent"], []

    def record_speed(task: SyntheticTask) -> None:
        speeds.append(measure_speed(task, agent_settings.rollout_steps, agent_settings.num_envs))

    synthetic_task = SyntheticTask(
        plugin.bonus_class, cell.settings["bonus"], attach_cell(spec, cell), plugin.code, states
    )
    run_checks({cell.task.id: synthetic_task}, CHECKS | {"throughput": record_speed})
    _logger.info(f"{cell.method.label} passes its checks on {cell.task.id}.")
    return speeds[0]


def _sample_observations(cell: CellConfig) -> tuple[Spec, np.ndarray]:
    """Return the task's spec, and up to `STATE_COUNT` distinct observations of a random policy."""
    with cell.activate_task_code():
        env = make_env(cell.task, 1, np.random.SeedSequence(0))
    with closing(env):
        spec = make_spec(env)
        batch, _ = collect_rollout(env, make_random_actor(spec), _SAMPLE_STEPS, spec.device)
    states = list({obs.tobytes(): obs for obs in batch.next_obs[:, 0].numpy()}.values())
    return spec, np.array(states[:: max(1, len(states) // STATE_COUNT)][:STATE_COUNT])
