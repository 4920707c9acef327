"""Steps per CPU-second of every agent and bonus on one core, after start-up and warm-up.

    python benchmarks/method_speed.py keycorridor-sparse
    python benchmarks/method_speed.py keycorridor-sparse --against ../other-checkout

With `--against`, the other checkout trains in alternate turns, with this checkout's settings.
Methods that it lacks are left out.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from markdown_tables import format_number, print_header, print_row
from timed_process import TimedProcess, measure_in_turns, pin_to_one_core

from curiobench import registry
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.runner.worker_process import WORKER_ENVIRONMENT

METHODS = [
    *("random", "reinforce", "a2c", "dqn", "ppo"),
    # EC's ablations and its transfer cost the same as EC.
    *(f"ppo+{bonus}" for bonus in registry.BONUSES if not bonus.startswith("ec-")),
]


def make_request(task, method):
    cell = resolve_cell(task, resolve_method(method))
    settings = {owner: asdict(own_settings) for owner, own_settings in cell.settings.items()}
    steps = 2048 if task.pixels else 10_240
    if task.pixels:  # a full warm-up would take minutes
        for values in settings.values():
            values |= dict.fromkeys(values.keys() & {"warmup_steps", "learning_starts"}, steps)
    return {"task": task.id, "method": method, "settings": settings, "steps": steps}


def list_methods(python, environment):
    source = "from curiobench import registry; print(*registry.METHODS)"
    return subprocess.check_output(
        [python, "-c", source], env=os.environ | environment, text=True
    ).split()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", type=registry.find_task)
    parser.add_argument("--method", action="append", help="repeatable; default: all")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--python", help="for CHECKOUT; default: CHECKOUT/.venv/bin/python")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    interpreters = [(sys.executable, WORKER_ENVIRONMENT)]
    if checkout := arguments.against:
        if not (checkout / "suite/curiobench").is_dir():
            raise SystemExit(f"--against={checkout} has no directory suite/curiobench.")
        environment = WORKER_ENVIRONMENT | {"PYTHONPATH": str(checkout.resolve() / "suite")}
        interpreters.insert(0, (arguments.python or checkout / ".venv/bin/python", environment))
    methods = arguments.method or METHODS
    if checkout and not arguments.method:
        other_methods = list_methods(*interpreters[0])
        methods = [method for method in methods if method in other_methods]
    pin_to_one_core()
    print_header("Method", *(["Its rate", "Our rate", "Ratio"] if checkout else ["Rate"]))
    with ExitStack() as stack:
        processes = [
            stack.enter_context(closing(TimedProcess(python, "timed_trainer.py", environment)))
            for python, environment in interpreters
        ]
        for method in methods:
            request = make_request(arguments.task, method)
            sides = [(process, request) for process in processes]
            rates, ratios = zip(*measure_in_turns(sides, arguments.turns), strict=True)
            cells = [*map(format_number, rates), *(f"{ratio:.2f}x" for ratio in ratios[1:])]
            print_row(f"`{method}`", *cells)


if __name__ == "__main__":
    main()
