"""Steps per CPU-second on one core, against Navix and Stable-Baselines3 (+ RLeXplore).

Both sides have the same batch shapes and numbers of passes. Start-up, compilation and warm-up are
not timed.

    make bench ARGS="training image-training"
"""

import argparse
import sys
from contextlib import closing
from dataclasses import asdict, dataclass

from markdown_tables import format_number, print_header, print_row
from timed_process import TimedProcess, measure_in_turns, pin_to_one_core

from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry import find_task
from curiobench.runner.worker_process import WORKER_ENVIRONMENT


@dataclass(frozen=True)
class Case:
    task: str
    method: str
    steps: int  # in each turn
    peer_simulator: str  # "navix", which also trains, or a key of `peers.SIMULATORS`
    untimed_steps: int = 0  # that we train for first: a trained policy repeats fewer observations


CASES = {
    "minigrid-navix": Case("keycorridor-very-sparse", "ppo", 40_960, "navix"),
    "minigrid-navix-late": Case("keycorridor-very-sparse", "ppo", 40_960, "navix", 400_000),
    "minigrid-rnd": Case("keycorridor-very-sparse", "ppo+rnd", 8192, "minigrid"),
    "minigrid-rnd-our-env": Case("keycorridor-very-sparse", "ppo+rnd", 8192, "curiobench"),
    "mountain-car": Case("mountain-car", "dqn", 320, "gymnasium"),
    "vizdoom": Case("vizdoom-dense", "ppo", 2048, "vizdoom"),
    "vizdoom-icm": Case("vizdoom-dense", "ppo+icm", 2048, "vizdoom"),
    "atari-rnd": Case("montezuma", "ppo+rnd", 2048, "atari"),
}
PEER_NAMES = {
    "navix": "Navix",
    "minigrid": "SB3 on the `minigrid` package",
    "curiobench": "SB3 on our simulator",
}


def measure_case(name, navix, turn_count):
    case = CASES[name]
    cell = resolve_cell(find_task(case.task), resolve_method(case.method))
    request = {"task": case.task, "method": case.method, "steps": case.steps}
    if case.peer_simulator == "navix":
        settings = {"agent": asdict(cell.settings["agent"])}
        peer_request = {"level": cell.task.options["level"], "steps": case.steps}
        sides = [(navix, peer_request | {"settings": settings})]
    else:
        peer = TimedProcess(sys.executable, "timed_trainer.py", {"OMP_NUM_THREADS": "1"})
        sides = [(peer, request | {"peer_simulator": case.peer_simulator})]
    process = TimedProcess(sys.executable, "timed_trainer.py", WORKER_ENVIRONMENT)
    sides.append((process, request | {"untimed_steps": case.untimed_steps}))
    (peer_rate, _), (rate, ratio) = measure_in_turns(sides, turn_count)
    print_row(
        f"`{case.task}`",
        f"`{case.method}`"
        + (f", after {case.untimed_steps:,} steps" if case.untimed_steps else ""),
        PEER_NAMES.get(case.peer_simulator, "SB3"),
        *map(format_number, (peer_rate, rate)),
        f"{format_number(ratio)}x",
        f"{process.get_memory_gigabytes():.2f}",
    )
    for process, _ in sides:
        if process is not navix:
            process.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=CASES, help="default: all")
    parser.add_argument("--inputs", choices=["vectors", "images"], help="default: both")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--navix-python", default=".venv/navix/bin/python")
    arguments = parser.parse_args()
    names = [
        name
        for name in arguments.cases or CASES
        if arguments.inputs in (None, "images" if find_task(CASES[name].task).pixels else "vectors")
    ]
    navix_names = [name for name in names if CASES[name].peer_simulator == "navix"]
    pin_to_one_core()
    print_header("Task", "Method", "Peer", "Its rate", "Our rate", "Ratio", "Our memory, GB")
    if navix_names:  # in one process, because Navix compiles for half a minute
        with closing(TimedProcess(arguments.navix_python, "timed_navix.py", {})) as navix:
            for name in navix_names:
                measure_case(name, navix, arguments.turns)
    for name in names:
        if name not in navix_names:
            measure_case(name, None, arguments.turns)


if __name__ == "__main__":
    main()
