"""Time trainers in separate processes that alternate on one core.

Rates are steps per CPU-second, engines included. Alternating short turns means that a change in
the machine's speed affects every side alike.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import psutil

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent


class TimedProcess:
    """A script that answers each JSON line with "result STEPS CPU_SECONDS"."""

    def __init__(self, python, script, environment):
        self._directory = tempfile.TemporaryDirectory()  # engines write to the working directory
        self._process = psutil.Popen(
            [Path(python).absolute(), BENCHMARKS_DIRECTORY / script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=self._directory.name,
            env=os.environ | environment,
        )

    def measure_rate(self, request):
        engine_seconds = self._get_engine_seconds()
        print(json.dumps(request), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("result "):
                steps, seconds = map(float, line.split()[1:])
                return steps / (seconds + self._get_engine_seconds() - engine_seconds)
        raise SystemExit(f"The timed process exited during the request {request}.")

    def get_memory_gigabytes(self):
        processes = [self._process, *self._process.children(recursive=True)]
        return sum(process.memory_info().rss for process in processes) / 1e9

    def _get_engine_seconds(self):
        return sum(sum(child.cpu_times()[:2]) for child in self._process.children(recursive=True))

    def close(self):
        self._process.communicate()
        self._directory.cleanup()


def pin_to_one_core():
    """Pin this process, and the processes that it starts afterwards."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure_in_turns(sides, turn_count):
    """Return each side's median rate, and the median ratio of its rate to the first side's.

    `sides` holds (process, request) pairs. An extra first turn covers start-up and is discarded.
    """
    turns = [
        [process.measure_rate(request) for process, request in sides] for _ in range(turn_count + 1)
    ][1:]
    return [
        (
            statistics.median(rates[index] for rates in turns),
            statistics.median(rates[index] / rates[0] for rates in turns),
        )
        for index in range(len(sides))
    ]
