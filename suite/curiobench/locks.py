"""File locks that are released when their holder dies, with or without flock(2)."""

import errno
import fcntl
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import filelock

# Without flock, as on some Lustre mounts, a lock is a marker file that its holder keeps touching.
# It expires this long after the last touch, which must exceed the clock skew between nodes.
LEASE_SECONDS = 120.0


def make_lock(path: Path, *, blocking: bool = True) -> filelock.BaseFileLock:
    """Return an unacquired lock on `path`, and create its directory.

    If `blocking` is False, acquiring a lock that is held raises `filelock.Timeout`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if _supports_flock(path.parent):
        return filelock.FileLock(path, blocking=blocking, thread_local=False)
    with suppress(FileNotFoundError):
        if _is_lease_expired(path):
            path.unlink()
    return filelock.SoftFileLease(
        path, lease_duration=LEASE_SECONDS, blocking=blocking, thread_local=False
    )


def is_lock_held(path: Path) -> bool:
    """Return whether any process, this one included, holds the lock on `path`. Writes nothing."""
    with suppress(OSError), path.open("rb", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno == errno.ENOSYS:
                return not _is_lease_expired(path)
            return error.errno in (errno.EWOULDBLOCK, errno.EACCES)
    return False


def _supports_flock(directory: Path) -> bool:
    with tempfile.TemporaryFile(dir=directory) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno != errno.ENOSYS
    return True


def _is_lease_expired(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > LEASE_SECONDS
