"""The size of a checkpoint early in a run, and the time to save and load it.

python benchmarks/checkpoint_cost.py [TASK:METHOD]...
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

import torch
from markdown_tables import format_number, print_header, print_row

from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry import find_task
from curiobench.runner.execute import configure_libraries
from curiobench.training.checkpoint import Checkpoint, load_checkpoint, save_checkpoint

# DQN and episodic curiosity have the largest state, their replay buffers.
CASES = (
    "keycorridor-sparse:ppo+rnd",
    "keycorridor-sparse:dqn",
    "keycorridor-sparse:ppo+eco[warmup_pairs=1]",
    "vizdoom-sparse:ppo+icm",
    "vizdoom-sparse:dqn",
    "vizdoom-sparse:ppo+eco[warmup_pairs=0.1]",
)
STEPS = 2048


def measure_milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def print_checkpoint_row(task: str, method: str, path: Path) -> None:
    cell = resolve_cell(find_task(task), resolve_method(method))
    with closing(cell.trainer(cell, 0, torch.device("cpu"))) as trainer:
        while trainer.progress < STEPS:
            trainer.advance()

        def save() -> None:
            save_checkpoint(path, Checkpoint(trainer.snapshot(), "", method, 0, [], []))

        saving = median(measure_milliseconds(save) for _ in range(3))
        loading = measure_milliseconds(lambda: trainer.restore(load_checkpoint(path).snapshot))
    values = path.stat().st_size / 1e6, saving, loading
    print_row(f"`{task}`", f"`{method.partition('[')[0]}`", *map(format_number, values))


if __name__ == "__main__":
    configure_libraries()
    print_header("Task", "Method", "Size, MB", "Saving, ms", "Restoring, ms")
    # In the working directory, since the temporary one may be in memory.
    with tempfile.TemporaryDirectory(prefix=".checkpoints-", dir=".") as directory:
        for case in sys.argv[1:] or CASES:
            task, _, method = case.rpartition(":")
            print_checkpoint_row(task, method, Path(directory, "checkpoint.pt"))
