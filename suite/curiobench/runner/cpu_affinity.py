"""Pin each worker to the least loaded core."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from curiobench.runner.resources import count_usable_cores

_SLOTS_PER_CORE = 8  # workers pinned to one core, at most


@contextmanager
def pin_to_least_loaded_core() -> Iterator[None]:
    """Keep this thread, and the engines that it starts, on the core with the fewest workers.

    An engine's latency is several times lower on its caller's core. A slot is a bound socket,
    which the workers of other sweeps can see and which is released when this process exits.
    """
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # Under a quota, other containers use the same cores, and their workers are not visible.
    if not cores or len(cores) > count_usable_cores():
        yield
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as claim:
        for _ in range(_SLOTS_PER_CORE * len(cores)):  # another worker may bind the slot first
            free_slots = {core: _list_free_slots(core) for core in cores}
            core = max(cores, key=lambda core: len(free_slots[core]))
            with suppress(OSError, IndexError):
                claim.bind(free_slots[core][0])
                os.sched_setaffinity(0, {core})
                break
        try:
            yield
        finally:
            with suppress(OSError):  # a scheduler may have taken the cores away meanwhile
                os.sched_setaffinity(0, cores)


def _list_free_slots(core: int) -> list[str]:
    names = (f"\0curiobench-core-{core}-{slot}" for slot in range(_SLOTS_PER_CORE))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return [name for name in names if probe.connect_ex(name)]
