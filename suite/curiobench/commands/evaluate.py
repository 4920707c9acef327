"""`evaluate` and `load_policy`: run the policies in a results directory's checkpoints."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from curiobench import registry
from curiobench.analysis.file_methods import match_stored_methods
from curiobench.analysis.intervals import TABLE_RESAMPLES, bootstrap, compute_mean
from curiobench.commands.stored_labels import find_labels
from curiobench.config.method import MethodReference
from curiobench.errors import CuriobenchError
from curiobench.formatting import format_count, format_interval, format_list, format_table
from curiobench.learning.rng import isolate_global_state
from curiobench.parsing import MAX_SEED, parse_names, parse_seeds
from curiobench.registry.experiment_file import is_experiment_file, read_experiment_file
from curiobench.registry.tasks import make_held_out_task
from curiobench.store.read import read
from curiobench.store.run_files import RunFiles
from curiobench.store.schema import CELL, RUN
from curiobench.training.evaluation import (
    Policy,
    describe_episodes,
    make_evaluation_seeds,
    run_episodes,
)
from curiobench.training.stored_runs import (
    check_policies_exist,
    filter_runs,
    open_trainer,
    select_runs,
    select_single_run,
)

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. Its text is what the command prints.

    Attributes:
        summary: One row for each `task` and `method`, with its display name `label`, its number of
            `runs`, their mean `score`, and the 95% bootstrap interval over runs from `low` to
            `high`, which is NaN for one run.
        episodes: One row for each episode: `task`, `method`, `seed`, the checkpoint's budget
            `steps`, `env`, `score` and `length`.
        descriptions: By task, what was evaluated.
        notes: Which runs are unfinished, or differ in their budget.
    """

    summary: pd.DataFrame
    episodes: pd.DataFrame
    descriptions: Mapping[str, str]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        blocks = []
        for task, description in self.descriptions.items():
            cells = self.summary[self.summary["task"] == task].to_dict("records")
            header = ("Method", "Runs", f"{registry.find_task(task).score_label} [95% interval]")
            rows = [
                (row["label"], row["runs"], format_interval(row["score"], row["low"], row["high"]))
                for row in cells
            ]
            blocks.append(f"{task}: {description}\n{format_table([header, *rows])}")
        return "\n\n".join([*blocks, *self.notes])


def evaluate(
    directory: str | Path,
    *,
    tasks: Sequence[str] = (),
    methods: Sequence[MethodReference] = (),
    seeds: str | int | Iterable[int] | None = None,
    episodes: int = 128,
    greedy: bool = False,
    held_out: bool = True,
    evaluation_seed: int = 0,
) -> Evaluation:
    """Score finished runs' policies on held-out levels or, if a task has none, on new seeds.

    Args:
        directory: A results directory, or an experiment's TOML file for the runs that it defines in
            results/STEM.
        tasks: Only these tasks.
        methods: Only these methods: stored labels, with or without their hash, or what `run` takes.
        seeds: Only the runs of these seeds.
        episodes: The number of episodes for each run.
        greedy: Take the most likely or highest-valued action instead of sampling as in training.
        held_out: If false, use the training levels, to measure the generalisation gap.
        evaluation_seed: Selects the levels and the sampled actions.

    Returns:
        Each episode's score, and each method's mean on each task with an interval over runs.

    Raises:
        CuriobenchError: An argument is invalid or selects no run, or a run has no checkpoint.
    """
    if episodes < 1:
        raise CuriobenchError(f"--episodes must be at least 1, got {episodes}.")
    _check_evaluation_seed(evaluation_seed)
    file = read_experiment_file(directory) if is_experiment_file(directory) else None
    directory = file.results_directory if file else Path(directory)
    results = read([directory])
    stored_labels = list(results.runs["method"].unique())
    labels = [label for name in parse_names(methods) for label in find_labels(name, stored_labels)]
    tasks, seed_list = parse_names(tasks), [] if seeds is None else parse_seeds(seeds)
    display_names: dict[str, str | None] = {}
    if file:
        display_names = match_stored_methods(file, results, partial=bool(labels))
        tasks, labels = tasks or file.tasks, labels or list(display_names)
        seed_list = seed_list or list(file.seeds or ())
    runs = select_runs(results.runs, tasks, labels, seed_list)
    if labels:
        runs = runs.sort_values("method", key=lambda names: names.map(labels.index), kind="stable")
    run_files = [RunFiles(directory, *run) for run in runs[RUN].itertuples(index=False)]
    check_policies_exist(run_files)
    tables = []
    with isolate_global_state():
        for run in run_files:
            tables.append(_evaluate_run(run, episodes, greedy, held_out, evaluation_seed))
            _logger.info(f"Evaluated {len(tables):,} of {len(run_files):,}: {run}")
    table = pd.concat(tables, ignore_index=True)
    prefix = f"{format_count(episodes, 'episode')} a run, {'greedy' if greedy else 'sampled'}"
    descriptions = {
        task: f"{prefix}, on {describe_episodes(registry.find_task(task), held_out)}"
        for task in table["task"].unique()
    }
    notes = _list_notes(table, filter_runs(results.plans, tasks, labels, seed_list))
    return Evaluation(_summarise_scores(table, display_names), table, descriptions, notes)


def load_policy(
    directory: str | Path,
    *,
    task: str | None = None,
    method: MethodReference | None = None,
    seed: int | None = None,
    greedy: bool = False,
    evaluation_seed: int = 0,
) -> Policy:
    """Load a finished run's policy from its checkpoint. A plug-in's code is not needed.

    Args:
        directory: The results directory.
        task: Required if `directory` holds several.
        method: Required if `directory` holds several: a stored label, with or without its hash, or
            what `run` takes.
        seed: The run's seed. Default: the lowest.
        greedy: Take the most likely or highest-valued action instead of sampling as in training.
        evaluation_seed: Seeds the sampled actions.

    Returns:
        The policy: `policy(obs, done)` returns actions, and `policy.reset()` starts new episodes.

    Raises:
        CuriobenchError: The filters do not select one cell, or the run has no checkpoint.
    """
    _check_evaluation_seed(evaluation_seed)
    runs = read([directory]).runs
    labels = find_labels(method, list(runs["method"].unique())) if method else []
    run = select_single_run(Path(directory), runs, task, labels, seed)
    _, policy_seed = make_evaluation_seeds(run.seed, evaluation_seed)
    with isolate_global_state(), open_trainer(run) as trainer:
        return Policy(trainer.agent, greedy, policy_seed)


def _check_evaluation_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise CuriobenchError(f"--evaluation-seed must be from 0 to {MAX_SEED}, got {seed}.")


def _evaluate_run(
    run: RunFiles, episode_count: int, greedy: bool, held_out: bool, evaluation_seed: int
) -> pd.DataFrame:
    env_seed, policy_seed = make_evaluation_seeds(run.seed, evaluation_seed)
    with open_trainer(run) as trainer:
        policy = Policy(trainer.agent, greedy, policy_seed)
        cell, steps = trainer.cell, trainer.progress
    if held_out:
        cell = replace(cell, task=make_held_out_task(cell.task) or cell.task)
    with cell.activate_user_code():
        episodes = run_episodes(policy, cell, env_seed, episode_count)
    keys: dict[str, str | int] = {
        "task": run.task,
        "method": run.method,
        "seed": run.seed,
        "steps": steps,
    }
    return episodes.assign(**keys)[[*keys, *episodes.columns]]


def _summarise_scores(
    episodes: pd.DataFrame, display_names: Mapping[str, str | None]
) -> pd.DataFrame:
    rows = []
    for (task, method), cell_episodes in episodes.groupby(CELL, sort=False):
        scores = cell_episodes.groupby("seed")["score"].mean().to_numpy()
        estimate = bootstrap(compute_mean, [scores], TABLE_RESAMPLES)
        label = display_names.get(str(method)) or method
        rows.append((task, method, label, len(scores), *map(float, estimate)))
    return pd.DataFrame(rows, columns=[*CELL, "label", "runs", "score", "low", "high"])


def _list_notes(episodes: pd.DataFrame, plans: pd.DataFrame) -> list[str]:
    notes = []
    planned_runs = plans[RUN].drop_duplicates()
    evaluated_runs = set(episodes[RUN].itertuples(index=False, name=None))
    if unfinished := [
        f"{task} {method} seed {seed}"
        for task, method, seed in planned_runs.itertuples(index=False, name=None)
        if (task, method, seed) not in evaluated_runs
    ]:
        notes.append(f"Not evaluated, as they are unfinished: {format_list(unfinished)}.")
    for task, steps in episodes.groupby("task")["steps"]:
        if steps.nunique() > 1:
            notes.append(
                f"The checkpoints of {task} differ in their budget: from {steps.min():,} to "
                f"{steps.max():,} {registry.find_task(str(task)).unit}."
            )
    return notes
