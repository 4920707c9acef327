import pytest

import curiobench
from curiobench.store.read import read
from helpers.logs import make_events, make_monitor, make_npz

NAMES = {"task": "t", "method": "m"}


@pytest.mark.parametrize(
    ("env_id", "frames_per_step", "expected_steps"),
    [
        ("PongNoFrameskip-v4", None, [100, 301]),
        ("PongNoFrameskip-v4", 4, [100, 301]),
        ("PongNoFrameskip-v4", 1, [400, 1202]),
        ("ALE/Pong-v5", None, [400, 1202]),
    ],
)
@pytest.mark.slow
def test_monitor_frames_are_divided_once(
    env_id, frames_per_step, expected_steps, write, import_rows
):
    path = write("monitor.csv", make_monitor("1,400,1\n2,802,2\n", env_id=env_id))
    rows = import_rows(path, method="m", frames_per_step=frames_per_step)
    assert [row[3] for row in rows] == expected_steps


def test_frame_column_needs_frames_per_step_on_atari(write, import_rows, get_import_error):
    path = write("log.csv", "frames,score\n400,1\n")
    options = {"method": "m", "columns": ["step=frames"]}
    assert "--frames-per-step" in get_import_error(path, task="venture", **options)
    assert import_rows(path, task="venture", frames_per_step=4, **options)[0][3] == 100
    assert import_rows(path, task="doorkey-dense", **options)[0][3] == 400


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("monitor.csv", make_monitor("-200,200,1\n-120,120,2\n", env_id="MountainCar-v0")),
        ("log.csv", "step,score\n1,-200\n2,-120\n"),
        (
            "progress.csv",
            "time/episodes,time/total_timesteps,rollout/ep_rew_mean\n1,200,-200\n2,320,-120\n",
        ),
    ],
)
def test_episode_task_is_stored_by_episode(name, content, write, import_rows):
    rows = import_rows(write(name, content), task="mountain-car", method="m")
    assert [row[3:] for row in rows] == [(1, -200), (2, -120)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", "step,score\n200,-200\n320,-120\n"),
        ("progress.csv", "time/total_timesteps,rollout/ep_rew_mean\n200,-200\n"),
        ("evaluations.npz", make_npz(timesteps=[200], results=[[-200]])),
        ("events.out.tfevents.1", make_events([(200, -200.0)], tag="charts/episodic_return")),
    ],
    ids=["table", "progress", "evaluations", "events"],
)
def test_episode_task_rejects_steps(name, content, write, get_import_error):
    error = get_import_error(write(name, content), task="mountain-car", method="m")
    assert "measured in episodes" in error


def test_unit_option_outranks_inference(write, import_rows):
    path = write("log.csv", "step,score\n100,-200\n200,-120\n")
    rows = import_rows(path, task="mountain-car", method="m", unit="episodes")
    assert [row[3] for row in rows] == [100, 200]


@pytest.mark.parametrize("header", ["episode", "Iteration", "epoch", "num_updates"])
@pytest.mark.slow
def test_step_task_rejects_other_units(header, write, import_rows, get_import_error):
    path = write("log.csv", f"{header},score\n1,0\n2,1\n")
    options = {"task": "doorkey-dense", "method": "m", "columns": {"step": header}}
    assert "measured in steps" in get_import_error(path, **options)
    assert import_rows(path, steps_per_iteration=50, **options)[-1][3] == 100


def test_step_task_rejects_event_log_by_iteration(write, import_rows, get_import_error):
    path = write("events.out.tfevents.1", make_events([(i, 0.0) for i in range(1, 21)]))
    options = {"task": "montezuma", "method": "m", "tag": "return"}
    assert "episodes or iterations" in get_import_error(path, **options)
    assert import_rows(path, steps_per_iteration=128, **options)[-1][3] == 2560


def test_unregistered_task_keeps_one_unit(write, tmp_path):
    out = tmp_path / "out"
    by_episode = write("a.csv", "episode,score\n1,0\n2,1\n")
    curiobench.import_results(by_episode, out=out, columns=["step=episode"], **NAMES)
    assert read([out]).runs["unit"].tolist() == ["episodes"]
    with pytest.raises(curiobench.CuriobenchError, match="one unit"):
        curiobench.import_results(
            write("b.csv", "step,score\n9,1\n"), out=out, task="t", method="n"
        )


def test_score_type_must_match_task(write, import_rows, get_import_error):
    coverage_task = {"task": "keycorridor-no-reward", "method": "m"}
    monitor = write("monitor.csv", make_monitor("0,100,1\n"))
    table = write("log.csv", "step,score,coverage\n100,3,12\n")
    for path in (monitor, table):
        assert "--score-type coverage" in get_import_error(path, **coverage_task)
    assert import_rows(table, tag="coverage", **coverage_task)[0][4] == 12
    assert import_rows(table, score_type="coverage", **coverage_task)[0][4] == 3
    error = get_import_error(table, tag="coverage", task="doorkey-dense", method="m")
    assert "read as its coverage" in error


def test_export_is_read_in_each_tasks_units(write, import_rows):
    rows = "mario-1-1,m,0,2048,7,1,7,2048\nmountain-car,m,0,300,-150,1,-150,300\n"
    path = write("curves.csv", "task,method,seed,step,score,episodes,score_sum,run_steps\n" + rows)
    assert [row[3:] for row in import_rows(path)] == [(2048, 7), (300, -150)]
