"""Kill sweeps at random moments, and compare their final tables with an uninterrupted sweep's.

python benchmarks/kills.py [--kills 20] [--seed 0] [--task TASK]...
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

import curiobench
from curiobench.store.read import read

TASKS = ("keycorridor-dense", "vizdoom-sparse", "montezuma")
METHOD = (
    "ppo+rnd[num_envs=2,rollout_steps=16,agent.epochs=1,agent.minibatches=1,bonus.minibatches=1]"
)
STEPS = 1600  # past the end of an episode on each task
KILL_MODES = ("everything", "worker", "parent", "engine")


class KilledSweep:
    """One task's sweep, which is started again whenever it has ended, with a new seed if done."""

    def __init__(self, task: str, directory: Path) -> None:
        self.task = task
        self.directory = directory
        self.last_seed = 0
        self.process: subprocess.Popen[bytes] | None = None
        self.shared_memory: set[Path] = set()

    def start(self) -> psutil.Process:
        if self.process is None or self.process.poll() is not None:
            self.last_seed = len(list(self.directory.glob(f"runs/{self.task}*")))
            # A checkpoint after every rollout, so that kills also interrupt writes.
            options = f"--task {self.task} --method {METHOD} --seeds 0-{self.last_seed} "
            options += f"--steps {STEPS} --workers 1 --device cpu --checkpoint-every 0.001"
            command = [sys.executable, "-m", "curiobench", "run", *options.split()]
            self.process = subprocess.Popen(
                [*command, "--out", self.directory],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        return psutil.Process(self.process.pid)

    def _get_checkpoint_time(self) -> int:
        checkpoints = self.directory.glob(f"checkpoints/{self.task}*")
        return max((path.stat().st_mtime_ns for path in checkpoints), default=0)

    def _holds_lock(self, parent: psutil.Process) -> bool:
        """From then on, a worker builds its simulators and replays them to the checkpoint."""
        with suppress(psutil.Error):
            files = (file for worker in parent.children() for file in worker.open_files())
            return any(file.path.endswith(".lock") for file in files)
        return False

    def kill(self, mode: str, phase: str, rng: random.Random) -> bool:
        """Return whether the processes were killed before the sweep ended."""
        parent, before = self.start(), self._get_checkpoint_time()
        assert self.process
        while self.process.poll() is None:
            if phase == "training" and self._get_checkpoint_time() != before:
                break
            if phase == "starting" and self._holds_lock(parent):
                break
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.5))
        with suppress(psutil.NoSuchProcess):
            descendants = parent.children(recursive=True)
            engines = [process for process in descendants if process.name() == "vizdoom"]
            for engine in engines:
                mapped = (Path(region.path) for region in engine.memory_maps())
                self.shared_memory |= {path for path in mapped if path.parent == Path("/dev/shm")}
            processes = {
                "everything": [parent, *descendants],
                "worker": parent.children(),
                "parent": [parent],
                "engine": engines[:1],
            }[mode]
            if not (descendants and processes):
                return False
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            if parent in processes:
                self.process.wait()
            return True
        return False


def find_leaks(directory: Path, shared_memory: set[Path]) -> list[object]:
    leaks: list[object] = [*directory.glob("curiobench-*"), *directory.rglob("*.partial")]
    leaks += [path for path in shared_memory if path.exists()]
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] == "vizdoom" and process.cwd().startswith(str(directory)):
                leaks.append(process)
    return leaks


def list_differing_tables(*directories: Path) -> list[str]:
    one, other = (read([directory]) for directory in directories)
    differing = []
    for table in ("runs", "curves", "metrics", "episodes"):
        first_rows, second_rows = (
            getattr(side, table).drop(columns=["wall_seconds", "commit"], errors="ignore")
            for side in (one, other)
        )
        if first_rows.empty or not first_rows.equals(second_rows):
            differing.append(table)
    return differing


def main(kills: int, seed: int, tasks: Sequence[str], directory: Path) -> int:
    os.environ["TMPDIR"] = tempfile.tempdir = str(directory)
    rng = random.Random(seed)
    killed, reference = directory / "killed", directory / "reference"
    sweeps = [KilledSweep(task, killed) for task in tasks]
    for index, sweep in enumerate(sweeps):
        modes = KILL_MODES if sweep.task.startswith("vizdoom") else KILL_MODES[:-1]
        for turn in range(len(range(index, kills, len(sweeps)))):
            mode = modes[turn % len(modes)]
            phase = "starting" if turn and rng.random() < 0.3 else "training"
            while not sweep.kill(mode, phase, rng):
                pass
            print(f"{sweep.task} seed {sweep.last_seed}: killed {mode} while {phase}")
        if sweep.process:
            sweep.process.wait()
    tasks_by_seed: dict[int, list[str]] = {}
    for sweep in sweeps:
        tasks_by_seed.setdefault(sweep.last_seed, []).append(sweep.task)
    for output_directory in (killed, reference):
        for last, seed_tasks in tasks_by_seed.items():
            curiobench.run(
                tasks=seed_tasks,
                methods=[METHOD],
                seeds=range(last + 1),
                steps=STEPS,
                out=output_directory,
                workers=1,
                device="cpu",
                quiet=True,
            )
    differing = list_differing_tables(killed, reference)
    leaks = find_leaks(directory, set().union(*(sweep.shared_memory for sweep in sweeps)))
    print(
        f"{kills} kills in {len(read([killed]).runs)} runs. Tables that differ: "
        f"{differing or 'none'}. Engines and temporary files left: {leaks or 'none'}."
    )
    return bool(differing or leaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--task", action="append", choices=TASKS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        tasks = arguments.task or TASKS
        sys.exit(main(arguments.kills, arguments.seed, tasks, Path(temporary).resolve()))
