"""Group tasks into density series and families."""

from collections import defaultdict
from collections.abc import Sequence

from curiobench.registry import TASKS, get_task_record

_FAMILY_TITLES = {"minigrid-hard": "Hard MiniGrid", "atari": "Atari", "mario": "Mario"}


def get_series(task: str) -> str:
    """Return the task's id without its density, which identifies its density series."""
    density = get_task_record(task).density
    return task.replace(f"-{density}", "") if density else task


def sort_by_density(tasks: Sequence[str]) -> list[str]:
    """Group `tasks` by density series, and sort each series from dense to very sparse."""
    series = list(dict.fromkeys(map(get_series, tasks)))
    densities = ["dense", "sparse", "very-sparse", None]
    return sorted(
        tasks,
        key=lambda t: (series.index(get_series(t)), densities.index(get_task_record(t).density)),
    )


def group_tasks(tasks: Sequence[str]) -> dict[str, list[str]]:
    """Return `tasks` by group title: a density series, a suite of levels or games, or one task."""
    groups = defaultdict(list)
    for task in sort_by_density(tasks):
        groups[_get_group_title(task)].append(task)
    return dict(groups)


def _get_group_title(task: str) -> str:
    record = get_task_record(task)
    suffix = " (paper protocol)" if record.family.endswith("-paper") else ""
    if record.density:
        return record.title.partition(",")[0] + suffix
    family_title = _FAMILY_TITLES.get(record.family.removesuffix("-paper"))
    return family_title + suffix if family_title and task in TASKS else record.title
