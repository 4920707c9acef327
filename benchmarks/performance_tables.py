"""Measure every table of docs/performance.md, on two idle cores.

make bench                          # print every table
make bench ARGS="--write"           # and replace them in the page
make bench ARGS="training bonuses"
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from curiobench.training.provenance import get_processor, get_versions

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/performance.md"


class Table(NamedTuple):
    command: str  # a script in this directory that prints the table, and its arguments
    smoke_options: str  # appended for a quick test of the script
    needs_both_cores: bool = False


# Longest first, so that the two cores finish at about the same time.
TABLES = {
    "image-training": Table("training_speed.py --inputs images --turns 2", "--turns 1 vizdoom"),
    "commands": Table("commands.py commands", "--smoke"),
    "training": Table(
        "training_speed.py --inputs vectors", "--turns 1 minigrid-navix mountain-car"
    ),
    "bonuses": Table("bonus_speed.py", "--turns 1 --bonus rnd"),
    "methods": Table("method_speed.py keycorridor-sparse", "--turns 1 --method ppo"),
    "statistics": Table("statistics_speed.py --peer .venv/rliable/bin/python", "--smoke"),
    "checkpoints": Table("checkpoint_cost.py", "keycorridor-sparse:dqn"),
    "functions": Table("commands.py functions", "--smoke"),
    "sweeps": Table("commands.py sweeps", "--smoke", needs_both_cores=True),
}


def describe_machine():
    versions = json.loads(get_versions(with_opencv=False))
    versions["scipy"] = metadata.version("scipy")
    names = ("curiobench", "python", "torch", "numpy", "numba", "scipy")
    listed_versions = ", ".join(f"{name} {versions[name]}" for name in names)
    return f"- Processor, family and model: {get_processor()}.\n- Versions: {listed_versions}.\n"


def measure_table(name, is_smoke_test):
    """Return the table's Markdown, or None if its script fails."""
    table, started_at = TABLES[name], time.monotonic()
    script, *arguments = shlex.split(f"{table.command} {table.smoke_options * is_smoke_test}")
    command = [sys.executable, ROOT / "benchmarks" / script, *arguments]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    print(f"{name} took {time.monotonic() - started_at:.0f} s.", file=sys.stderr)
    if process.returncode:
        print(f"{table.command} failed:\n{process.stdout}{process.stderr}", file=sys.stderr)
        return None
    return "".join(line for line in process.stdout.splitlines(True) if line.startswith("|"))


def measure_tables(names, is_smoke_test):
    """Yield each name with its table. One-core tables are measured two at a time."""
    cores = sorted(os.sched_getaffinity(0))[-2:]
    os.sched_setaffinity(0, cores)
    # A thread's affinity is its own, and its child processes inherit it.
    with ThreadPoolExecutor(
        len(cores), initializer=lambda: os.sched_setaffinity(0, {cores.pop()})
    ) as executor:
        futures = {
            executor.submit(measure_table, name, is_smoke_test): name
            for name in names
            if not TABLES[name].needs_both_cores
        }
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    for name in names:
        if TABLES[name].needs_both_cores:
            yield name, measure_table(name, is_smoke_test)


def output_block(name, markdown, should_write):
    block = f"<!-- {name} -->\n\n{markdown}\n<!-- /{name} -->"
    print(block, end="\n\n", flush=True)
    if should_write:
        pattern = f"(?s)<!-- {name} -->.*<!-- /{name} -->"
        text, count = re.subn(pattern, lambda _: block, PAGE.read_text())
        if count != 1:
            raise SystemExit(f"{PAGE} has no markers <!-- {name} --> and <!-- /{name} -->.")
        PAGE.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", choices=TABLES, help="default: all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="replace the tables in the page")
    mode.add_argument("--smoke", action="store_true", help="use tiny inputs, to test the scripts")
    arguments = parser.parse_args()
    output_block("machine", describe_machine(), arguments.write)
    failed_names = []
    for name, markdown in measure_tables(arguments.tables or list(TABLES), arguments.smoke):
        if markdown is None:
            failed_names.append(name)
        else:
            output_block(name, markdown, arguments.write)
    if failed_names:
        raise SystemExit(f"These tables failed: {', '.join(failed_names)}.")


if __name__ == "__main__":
    main()
