"""The command that evaluates trained policies."""

from pathlib import Path
from typing import Annotated

import typer

import curiobench
from curiobench.cli.options import Seeds, Tasks, make_option


def evaluate(
    directory: Annotated[Path, typer.Argument(help="A results directory, or FILE.toml.")],
    tasks: Tasks = None,
    methods: Annotated[
        list[str] | None,
        make_option(
            "A stored method, with or without its hash. Repeatable.", "--method", metavar="METHOD"
        ),
    ] = None,
    seeds: Seeds = None,
    episodes: Annotated[int, make_option("The episodes for each run. Default: 128.")] = 128,
    greedy: Annotated[
        bool, make_option("Take the best action instead of sampling.", "--greedy")
    ] = False,
    training_levels: Annotated[
        bool, make_option("Use the training levels, not the held-out ones.", "--training-levels")
    ] = False,
    evaluation_seed: Annotated[
        int, make_option("Selects the levels and sampled actions. Default: 0.")
    ] = 0,
) -> None:
    """Score trained policies on held-out levels or, if a task has none, on new seeds."""
    evaluation = curiobench.evaluate(
        directory,
        tasks=tasks or (),
        methods=methods or (),
        seeds=seeds,
        episodes=episodes,
        greedy=greedy,
        held_out=not training_levels,
        evaluation_seed=evaluation_seed,
    )
    print(f"\n{evaluation}")
