"""A user's bonus that misbehaves on request. Its rewards depend on state that must be saved."""

import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

import curiobench


class Scripted(curiobench.Bonus):
    """Files in the directory $CONTROL_DIRECTORY change how it behaves, and never its rewards."""

    @dataclass(frozen=True)
    class Settings:
        fault: str = ""

    def __init__(self, spec):
        super().__init__(spec)
        self.rollouts = 0

    def reward(self, batch):
        self.rollouts += 1
        is_training = self.spec.num_envs == 2  # the checks use 2 for only two rollouts
        fault = self.settings.fault if is_training and self.rollouts == 3 else ""
        if fault == "raise":
            raise ValueError("the bonus is broken")
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if is_training and self.rollouts >= 3:
            self.apply_controls(Path(os.environ["CONTROL_DIRECTORY"]))
        rewards = torch.rand(batch.done.shape, generator=self.generator) * self.rollouts
        return rewards * torch.nan if fault == "nan" else rewards

    def apply_controls(self, control_directory):
        with (control_directory / "rollouts").open("a") as trace:
            print(self.rollouts, file=trace)
        if (control_directory / "slow_mode").exists() and "SLURM_RESTART_COUNT" not in os.environ:
            time.sleep(1)
        for control_file in control_directory.glob(f"{self.rollouts}.*.*"):
            control_file.unlink()
            _, action, target = control_file.name.split(".")
            process = psutil.Process()
            if target == "engine":
                process = next(child for child in process.children() if child.name() == "vizdoom")
            getattr(process, action)()
