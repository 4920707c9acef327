"""One run of a deep agent, a rollout at a time."""

from contextlib import ExitStack
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np
import torch

from curiobench import registry
from curiobench.agents.base import Agent
from curiobench.agents.common.rollout import collect_rollout, make_random_actor
from curiobench.bonuses.base import Statistics, rename_reserved_metrics
from curiobench.config.cell import CellConfig
from curiobench.config.parts import attach_cell, check_parts_exist
from curiobench.envs.base import Step, VectorEnv, make_env
from curiobench.errors import CuriobenchError
from curiobench.learning.rng import get_global_rng_state, seed_global_rngs, set_global_rng_state
from curiobench.learning.serialisation import (
    deserialise,
    restore_attributes,
    restore_module,
    serialise,
    serialise_attributes,
)
from curiobench.learning.spec import Spec
from curiobench.learning.tensors import stack_columns, to_numpy
from curiobench.store.write import Columns
from curiobench.training.base import Trainer
from curiobench.training.plugin_state import PluginState
from curiobench.training.recorder import Recorder


class _RecordingEnv:
    """Wraps the environments for one rollout: keeps each `Step`'s outcome, and hides positions."""

    def __init__(self, env: VectorEnv, privileged: bool, first_step: int) -> None:
        self.first_step = first_step
        self._env = env
        self._privileged = privileged
        self._rows: list[tuple[Any, ...]] = []
        self.tv_action_count = 0

    @property
    def obs(self) -> np.ndarray:
        return self._env.obs

    def step(self, actions: np.ndarray) -> Step:
        step = self._env.step(actions)
        self._rows.append((step.reward, step.terminated, step.truncated, step.position_id))
        if self._env.tv_action is not None:
            self.tv_action_count += int(np.count_nonzero(actions == self._env.tv_action))
        if self._privileged or step.position_id is None:
            return step
        return Step(step.obs, step.next_obs, step.reward, step.terminated, step.truncated, None)

    def stack_steps(self) -> list[Any]:
        """Return `reward`, `terminated`, `truncated` and `position_id`, each (T, N) or None."""
        return stack_columns(self._rows)


def make_spec(env: VectorEnv, **fields: Any) -> Spec:
    names = ("observation_space", "action_space", "num_envs", "frames", "pixel_mean", "pixel_std")
    return Spec(**{name: getattr(env, name) for name in names}, **fields)


class DeepTrainer(Trainer):
    """The agent, the bonus and the environments have separate RNGs, derived from the seed."""

    @classmethod
    def check(cls, cell: CellConfig) -> None:
        warmup_task = getattr(cell.settings.get("bonus"), "warmup_task", "")
        for other in filter(None, (warmup_task, cell.settings["agent"].pretrain_task)):
            if registry.find_task(other).family != cell.task.family:
                raise CuriobenchError(f"{other} and {cell.task.id} have different observations.")
        cell.method.get_agent_class(Agent).check(cell.settings["agent"], cell.method.bonus_class)

    @classmethod
    def get_stride(cls, cell: CellConfig) -> int:
        settings = cell.settings["agent"]
        return settings.num_envs * settings.rollout_steps if cell.task.unit == "steps" else 1

    def __init__(self, cell: CellConfig, seed: int, device: torch.device) -> None:
        settings = cell.settings["agent"]
        agent_class = cell.method.get_agent_class(Agent)
        bonus_class = cell.method.bonus_class
        seed_sequences = np.random.SeedSequence(seed).spawn(5)
        env_seed, agent_seed, bonus_seed, warmup_seed, pretrain_seed = seed_sequences
        self.cell = cell
        with cell.activate_user_code(), ExitStack() as resources:
            with cell.activate_task_code():
                self.env = make_env(cell.task, settings.num_envs, env_seed)
            resources.callback(self.env.close)
            spec = make_spec(self.env, device=device, precision=settings.precision)
            self.agent = agent_class(
                replace(spec, generator=seed_global_rngs(agent_seed), settings=settings)
            )
            spec = replace(
                spec, generator=seed_global_rngs(bonus_seed), settings=cell.settings.get("bonus")
            )
            if bonus_class:
                spec = replace(spec, policy_feature_count=self.agent.feature_count)
            self.bonus = bonus_class(attach_cell(spec, cell)).to(device) if bonus_class else None
            self._plugin_state = None
            if self.bonus is not None and cell.method.plugin:
                check_parts_exist(self.bonus, cell)
                self._plugin_state = PluginState(self.bonus, cell.method.plugin.code)

            def make_other_env(task: str | None, seed: np.random.SeedSequence) -> VectorEnv | None:
                if not task:
                    return None
                env = make_env(registry.find_task(task), spec.num_envs, seed)
                resources.callback(env.close)
                same_observations = env.observation_space.shape == spec.obs_shape
                if not same_observations or env.action_space != spec.action_space:
                    raise CuriobenchError(f"{task} and {cell.task.id} have different spaces.")
                return env

            self.pretrain_env = make_other_env(settings.pretrain_task, pretrain_seed) or self.env
            bonuses = [] if self.bonus is None else [self.bonus, *self.bonus.get_parts().values()]
            warmup_task = next(filter(None, (bonus.warmup_task for bonus in bonuses)), None)
            self._part_warmup_steps = max((part.warmup_steps for part in bonuses[1:]), default=0)
            self.warmup_env = make_other_env(warmup_task, warmup_seed) or self.pretrain_env
            self._resources = resources.pop_all()
        self.recorder = Recorder(cell.task, spec.num_envs)
        self.recorder.extra += _make_floor_plan_rows(self.env)

    @property
    def progress(self) -> int:
        return self.recorder.progress

    def advance(self) -> dict[str, float]:
        with self.cell.activate_user_code():
            return self._train_rollout()

    def _train_rollout(self) -> dict[str, float]:
        bonus, agent, recorder = self.bonus, self.agent, self.recorder
        privileged = bonus is not None and bonus.privileged
        first_episode = recorder.episode_count
        statistics: Statistics
        if bonus is not None and recorder.steps < max(bonus.warmup_steps, self._part_warmup_steps):
            source = self.warmup_env
            env = _RecordingEnv(source, privileged, recorder.steps)
            batch, _ = collect_rollout(
                env, make_random_actor(agent.spec), agent.settings.rollout_steps, agent.device
            )
            statistics = rename_reserved_metrics(
                bonus.warm_up(agent.add_policy_outputs(bonus, batch))
            )
            scaled_bonus = None
        else:
            is_pretraining = recorder.steps < agent.settings.pretrain_steps
            source = self.pretrain_env if is_pretraining else self.env
            env = _RecordingEnv(source, privileged, recorder.steps)
            statistics, scaled_bonus = agent.train_rollout(env, bonus)
        reward, terminated, truncated, position_id = env.stack_steps()
        metrics = {name: _convert_metric(name, value) for name, value in statistics.items()}
        if source is self.env:
            recorder.record(reward, terminated, truncated, position_id, scaled_bonus)
            if source.tv_action is not None:
                metrics["tv_action_fraction"] = env.tv_action_count / reward.size
        else:
            recorder.steps += reward.size  # another task's steps count, but its episodes do not
        if not isfinite(metrics.get("loss", 0)):
            raise CuriobenchError(
                f"The agent's loss became NaN or infinite at step {recorder.steps:,}."
            )
        recorder.log_metrics(metrics)
        return metrics | recorder.compute_recent_score(first_episode)

    def build_tables(self) -> dict[str, Columns]:
        if self._plugin_state:  # the runner stores a run also if its last snapshot failed
            with self.cell.activate_user_code():
                self._plugin_state.check_unsaved_state()
        return self.recorder.build_tables()

    def snapshot(self) -> dict[str, Any]:
        is_cuda = self.agent.device.type == "cuda"
        return {
            "agent": self.agent.state_dict(),
            **self._save_bonus(),
            "recorder": serialise_attributes(self.recorder),
            "envs": [serialise(env.snapshot()) for env in self._envs],
            "streams": get_global_rng_state(),
            "cuda stream": torch.cuda.get_rng_state() if is_cuda else None,
        }

    def _save_bonus(self) -> dict[str, Any]:
        if self._plugin_state is None:
            return {"bonus": None if self.bonus is None else self.bonus.state_dict()}
        with self.cell.activate_user_code():
            return self._plugin_state.save()

    def restore_networks(self, snapshot: dict[str, Any], *, strict: bool = False) -> None:
        """Restore the agent and the bonus. If `strict`, reject a plug-in that has lost state."""
        restore_module(self.agent, snapshot["agent"])
        if self._plugin_state:
            with self.cell.activate_user_code():
                self._plugin_state.restore(snapshot, strict=strict)
        elif self.bonus is not None:
            restore_module(self.bonus, snapshot["bonus"])

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.restore_networks(snapshot, strict=True)
        restore_attributes(self.recorder, snapshot["recorder"])
        for env, state in zip(self._envs, snapshot["envs"], strict=True):
            env_state = deserialise(state)
            if env is self.env and not env.can_restore(env_state):
                self.recorder.discard_running_episodes()
            env.restore(env_state)
        set_global_rng_state(snapshot["streams"])
        if self.agent.device.type == "cuda" and snapshot["cuda stream"] is not None:
            torch.cuda.set_rng_state(snapshot["cuda stream"])

    @property
    def _envs(self) -> list[VectorEnv]:
        return list(dict.fromkeys([self.env, self.warmup_env, self.pretrain_env]))

    def close(self) -> None:
        self._resources.close()


def _make_floor_plan_rows(env: VectorEnv) -> list[tuple[str, int, str, str, float]]:
    """Return the `metrics` rows of the walls, spawns and goals of `env`."""
    rows = []
    for index, wall in enumerate(env.get_walls()):
        coordinates = zip(("x1", "y1", "x2", "y2"), wall, strict=True)
        rows += [("wall", index, "line", key, value) for key, value in coordinates]
    for name, positions in env.get_landmarks().items():
        for index, (x, y) in enumerate(positions):
            rows += [(name, index, "point", "x", x), (name, index, "point", "y", y)]
    return rows


def _convert_metric(name: str, value: Any) -> float:
    try:
        return float(
            to_numpy(value.detach().double()).item() if isinstance(value, torch.Tensor) else value
        )
    except (TypeError, ValueError, RuntimeError):
        raise CuriobenchError(f"update returned '{name}', which is not a single number.") from None
