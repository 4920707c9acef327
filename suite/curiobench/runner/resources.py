"""How much of this machine a sweep may use."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from curiobench.errors import CuriobenchError
from curiobench.registry import Task

logger = logging.getLogger(__name__)

_NO_GPU = "torch finds no CUDA device"
_PROCESS_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_GPU_GB_PER_WORKER = 1.5


def _read_cgroup_limits(controller: str, *names: str) -> list[list[int]]:
    """Return the numbers in the files `names`, for this process's cgroup and each ancestor.

    A group that sets no limit is omitted. For cgroup v2, `controller` is "".
    """
    limits = []
    with suppress(OSError):
        for line in _PROCESS_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                for directory in (Path(group), *Path(group).parents):
                    path = _CGROUP_ROOT / controller / directory.relative_to("/")
                    with suppress(OSError, ValueError):  # no limit reads "max", or -1
                        texts = [(path / name).read_text() for name in names]
                        limits.append([int(word) for text in texts for word in text.split()])
    return [numbers for numbers in limits if numbers[0] > 0]


def count_usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _read_cgroup_limits("", "cpu.max")
    quotas += _read_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits = [allowed or 1, *(quota // period for quota, period in quotas)]
    # Not every cluster confines a job to the cores that it was given.
    if (allocated := os.environ.get("SLURM_CPUS_ON_NODE", "")).isdecimal():
        limits.append(int(allocated))
    return max(1, min(limits))


def get_usable_memory_gb() -> float:
    limits = _read_cgroup_limits("", "memory.max") + _read_cgroup_limits(
        "memory", "memory.limit_in_bytes"
    )
    return min([psutil.virtual_memory().available, *(limit for (limit,) in limits)]) / 2**30


def check_workers(workers: int) -> int:
    if workers < 1:
        raise CuriobenchError(f"--workers must be at least 1, got {workers}.")
    return workers


def get_default_worker_count(tasks: Iterable[Task], on_gpu: bool) -> int:
    limits = [count_usable_cores(), get_usable_memory_gb() / max(task.memory_gb for task in tasks)]
    if on_gpu:
        import torch

        limits.append(torch.cuda.get_device_properties().total_memory / 2**30 / _GPU_GB_PER_WORKER)
    return max(1, int(min(limits)))


def choose_device(device: str, pixels: bool, has_gpu: bool | None = None) -> str:
    """With "auto", small networks stay on the CPU, where they are faster.

    `has_gpu` describes another machine. By default, this one is queried.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise CuriobenchError(f"--device must be auto, cpu or cuda, got '{device}'.")
    if device == "cpu" or (device == "auto" and not pixels):
        return "cpu"
    problem = None if has_gpu else _NO_GPU
    if has_gpu is None:
        problem = _find_gpu_problem()
    if problem and device == "cuda":
        raise CuriobenchError(f"Cannot use --device cuda: {problem}.")
    if problem not in (None, _NO_GPU):
        _warn_once(f"Training on the CPU: {problem}.")
    return "cpu" if problem else "cuda"


def _find_gpu_problem() -> str | None:
    """Return why torch cannot train on this machine's GPU, or None if it can."""
    import torch

    if not torch.cuda.is_available():
        return _NO_GPU
    capability, architectures = torch.cuda.get_device_capability(), torch.cuda.get_arch_list()
    if _has_kernels(capability, architectures):
        return None
    return (
        f"torch {torch.__version__} has no kernels for {torch.cuda.get_device_name()} (compute "
        f"capability {capability[0]}.{capability[1]}), only for {', '.join(architectures)}"
    )


def _has_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Apply CUDA's compatibility rules to names such as "sm_86", "sm_90a" and "compute_120"."""
    pattern = r"(sm|compute)_(\d+)(\d)([af]?)"
    matches = [match for name in architectures if (match := re.fullmatch(pattern, name))]
    for kind, major, minor, suffix in (match.groups() for match in matches):
        target = int(major), int(minor)
        if suffix == "a":  # specific to one architecture
            is_compatible = capability == target
        elif kind == "compute" and not suffix:  # PTX, which the driver compiles for any newer GPU
            is_compatible = capability >= target
        else:
            is_compatible = capability[0] == target[0] and capability >= target
        if is_compatible:
            return True
    return not matches  # a ROCm build lists other names


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
