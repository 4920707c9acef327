import gzip
import json

import numpy as np
import pytest

from helpers.logs import make_events, make_monitor, make_npz

NAMES = {"task": "t", "method": "m"}


def test_monitor_numbered_files_form_one_run(write, import_rows, tmp_path):
    write("logs/run2/0.monitor.csv", make_monitor("1,10,1.0\n3,30,4.0\n"))
    write("logs/run2/1.monitor.csv", make_monitor("2,20,1.0\n", start=100.5))
    write("logs/run2/evaluations.npz", make_npz(timesteps=[5], results=[[1.0]]))
    write("logs/run10/0.monitor.csv", make_monitor("7,60,1.0\n"))
    rows = import_rows(tmp_path / "logs", method="m")
    assert [row[2:] for row in rows] == [(0, 10, 1), (0, 30, 2), (0, 60, 3), (1, 60, 7)]
    assert rows[0][0] == "doorkey-dense"
    assert "left out *evaluations.npz" in import_rows.notes


def test_monitor_saved_by_spreadsheet_keeps_task(write, import_rows):
    saved = '"#{""t_start"": 100.5";" ""env_id"": ""Pong-v5""}";\r\nr;l;t\r\n0,5;10;1,25\r\n'
    assert import_rows(write("monitor.csv", saved), method="m") == [("Pong-v5", "m", 0, 10, 0.5)]


def test_monitor_numbered_files_from_different_times_are_rejected(write, get_import_error):
    first = write("0.monitor.csv", make_monitor("1,10,1.0\n"))
    later = write("1.monitor.csv", make_monitor("1,10,1.0\n", start=500.0))
    assert "own directory" in get_import_error(first, later, method="m")


def test_monitor_and_evaluations_never_become_two_seeds(write, get_import_error):
    log = write("monitor.csv", make_monitor("1,10,1.0\n", env_id="None"))
    evaluations = write("evaluations.npz", make_npz(timesteps=[10], results=[[1.0]]))
    assert "count twice" in get_import_error(log, evaluations, **NAMES)


def test_evaluations_average_episodes_and_files_are_seeds(write, import_rows):
    first = write("a.npz", make_npz(timesteps=[10, 20], results=[[0, 1, 2], [3, 4, 8]]))
    second = write("b.npz", make_npz(timesteps=[20], results=[[6, 7]]))
    rows = import_rows(first, second, first, seed=4, **NAMES)
    assert [row[2:] for row in rows] == [(4, 10, 1), (4, 20, 5), (5, 20, 6.5)]
    assert import_rows.curves["episodes"].tolist() == [3, 3, 2]


def test_evaluations_are_never_unpickled(write, get_import_error, tmp_path):
    class Trace:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    path = write("evaluations.npz", make_npz(timesteps=[1], results=np.array([Trace()])))
    assert "nothing is unpickled" in get_import_error(path, **NAMES)
    assert not (tmp_path / "unpickled").exists()


def make_dopamine(iterations):
    records = [{"Iteration": i, "Value": at, "Agent": "DQN"} for at, i in enumerate(iterations)]
    return json.dumps(records)


def test_dopamine_reads_run_by_run_order(write, import_rows):
    rows = import_rows(write("pong.json", make_dopamine([0, 1, 2, 0, 1])), steps_per_iteration=10)
    assert [row[2:] for row in rows] == [(0, 10, 0), (0, 20, 1), (0, 30, 2), (1, 10, 3), (1, 20, 4)]
    assert rows[0][:2] == ("pong", "DQN")


@pytest.mark.parametrize("iterations", [[0, 0, 1, 2, 2], [0, 0, 1, 1, 2], [0, 2, 1, 3]])
def test_dopamine_rejects_unattributable_records(iterations, write, get_import_error):
    assert "out of order" in get_import_error(write("pong.json", make_dopamine(iterations)))


def test_run_list_accepts_text_seeds_nulls_and_repeated_steps(write, import_rows):
    runs = [
        {**NAMES, "seed": "3", "xs": [10.0, 20.0, 20.0], "ys": [None, 1, 2]},
        {**NAMES, "seed": 4, "xs": [20], "ys": [7]},
    ]
    path = write("runs.json.gz", gzip.compress(json.dumps(runs + runs).encode()))
    assert [row[2:] for row in import_rows(path)] == [(3, 20, 1.5), (4, 20, 7)]


def test_run_list_accepts_other_keys_and_no_seeds(write, import_rows):
    path = write("runs.json", json.dumps([{"xs": [1], "reward": [y]} for y in (5, 6)]))
    assert [row[2:] for row in import_rows(path, columns=["score=reward"], **NAMES)] == [
        (0, 1, 5),
        (1, 1, 6),
    ]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"seed": 1, "xs": [1, 2], "ys": [1]}, "not as long as xs"),
        ({"seed": 1, "xs": 5, "ys": 5}, "needs a list"),
        ({"seed": 1, "xs": [1], "ys": [[1, 2]]}, "not a number"),
        ({"seed": 0, "xs": [1], "ys": [2]}, "Duplicate scores"),
    ],
)
def test_run_list_error_names_cause(second, cause, write, get_import_error):
    path = write("runs.json", json.dumps([{"seed": 0, "xs": [1], "ys": [1]}, second]))
    assert cause in get_import_error(path, **NAMES)


def make_chart(first, second, axis="global_step", width=0):
    headers = [
        f"{run} - {metric}{bound}"
        for run in (first, second)
        for metric in ("_step", "charts/return")
        for bound in ("", "__MIN", "__MAX")
    ]
    rows = [
        [axis, *headers],
        [100, 1, 1, 1, 5, 5 - width, 5, *[""] * 6],
        [200, 2, 2, 2, 6, 6, 6, 1, 1, 1, 7, 7, 7],
    ]
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


@pytest.mark.parametrize(
    ("runs", "options", "first", "second"),
    [
        (("warm-sun-7", "warm-sun-7"), NAMES, ("t", "m", 0), ("t", "m", 1)),
        (("icm_seed3", "rnd-s4"), {"task": "t"}, ("t", "icm", 3), ("t", "rnd", 4)),
        (
            ("Pong-v5__ppo__1__1700000000", "Pong-v5__ppo__2__1700000009"),
            {},
            ("Pong-v5", "ppo", 1),
            ("Pong-v5", "ppo", 2),
        ),
    ],
)
def test_wandb_chart_has_one_run_per_column(runs, options, first, second, write, import_rows):
    rows = import_rows(write("wandb.csv", make_chart(*runs)), **options)
    assert rows == [(*first, 100, 5), (*first, 200, 6), (*second, 200, 7)]


def test_wandb_rejects_groups_and_time_axes(write, get_import_error):
    grouped = write("grouped.csv", make_chart("algo: a", "algo: b", width=1))
    assert "Ungroup" in get_import_error(grouped, **NAMES)
    timed = write("timed.csv", make_chart("a", "b", axis="Relative Time (Process)"))
    assert "x axis" in get_import_error(timed, **NAMES)


def test_tensorboard_joins_files_of_resumed_run(write, import_rows, tmp_path):
    write("logs/a/events.out.tfevents.2", make_events([(1, 1.0), (2, 2.0), (3, 9.0), (5, 9.0)]))
    write("logs/a/events.out.tfevents.1", make_events([(3, 3.0), (4, 4.0), (4, 6.0)], time=2.0))
    write("logs/b/events.out.tfevents.1", make_events([(4, 7.0), (6, 8.0)])[:-3])
    write("logs/c/events.out.tfevents.1", make_events([(4, 7.0)], tag="loss"))
    rows = import_rows(tmp_path / "logs", tag="return", **NAMES)
    assert [row[2:] for row in rows] == [(0, 1, 1), (0, 2, 2), (0, 3, 3), (0, 4, 5), (1, 4, 7)]
    for note in ("resumed at step 3", "truncated record", "have no 'return'"):
        assert note in import_rows.notes


def test_tensorboard_rejects_ambiguous_or_corrupt_files(write, get_import_error):
    content = make_events([(2, 1.0), (4, 2.0)])
    path, duplicate = (
        write("events.out.tfevents.1", content),
        write("events.out.tfevents.2", content),
    )
    assert "--tag: return; return/max" in get_import_error(path, **NAMES)
    assert "has no 'retur'" in get_import_error(path, tag="retur", **NAMES)
    assert "own directory" in get_import_error(path, duplicate, tag="return", **NAMES)
    path.write_bytes(content[:-6] + b"\xff" + content[-5:])
    assert "corrupt" in get_import_error(path, tag="return", **NAMES)


def test_discovery_rejects_missing_path_and_empty_directory(get_import_error, tmp_path):
    assert "no file or directory" in get_import_error(tmp_path / "absent.csv")
    assert "holds no logs" in get_import_error(tmp_path)


def test_dopamine_reads_iteration_by_iteration_order(write, import_rows):
    rows = import_rows(write("pong.json", make_dopamine([0, 0, 1, 1])))
    expected = [(0, 250_000, 0), (0, 500_000, 2), (1, 250_000, 1), (1, 500_000, 3)]
    assert [row[2:] for row in rows] == expected


def test_dopamine_task_option_never_merges_games(write, import_rows, get_import_error):
    paths = [write(f"{game}.json", make_dopamine([0])) for game in ("pong", "venture")]
    assert "would merge" in get_import_error(*paths, task="venture")
    assert len(import_rows(*paths, select="task=venture")) == 1


@pytest.mark.parametrize(("name", "iteration_count"), [("hopper", 2), ("own", 300)])
def test_dopamine_needs_iteration_size_outside_atari(
    name, iteration_count, write, get_import_error
):
    path = write(f"{name}.json", make_dopamine(range(iteration_count)))
    assert "--steps-per-iteration" in get_import_error(path)


def test_progress_reads_rows_that_have_the_score(write, import_rows, tmp_path):
    header = "train/std,time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward\n"
    path = write("logs/progress.csv", header + ",64,,\n,128,,9\n1,128,2.5,\n1,192,3,\n1,,,\n")
    assert [row[3:] for row in import_rows(tmp_path / "logs", **NAMES)] == [(128, 2.5), (192, 3)]
    columns = {"step": "time/total_timesteps", "score": "eval/mean_reward"}
    for options in ({"tag": "eval/mean_reward"}, {"columns": columns}):
        assert [row[3:] for row in import_rows(path, **options, **NAMES)] == [(128, 9)]


def test_wandb_notes_subsample_only_where_bounds_differ(write, import_rows):
    for width in (0, 1):
        import_rows(write("wandb.csv", make_chart("a", "b", width=width)), **NAMES)
        assert ("subsample" in import_rows.notes) == bool(width)


@pytest.mark.parametrize(
    "content",
    [
        "x,y,a - y__MIN,a - y__MAX\n10,3,3,3\n",
        "x,y,r,l,t\n10,3,9,9,9\n",
        "x,y,Iteration,Value,Agent\n10,3,0,9,a\n",
        "x,y,time/total_timesteps,rollout/ep_rew_mean\n10,3,9,9\n",
        "x,y,step,score\n10,3,9,9\n",
    ],
)
@pytest.mark.slow
def test_column_options_outrank_format_detection(content, write, import_rows):
    rows = import_rows(write("log.csv", content), columns=["step=x", "score=y"], **NAMES)
    assert rows == [("t", "m", 0, 10, 3)]


def test_tag_option_outranks_default_score(write, import_rows):
    table = write("log.csv", "step,score,successes\n10,9,0.5\n")
    arrays = write("a.npz", make_npz(timesteps=[10], results=[[9, 9]], successes=[[0, 1]]))
    for path in (table, arrays):
        assert import_rows(path, tag="successes", **NAMES) == [("t", "m", 0, 10, 0.5)]
