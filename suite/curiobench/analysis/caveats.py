"""The notes that qualify a grid's scores."""

import numpy as np

from curiobench.analysis.grid import Grid
from curiobench.analysis.learning_curve import FINAL_FRACTION
from curiobench.analysis.scores import compute_auc, index_by_row, normalise_scores
from curiobench.analysis.verdicts import UNDECIDED, compute_verdicts
from curiobench.formatting import format_list
from curiobench.registry import get_task_record
from curiobench.registry.labels import MethodLabel
from curiobench.store.protocol import RunProtocol
from curiobench.store.read import describe_runs

_NEGLIGIBLE_WEIGHT = 1e-4  # of a normalised bonus, relative to the scale of the task's reward


def describe_score_caveats(grid: Grid) -> list[str]:
    """Return the notes that qualify this grid's scores, each naming the runs that it concerns."""
    last_steps = index_by_row(grid, grid.curves.groupby("row")["step"].max())
    is_imputed = np.zeros(len(grid.runs), bool)
    for row, curve in grid.learning_curves.items():
        is_imputed[row] = curve.has_imputed_episodes
    is_stale = (last_steps <= grid.ends * (1 - FINAL_FRACTION)) & (grid.ends > 0) & ~is_imputed
    runs = grid.runs.assign(method=grid.runs["method"].map(grid.get_display_name))
    notes = {
        "One seed gives no interval": [
            f"{grid.get_display_name(method)} on {task}"
            for (task, method), rows in grid.cells.items()
            if len(rows) < 2
        ],
        "Scores are as given, not normalised, on": [
            task for task in grid.tasks if get_task_record(task).bounds is None
        ],
        "Trained elsewhere, so the protocol is unverified": list(
            runs.loc[~runs["verified"], "method"].unique()
        ),
        "No episode ended in the last tenth of these runs, so earlier episodes give the final "
        "score": describe_runs(runs[is_stale]),
        "These runs end during unusually long episodes, which count as failures": describe_runs(
            runs[is_imputed]
        ),
        "No episode ended in these runs, so they count as the task's lowest score": describe_runs(
            runs[np.isnan(last_steps)]
        ),
        f"These have a bonus_weight of at most {_NEGLIGIBLE_WEIGHT:g} times reward_scale and no "
        "significant effect on the AUC, so they are in effect the agent without a bonus": (
            _list_negligible_bonuses(grid)
        ),
    }
    return [f"{text}: {format_list(names)}." for text, names in notes.items() if names]


def _list_negligible_bonuses(grid: Grid) -> list[str]:
    """Name each method and task family on which a tiny bonus weight has no significant effect.

    The weight alone does not decide it: until the task gives a reward, normalised advantages
    follow a bonus of any size.
    """
    protocols = grid.runs["protocol"]
    is_tiny = protocols.map({text: _has_tiny_weight(text) for text in protocols.unique()})
    runs = grid.runs[is_tiny & (grid.ends > 0)]
    if runs.empty:
        return []
    auc = normalise_scores(grid.runs["task"], compute_auc(grid))
    families = runs["task"].map(lambda task: get_task_record(task).family)
    names = []
    for (label, family), rows in runs.groupby(["method", families]):
        method, tasks = str(label), rows["task"].unique()
        agent = MethodLabel.parse(method).agent
        if agent in grid.methods:
            first, second = ([auc[grid.cells[task, m]] for task in tasks] for m in (method, agent))
            if compute_verdicts([(first, second)])["verdict"].item() == UNDECIDED:
                names.append(f"{grid.get_display_name(method)} on the {family} tasks")
    return names


def _has_tiny_weight(protocol: str) -> bool:
    settings = RunProtocol.from_json(protocol).settings
    has_bonus = any(key.startswith("bonus.") for key in settings)
    if not has_bonus or "agent.bonus_weight" not in settings:
        return False
    limit = _NEGLIGIBLE_WEIGHT * settings["agent.reward_scale"]
    return settings["agent.bonus_scaling"] != "raw" and settings["agent.bonus_weight"] <= limit
