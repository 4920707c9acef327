import os
import threading
from functools import partial

import pytest

from curiobench import CuriobenchError
from curiobench.reporting.parallel import run_jobs


@pytest.fixture(autouse=True)
def allow_fork(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    monkeypatch.setattr(threading, "active_count", lambda: 1)


def test_run_jobs_keeps_order_and_runs_nested_jobs_in_their_worker():
    def get_process_ids(index):
        return index, {os.getpid(), *run_jobs([os.getpid] * 2)}

    results = run_jobs([partial(get_process_ids, index) for index in range(3)])
    assert [index for index, _ in results] == [0, 1, 2]
    assert all(len(ids) == 1 and os.getpid() not in ids for _, ids in results)


def test_run_jobs_raises_error_of_worker():
    def raise_error():
        raise CuriobenchError("invalid scores")

    with pytest.raises(CuriobenchError, match="invalid scores"):
        run_jobs([os.getpid, raise_error])


def test_run_jobs_does_not_fork_beside_other_threads(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 2)
    assert run_jobs([os.getpid] * 2) == [os.getpid()] * 2
