"""Locks exclude other holders and outlive no dead one, with and without flock."""

import errno
import fcntl
import os
import time

import pytest
from filelock import Timeout

from curiobench import locks
from curiobench.locks import is_lock_held, make_lock
from curiobench.store.outputs import write_outputs
from helpers.sweeps import wait_until


@pytest.fixture
def without_flock(monkeypatch):
    def raise_not_implemented(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", raise_not_implemented)


@pytest.mark.parametrize("has_flock", [True, False])
def test_lock_excludes_second_holder_until_released(tmp_path, request, has_flock):
    if not has_flock:
        request.getfixturevalue("without_flock")
    path = tmp_path / "locks/run.lock"
    assert not is_lock_held(path)
    with make_lock(path):
        assert is_lock_held(path)
        with pytest.raises(Timeout):
            make_lock(path, blocking=False).acquire()
    assert not is_lock_held(path)
    assert write_outputs(tmp_path, {"a.csv": "x"})[0].read_text() == "x"


def test_lock_of_dead_node_expires_without_flock(write, without_flock):
    path = write("run.lock", "4121\nanother-node\n")
    assert is_lock_held(path)
    os.utime(path, (0, time.time() - locks.LEASE_SECONDS - 1))
    assert not is_lock_held(path)
    with make_lock(path, blocking=False):
        assert is_lock_held(path)


def test_lock_holder_renews_lease_without_flock(tmp_path, monkeypatch, without_flock):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    path = tmp_path / "run.lock"
    with make_lock(path):
        os.utime(path, (0, 0))
        wait_until(lambda: is_lock_held(path))
        assert path.stat().st_mtime > 0
