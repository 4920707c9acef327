"""Detect a Gymnasium id that only the calling process knows. Importing this loads no torch."""

import json
import os
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import curiobench
from curiobench.errors import CuriobenchError


def check_env_reaches_workers(env_id: str) -> None:
    """Raise `CuriobenchError` if the calling program registered or redefined `env_id`."""
    program = Path(sys.argv[0])
    if program.name == "curiobench" or program.parent == Path(curiobench.__file__).parent:
        return  # the command line runs no code of the user's beforehand
    if describe_env_spec(env_id) != _describe_in_new_process(env_id, Path.cwd(), tuple(sys.path)):
        raise CuriobenchError(
            f"gym:{env_id} is registered by the calling program, and the worker processes do not "
            "run that. Register it in a module, or name the package that does, as "
            f"gym:MODULE:{env_id.rpartition(':')[2]}."
        )


def describe_env_spec(env_id: str) -> str:
    from curiobench.envs.gym_adapter import GymEnv  # loads the Atari emulator

    with closing(GymEnv(env_id)) as env:
        spec = env.env.spec
    assert spec is not None
    fields = (spec.entry_point, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers)
    return json.dumps(fields, default=lambda item: getattr(item, "__name__", type(item).__name__))


@cache
def _describe_in_new_process(env_id: str, directory: Path, path: tuple[str, ...]) -> str:
    """Return "" if a new process cannot make the environment."""
    script = f"import {__name__} as m; print('\\n' + m.describe_env_spec({env_id!r}), end='\\0')"
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))},
        capture_output=True,
        text=True,
    )
    return process.stdout.rpartition("\0")[0].rpartition("\n")[2]
