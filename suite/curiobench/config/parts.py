"""`make_bonus`: a built-in bonus as a part of a user's."""

from dataclasses import asdict, dataclass, field, fields, replace
from pkgutil import resolve_name
from typing import Any

from curiobench import registry
from curiobench.bonuses.base import Bonus
from curiobench.config.cell import CellConfig, get_tuned_settings
from curiobench.config.overrides import select_settings
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.learning.spec import Spec


@dataclass(frozen=True, kw_only=True)
class CellSpec(Spec):
    """The spec of a bonus in a run, from which `make_bonus` takes the tuned settings."""

    cell: CellConfig = field(repr=False)


def attach_cell(spec: Spec, cell: CellConfig) -> CellSpec:
    return CellSpec(cell=cell, **{item.name: getattr(spec, item.name) for item in fields(Spec)})


def make_bonus(name: str, spec: Spec, **settings: Any) -> Bonus:
    """Build a built-in bonus, for use inside another.

    Args:
        name: The id of the bonus, such as "e3b".
        spec: The `spec` of the bonus that uses it. In a run, the new bonus has the settings that
            are tuned for the task's family; with any other spec, its class's defaults.
        settings: Values that replace those. `--set NAME.KEY=VALUE` replaces these in turn.

    Returns:
        The bonus. If it is an attribute of another, that one's default `update` and `warm_up`
        train it.

    Raises:
        CuriobenchError: `name` or a setting is unknown.
    """
    entry = registry.BONUSES[name]
    bonus_class: type[Bonus] = resolve_name(entry.code)
    defaults = asdict(bonus_class.Settings())
    for key in settings.keys() - defaults.keys():
        raise make_unknown_name_error(f"setting of {name}:", key, defaults)
    values = {**entry.settings, **settings}
    if isinstance(spec, CellSpec):
        cell = spec.cell
        if name in cell.settings:
            tuned = asdict(cell.settings[name])
        else:  # its name is not a literal in the source
            tuned = select_settings(
                get_tuned_settings(cell.task, cell.method.agent, entry), "bonus"
            )
        values = tuned | settings | select_settings(dict(cell.method.changes), name)
    bonus = bonus_class(replace(spec, settings=bonus_class.Settings(**values)))
    bonus.part_id = name
    return bonus.to(spec.device)


def check_parts_exist(bonus: Bonus, cell: CellConfig) -> None:
    """Raise `CuriobenchError` if `--set` changed a part that `bonus` does not have."""
    owners = {"agent", "bonus", *(part.part_id for part in bonus.get_parts().values())}
    for key, _ in cell.method.changes:
        if key.partition(".")[0] not in owners:
            raise CuriobenchError(
                f"{key} has no effect: no submodule of {type(bonus).__name__} is from "
                f"make_bonus('{key.partition('.')[0]}', ...)."
            )
