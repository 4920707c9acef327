"""Which built-in bonus a plug-in extends, and which of its tuned settings apply."""

import inspect
from collections.abc import Mapping
from typing import Any

from curiobench import registry
from curiobench.bonuses.base import Bonus


def find_inherited_bonus(bonus_class: type[Bonus]) -> registry.BonusEntry | None:
    """Return the entry of the nearest registered base class of `bonus_class`.

    Of the variants that have that class, such as "ec" and "eco", it is the one with the most
    settings that are all defaults of `bonus_class.Settings`.
    """
    defaults = bonus_class.Settings()
    for base in bonus_class.__mro__:
        variants = [
            entry
            for entry in registry.BONUSES.values()
            if entry.code == f"{base.__module__}:{base.__qualname__}"
            and not entry.task_settings
            and all(getattr(defaults, key, None) == item for key, item in entry.settings.items())
        ]
        if variants:
            return max(variants, key=lambda entry: len(entry.settings))
    return None


def filter_inherited_settings(tuned: Mapping[str, Any], settings_class: type) -> dict[str, Any]:
    """Omit each "bonus." key that the user's `settings_class` redeclares or does not inherit."""
    inherited_names: set[str] = set()
    for cls in reversed(settings_class.__mro__):
        names = inspect.get_annotations(cls).keys()
        if cls.__module__.startswith("curiobench."):
            inherited_names |= names
        else:
            inherited_names -= names
    return {
        key: value
        for key, value in tuned.items()
        if not key.startswith("bonus.") or key.removeprefix("bonus.") in inherited_names
    }
