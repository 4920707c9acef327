"""Which files make one run, and what that run is named."""

import json

import pytest

from helpers.logs import make_events, make_monitor, make_npz

NAMES = {"task": "t", "method": "m"}
TRAINING = make_monitor("1,10,1\n2,10,2\n")
EVALUATION = make_monitor("9,10,1\n")


@pytest.mark.parametrize(
    ("training_path", "evaluation_path"),
    [
        ("monitor.csv", "eval/monitor.csv"),
        ("0.monitor.csv", "eval.monitor.csv"),
        ("train/0.monitor.csv", "test/0.monitor.csv"),
        ("ppo_train_1/monitor.csv", "ppo_test_1/monitor.csv"),
        ("eval_study/a/monitor.csv", "eval_study/a/finalEvaluation/monitor.csv"),
    ],
)
@pytest.mark.slow
def test_evaluation_monitor_is_left_out(
    training_path, evaluation_path, write, import_rows, tmp_path
):
    paths = write(f"logs/{training_path}", TRAINING), write(f"logs/{evaluation_path}", EVALUATION)
    for sources in (paths, [tmp_path / "logs"]):
        assert [row[2:] for row in import_rows(*sources, **NAMES)] == [(0, 10, 1), (0, 20, 2)]
        assert evaluation_path in import_rows.notes
    assert import_rows(paths[1], **NAMES) == [("t", "m", 0, 10, 9)]


def test_evaluation_events_and_tables_are_left_out(write, import_rows, tmp_path):
    tables = []
    for name, score in (("train", 1.0), ("eval", 9.0)):
        write(f"logs/{name}/events.out.tfevents.1", make_events([(10, score)]))
        tables.append(write(f"run/{name}.csv", f"step,return\n10,{score}\n"))
    for sources in ([tmp_path / "logs"], tables):
        assert import_rows(*sources, tag="return", **NAMES) == [("t", "m", 0, 10, 1)]


def test_discovery_prefers_training_events_to_evaluation_monitor(write, import_rows, tmp_path):
    write("logs/eval/monitor.csv", EVALUATION)
    write("logs/PPO_1/events.out.tfevents.1", make_events([(10, 1.0)], tag="rollout/ep_rew_mean"))
    assert import_rows(tmp_path / "logs", **NAMES) == [("t", "m", 0, 10, 1)]


def test_run_named_test_is_kept(write, import_rows, tmp_path):
    for name in ("lr_test", "test1", "final"):
        write(f"logs/{name}/monitor.csv", TRAINING)
    assert {row[2] for row in import_rows(tmp_path / "logs", **NAMES)} == {0, 1, 2}


@pytest.mark.parametrize("other_path", ["callback/monitor.csv", "monitor.csv"])
def test_log_inside_run_directory_is_rejected(other_path, write, get_import_error, tmp_path):
    write("logs/0.monitor.csv", TRAINING)
    write(f"logs/{other_path}", EVALUATION)
    assert "evaluation log" in get_import_error(tmp_path / "logs", **NAMES)


def test_numbered_monitor_with_few_steps_is_rejected(write, get_import_error):
    training = write("0.monitor.csv", make_monitor("".join(f"1,10,{t}\n" for t in range(20))))
    assert "step together" in get_import_error(
        training, write("1.monitor.csv", EVALUATION), **NAMES
    )


@pytest.mark.parametrize(
    ("first_steps", "second_steps"),
    [
        ([12, 25, 40, 700, 900], [44, 60, 75]),
        ([12, 25, 40, 55], [41, 90, 130, 900]),
        ([12, 25], [41, 90, 130, 900]),
    ],
)
def test_restart_in_second_event_file_is_rejected(
    first_steps, second_steps, write, get_import_error
):
    paths = [
        write(f"events.out.tfevents.{time}", make_events([(s, 1.0) for s in steps], time=time))
        for time, steps in enumerate([first_steps, second_steps])
    ]
    assert "from the beginning" in get_import_error(*paths, tag="return", **NAMES)


def test_resumed_option_joins_logs(write, import_rows, get_import_error):
    monitor = write("monitor.csv", make_monitor("1,10,5\n2,10,9\n3,10,1\n"))
    assert "--resumed" in get_import_error(monitor, **NAMES)
    first = write("events.out.tfevents.1", make_events([(10, 1.0), (20, 2.0), (900, 9.0)]))
    second = write("events.out.tfevents.2", make_events([(30, 3.0)], time=2.0))
    for paths in ([monitor], [first, second]):
        rows = import_rows(*paths, tag="return", resumed=True, **NAMES)
        assert [row[3:] for row in rows] == [(10, 1), (20, 2), (30, 3)]


def test_one_event_file_per_score_is_one_run(write, import_rows, tmp_path):
    for step in range(1, 6):
        write(f"logs/events.out.tfevents.{step}", make_events([(step, 1.0)], time=step))
    assert len(import_rows(tmp_path / "logs", tag="return", **NAMES)) == 5


def test_restart_within_one_file_is_rejected(write, get_import_error):
    steps = [10, 22, 300, 500, 12, 40, 310]
    for path in (
        write("events.out.tfevents.1", make_events([(step, 1.0) for step in steps], tag="score")),
        write("log.csv", "step,score\n" + "".join(f"{step},1\n" for step in steps)),
        write("runs.json", json.dumps([{"xs": steps, "score": steps}])),
    ):
        error = get_import_error(path, columns=["score=score"], **NAMES)
        assert "starts again at step 12, after step 500" in error


def test_one_seed_in_two_tables_must_be_consecutive_or_equal(write, import_rows, get_import_error):
    def write_steps(*steps):
        rows = "".join(f"0,{step},1\n" for step in steps)
        return write(f"{steps[0]}-{steps[-1]}.csv", "seed,step,score\n" + rows)

    first = write_steps(10, 20, 30)
    assert len(import_rows(write_steps(40, 50), first, write_steps(10, 20), **NAMES)) == 5
    assert "different runs" in get_import_error(first, write_steps(15, 25), **NAMES)


def test_continuation_in_another_directory_is_not_a_seed(write, get_import_error, tmp_path):
    for name, steps in (("PPO_1", [100, 200, 300]), ("PPO_2", [400, 500, 600])):
        write(f"logs/{name}/events.out.tfevents.1", make_events([(s, 1.0) for s in steps]))
    assert "may continue" in get_import_error(tmp_path / "logs", tag="return", **NAMES)


def test_cleanrl_directories_name_runs(write, import_rows, get_import_error, tmp_path):
    def write_run(name, step):
        events = make_events([(step, 1.0)], tag="charts/episodic_return")
        write(f"runs/ALE/Pong-v5__{name}/events.out.tfevents.1", events)

    write_run("ppo__7__1700000000", 10)
    write_run("ppo_rnd__3__1700000000", 20)
    runs = tmp_path / "runs"
    assert import_rows(runs) == [("Pong-v5", "ppo", 7, 10, 1), ("Pong-v5", "ppo_rnd", 3, 20, 1)]
    assert "would merge" in get_import_error(runs, method="m")
    assert import_rows(runs, select="method=ppo", seed=1, **NAMES) == [("t", "m", 1, 10, 1)]
    write_run("ppo__7__1700000500", 12)
    assert "different runs of ppo on Pong-v5, seed 7" in get_import_error(runs)


def test_link_to_event_file_is_not_another_run(write, import_rows, tmp_path):
    path = write("logs/Maze__ppo__3__1700000000/events.out.tfevents.1", make_events([(10, 1.0)]))
    link = tmp_path / "logs/wandb" / path.name
    link.parent.mkdir()
    link.symlink_to(path)
    assert import_rows(tmp_path / "logs", tag="return") == [("Maze", "ppo", 3, 10, 1)]


def test_seed_in_directory_name_exposes_retry(write, import_rows, get_import_error, tmp_path):
    write("logs/seed42/monitor.csv", TRAINING)
    assert import_rows(tmp_path / "logs", **NAMES)[0][2] == 42
    write("logs/seed42_retry/monitor.csv", make_monitor("1,12,1\n"))
    assert "different runs" in get_import_error(tmp_path / "logs", **NAMES)


@pytest.mark.parametrize(
    ("path", "pattern", "seed"),
    [
        ("rnd/maze.csv", "{method}/{task}.csv", 0),
        ("rnd/maze.csv", "{method}/{task}", 0),
        ("rnd/maze/monitor.csv", "{method}/{task}", 0),
        ("rnd/maze/4/0.monitor.csv", "{method}/{task}/{seed}", 4),
        ("rnd/maze/4.monitor.csv", "{method}/{task}/{seed}.monitor.csv", 4),
        ("2026_maze-rnd_s4/monitor.csv", "*_{task}-{method}_s{seed}/*", 4),
    ],
)
@pytest.mark.slow
def test_path_pattern_names_run(path, pattern, seed, write, import_rows):
    content = make_monitor("1,10,1\n") if "monitor" in path else "step,score\n10,1\n"
    assert import_rows(write(path, content), path_pattern=pattern) == [("maze", "rnd", seed, 10, 1)]


def test_path_pattern_finds_tables_in_directory(write, import_rows, tmp_path):
    for method, score in (("a", 1), ("b", 2)):
        write(f"tree/{method}/maze.csv", f"seed,score\n5,{score}\n")
    rows = import_rows(tmp_path / "tree", path_pattern="{method}/{task}.csv")
    assert rows == [("maze", "a", 5, 0, 1), ("maze", "b", 5, 0, 2)]


def test_path_pattern_never_merges_names_in_file(write, get_import_error):
    path = write("all.csv", "task,score\na,1\nb,2\n")
    assert "would merge" in get_import_error(path, method="m", path_pattern="{task}.csv")


def test_select_imports_one_task_under_new_name(write, import_rows):
    path = write("runs.csv", "task,method,seed,score\ngame_a,m,0,100\ngame_b,m,0,7\n")
    rows = import_rows(path, select={"task": "game_a"}, task="venture")
    assert rows == [("venture", "m", 0, 0, 100)]


@pytest.mark.parametrize(
    "empty_run", [{"xs": [], "ys": []}, {"xs": [0], "ys": [0]}, {"xs": [10], "ys": [None]}, {}]
)
@pytest.mark.slow
def test_empty_seed_is_left_out_with_note(empty_run, write, import_rows):
    runs = [{"seed": 0, **empty_run}, {"seed": 1, "xs": [10], "ys": [3]}]
    assert import_rows(write("runs.json", json.dumps(runs)), **NAMES) == [("t", "m", 1, 10, 3)]
    assert "left out: m on t, seed 0" in import_rows.notes


def test_empty_logs_are_left_out_with_note(write, import_rows):
    monitors = write("0.monitor.csv", TRAINING), write("1.monitor.csv", make_monitor(""))
    assert len(import_rows(*monitors, write("progress.csv", ""), **NAMES)) == 2
    assert "1.monitor.csv" in import_rows.notes and "progress.csv" in import_rows.notes
    empty = write("a.npz", make_npz(timesteps=[], results=[]))
    assert (
        len(import_rows(empty, write("b.npz", make_npz(timesteps=[1], results=[2])), **NAMES)) == 1
    )
