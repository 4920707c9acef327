"""The choice of a device, with a mocked GPU."""

import pytest
import torch

import curiobench
from curiobench import CuriobenchError
from curiobench.runner.resources import choose_device

ARCHITECTURES = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"]


@pytest.fixture
def mock_gpu(monkeypatch):
    def set_gpu(capability, architectures=ARCHITECTURES):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some GPU")

    return set_gpu


@pytest.mark.parametrize(
    ("capability", "expected"),
    [
        ((7, 0), "cpu"),
        ((7, 5), "cuda"),
        ((8, 9), "cuda"),
        ((9, 0), "cuda"),
        ((9, 1), "cpu"),
        ((11, 0), "cpu"),
        ((13, 0), "cuda"),
    ],
)
def test_auto_device_needs_kernels_for_the_gpu(mock_gpu, capability, expected):
    mock_gpu(capability)
    assert choose_device("auto", pixels=True) == expected
    assert choose_device("auto", pixels=False) == "cpu"


def test_auto_device_accepts_rocm_build(mock_gpu):
    mock_gpu((9, 4), ["gfx90a", "gfx942"])
    assert choose_device("auto", pixels=True) == "cuda"


def test_cuda_device_without_kernels_is_an_error(mock_gpu):
    mock_gpu((7, 0))
    with pytest.raises(CuriobenchError, match=r"no kernels for Some GPU \(compute capability 7.0"):
        choose_device("cuda", pixels=False)


def test_run_plans_gpu_for_gym_task_with_images(mock_gpu, tmp_path, write, monkeypatch, capsys):
    write(
        "screen_env.py",
        """
import gymnasium, numpy

class Screen(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), numpy.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return numpy.zeros((64, 64, 3), numpy.uint8), {}

    def step(self, action):
        return numpy.zeros((64, 64, 3), numpy.uint8), 0.0, True, False, {}

gymnasium.register("DeviceScreen-v0", Screen, max_episode_steps=5)
""",
    )
    monkeypatch.syspath_prepend(tmp_path)
    mock_gpu((8, 0))
    options = {"methods": ["ppo"], "workers": 1, "out": tmp_path, "dry_run": True}
    curiobench.run(tasks=["gym:screen_env:DeviceScreen-v0"], **options)
    assert capsys.readouterr().out.endswith("(cuda)\n")
