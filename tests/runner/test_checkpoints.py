import json
from dataclasses import replace
from importlib import metadata
from itertools import count

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import curiobench
from curiobench.errors import CuriobenchError
from curiobench.runner.events import JobEnded, JobStatus, StepsReached
from curiobench.runner.execute import compute_checkpoint_interval, try_job
from curiobench.store.read import read
from curiobench.training.checkpoint import CorruptCheckpointError, load_checkpoint, save_checkpoint
from helpers.sweeps import (
    ROLLOUT,
    SCRIPTED,
    assert_same_tables,
    find_engine_leaks,
    make_job,
    read_rollout_trace,
)

ECO = (
    "warmup_steps=96",
    "replay_steps=256",
    "batch_size=8",
    "warmup_pairs=0.5",
    "online_pairs=0.25",
)


DONE = JobEnded(JobStatus.DONE)


def train(job, stop_after=None, events=None):
    rollouts = count()
    send_event = (lambda event: None) if events is None else events.append
    return try_job(job, lambda: next(rollouts) == stop_after, send_event)


def load_agent_tensors(job):
    state = load_checkpoint(job.files.checkpoint).snapshot["agent"]
    return {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}


# The first stop falls in a warm-up, and the last after an episode's end.
@pytest.mark.parametrize(
    ("task", "method", "settings", "segments"),
    [
        ("keycorridor-noisy-tv", "ppo+eco", ECO, (2, 5, 30, 5)),
        ("doorkey-dense", "ppo+noveld", ("recurrence=lstm", "recurrent_size=8"), (1, 20, 5)),
        ("vizdoom-noisy-tv", "ppo+eco", (*ECO, "memory_size=8"), (2, 33, 2)),
        (
            "montezuma",
            "ppo+rnd",
            ("bonus.minibatches=1", "recurrence=gru", "recurrent_size=8"),
            (3, 35, 2),
        ),
    ],
)
@pytest.mark.slow
def test_resumed_run_equals_uninterrupted_run(
    tmp_path, control_directory, task, method, settings, segments
):
    uninterrupted = make_job(
        tmp_path / "uninterrupted", task, method, sum(segments) * ROLLOUT, *settings
    )
    resumed = replace(uninterrupted, directory=str(tmp_path / "resumed"))
    assert train(uninterrupted) == DONE
    for segment in segments[:-1]:
        assert train(resumed, stop_after=segment) == JobEnded(JobStatus.STOPPED)
    events = []
    assert train(resumed, events=events) == DONE
    resumed_at = events[0].steps
    assert resumed_at == sum(segments[:-1]) * ROLLOUT
    assert read([uninterrupted.directory]).episodes["step"].min() < resumed_at
    assert_same_tables(resumed.directory, uninterrupted.directory)
    torch.testing.assert_close(
        load_agent_tensors(resumed), load_agent_tensors(uninterrupted), rtol=0, atol=0
    )
    assert not find_engine_leaks(control_directory)


@pytest.fixture
def job(tmp_path):
    return make_job(tmp_path / "out", "keycorridor-dense", SCRIPTED, 20 * ROLLOUT)


@pytest.mark.slow
def test_longer_budget_continues_and_replaces_run(job, tmp_path, control_directory):
    train(replace(job, steps=10 * ROLLOUT))
    assert train(job) == DONE
    assert read_rollout_trace(control_directory) == list(range(3, 21))
    for part in ("runs", "curves", "metrics", "episodes", "checkpoints"):
        assert len(list((tmp_path / "out" / part).iterdir())) == 1
    train(replace(job, directory=str(tmp_path / "uninterrupted")))
    assert_same_tables(job.directory, tmp_path / "uninterrupted")
    assert train(replace(job, steps=ROLLOUT)) == JobEnded(JobStatus.SKIPPED)


@pytest.mark.parametrize(("saved", "first"), [(['{"torch": "1.0"}'], "1.0"), ([], "unknown")])
@pytest.mark.slow
def test_resumed_run_lists_versions_of_every_segment(job, saved, first):
    job = replace(job, steps=3 * ROLLOUT)
    train(job, stop_after=1)
    path = job.files.checkpoint
    save_checkpoint(path, replace(load_checkpoint(path), versions=saved))
    train(job, stop_after=1)
    train(job)
    versions = json.loads(read([job.directory]).runs["versions"].item())
    assert versions["torch"] == f"{first}; {metadata.version('torch')}"
    assert versions["curiobench"] == f"unknown; {curiobench.__version__}"


def test_job_fails_when_protocol_changed_after_planning(job):
    end = train(replace(job, protocol_digest="0" * 8))
    assert end.status is JobStatus.FAILED
    assert "changed during the sweep" in end.message


def flip_bytes(data):
    middle = len(data) // 2
    return data[:middle] + bytes(255 - byte for byte in data[middle:][:200]) + data[middle + 200 :]


@pytest.mark.parametrize("corrupt", [lambda data: data[:-100], lambda data: b"", flip_bytes])
@pytest.mark.slow
def test_corrupt_checkpoint_is_reported_and_run_restarts(job, control_directory, corrupt):
    train(job, stop_after=5)
    path = job.files.checkpoint
    path.write_bytes(corrupt(path.read_bytes()))
    events = []
    assert train(job, events=events) == DONE
    assert f"{path} is truncated or corrupt" in events[0].message
    assert read_rollout_trace(control_directory) == [3, 4, 5, *range(3, 21)]


def test_load_checkpoint_rejects_pickled_object(job):
    train(job, stop_after=1)
    path = job.files.checkpoint
    save_checkpoint(path, replace(load_checkpoint(path), snapshot={"object": job}))
    with pytest.raises(CorruptCheckpointError):
        load_checkpoint(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer curiobench"),
        ({"protocol": '{"settings": {"agent.gamma": 0.5}, "defaults": []}'}, "Settings mismatch"),
    ],
)
def test_incompatible_checkpoint_is_rejected_and_kept(job, change, message):
    train(job, stop_after=1)
    path = job.files.checkpoint
    save_checkpoint(path, replace(load_checkpoint(path), **change))
    before = path.read_bytes()
    end = train(job)
    assert end.status is JobStatus.FAILED
    assert message in end.message
    assert path.read_bytes() == before


def test_run_is_stored_when_last_checkpoint_fails(job, monkeypatch):
    def reject(path, _):
        raise CuriobenchError(f"Cannot write {path}.")

    monkeypatch.setattr("curiobench.runner.execute.save_checkpoint", reject)
    events = []
    assert train(job, events=events) == DONE
    assert "stored without its last checkpoint" in events[-1].message
    assert len(read([job.directory]).runs) == 1


@pytest.mark.slow
def test_retry_without_new_steps_saves_no_checkpoint(job, monkeypatch):
    monkeypatch.setattr("curiobench.runner.execute.write_run", lambda *_: 1 / 0)
    assert train(job).status is JobStatus.CRASHED
    events = []
    assert train(job, events=events).status is JobStatus.CRASHED
    assert events == [StepsReached(job.steps, is_initial=True)]


def test_checkpoint_interval_grows_with_save_time_unless_below_default():
    assert compute_checkpoint_interval(0.1, 120) == 120
    assert compute_checkpoint_interval(6, 120) == 600
    assert compute_checkpoint_interval(6, 10) == 10


def test_tensorboard_scalars_continue_after_stop(job):
    job = replace(job, tensorboard=True)
    train(job, stop_after=7)
    train(job)
    (directory,) = (job.files.directory / "tensorboard").iterdir()
    events = EventAccumulator(str(directory)).Reload()
    assert [event.step for event in events.Scalars("loss")] == [ROLLOUT * n for n in range(1, 21)]
    assert events.Scalars("score")
