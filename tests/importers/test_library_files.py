"""Files that Stable-Baselines3 and TensorBoard write during the test."""

import numpy as np
import pytest

NAMES = {"task": "t", "method": "m"}
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """A short A2C run with every kind of log. Returns the directory and the model."""
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import EvalCallback
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import configure

    directory = tmp_path_factory.mktemp("logs")
    envs = make_vec_env("CartPole-v1", n_envs=2, seed=0, monitor_dir=str(directory))
    evaluation_envs = make_vec_env("CartPole-v1", seed=9, monitor_dir=str(directory / "eval"))
    callback = EvalCallback(
        evaluation_envs, n_eval_episodes=3, eval_freq=50, log_path=str(directory), verbose=0
    )
    model = A2C("MlpPolicy", envs, n_steps=50, seed=0, device="cpu")
    model.set_logger(configure(str(directory), ["csv", "tensorboard"]))
    model.learn(300, callback, log_interval=1)
    model.logger.close()
    envs.close()
    evaluation_envs.close()
    return directory, model


def test_monitor_import_matches_load_results(training, import_rows):
    from stable_baselines3.common.results_plotter import load_results, ts2xy

    directory, _ = training
    steps, returns = ts2xy(load_results(str(directory)), "timesteps")
    expected = [("CartPole-v1", "m", 0, *point) for point in zip(steps, returns, strict=True)]
    assert import_rows(directory, method="m") == expected


def test_evaluations_import_averages_episodes(training, import_rows):
    path = training[0] / "evaluations.npz"
    rows = import_rows(path, **NAMES)
    assert [row[2:4] for row in rows] == [(0, 100), (0, 200), (0, 300)]
    assert [row[4] for row in rows] == pytest.approx(np.load(path)["results"].mean(axis=1))
    assert set(import_rows.curves["episodes"]) == {3}


@pytest.mark.parametrize("glob", ["*tfevents*", "progress.csv"])
def test_logger_import_matches_model_statistics(glob, training, import_rows):
    directory, model = training
    rows = import_rows(*directory.glob(glob), **NAMES)
    assert [row[3] for row in rows] == [100, 200, 300]
    assert rows[-1][4] == pytest.approx(np.mean([info["r"] for info in model.ep_info_buffer]))


def test_event_import_reads_summary_writer_scalars(import_rows, get_import_error, tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path / "logs") as writer:
        writer.add_text("settings", "Episode Return")
        writer.add_histogram("weights", np.arange(5), 10)
        writer.add_scalar("Rooms", 2, 10)
        writer.add_scalar("Episode Return", 0.5, 10)
        writer.add_scalar("Episode Return", 4, 20, new_style=True)
    assert "Episode Return; Rooms." in get_import_error(tmp_path / "logs", **NAMES)
    rows = import_rows(tmp_path / "logs", tag="Episode Return", **NAMES)
    assert [row[3:] for row in rows] == [(10, 0.5), (20, 4)]
