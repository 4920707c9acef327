"""The user's code behind a `gym:MODULE:ID` task."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import gymnasium
from gymnasium.envs.registration import EnvSpec

from curiobench.config.plugins import format_user_traceback
from curiobench.config.user_code import UserCode
from curiobench.errors import CuriobenchError


@dataclass(frozen=True)
class GymCode:
    """The user's modules of an environment, and the ids that they register."""

    code: UserCode
    specs: dict[str, EnvSpec] = field(default_factory=dict)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make `gymnasium.make` use this code, whatever else has registered the same ids."""
        other_specs = dict(gymnasium.registry)
        gymnasium.registry.update(self.specs)
        try:
            with self.code.activate():
                yield
        finally:
            gymnasium.registry.update(other_specs)


def load_gym_code(env_id: str) -> GymCode | None:
    """Run the current source of MODULE in MODULE:ID. Return None if it is not the user's code."""
    module_name, colon, name = env_id.partition(":")
    if not colon or not all(part.isidentifier() for part in module_name.split(".")):
        return None
    gym_code = GymCode(UserCode([Path.cwd()]))
    if not gym_code.code.is_user_module(module_name):
        return None
    with gym_code.activate(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Overriding environment")
        gymnasium.registry.pop(name, None)  # the module may register it only if it is absent
        other_specs = dict(gymnasium.registry)
        with report_user_errors(f"gym:{env_id}", gym_code.code):
            gym_code.code.import_module(module_name)
        for key, spec in gymnasium.registry.items():
            if spec is not other_specs.get(key):
                gym_code.specs[key] = spec
    return gym_code


@contextmanager
def report_user_errors(task_id: str, code: UserCode) -> Iterator[None]:
    try:
        yield
    except CuriobenchError:
        raise
    except (Exception, SystemExit) as error:
        cause = format_user_traceback(error, code.files)
        raise CuriobenchError(f"Cannot load {task_id}:\n{cause}") from None
