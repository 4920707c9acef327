"""The settings that produced a run, and the rule for when two runs may be combined."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from curiobench import registry
from curiobench.errors import CuriobenchError


@dataclass(frozen=True)
class RunProtocol:
    """Resolved settings under keys that start with "task.", "agent." or "bonus."."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()  # the keys that were at their code's default

    def describe_difference(
        self,
        other: "RunProtocol",
        prefix: str = "",
        sources: tuple[str, str] = ("the stored runs", "the current code"),
    ) -> str | None:
        """Describe the first setting under `prefix` that differs, if any.

        A setting that only one protocol has counts only if it is not at its default there, so
        adding a setting to the code does not invalidate stored runs. `sources` names this
        protocol and `other` in the text.
        """
        first, second = (json.loads(protocol.json)["settings"] for protocol in (self, other))
        for key in sorted(key for key in first.keys() | second.keys() if key.startswith(prefix)):
            if key in first and key in second:
                differs = first[key] != second[key]
            else:
                differs = key not in (self if key in first else other).defaults
            if differs:
                return (
                    f"{key} is {first.get(key, 'unset')} in {sources[0]} and "
                    f"{second.get(key, 'unset')} in {sources[1]}"
                )
        return None

    @cached_property
    def json(self) -> str:
        content = {"settings": dict(self.settings), "defaults": sorted(self.defaults)}
        return json.dumps(content, sort_keys=True, default=str)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.json.encode()).hexdigest()[:8]

    @classmethod
    def from_json(cls, text: str) -> "RunProtocol":
        content = json.loads(text)
        return cls(content["settings"], frozenset(content["defaults"]))


def check_protocol_matches(
    stored: RunProtocol,
    current: RunProtocol,
    *,
    task: str,
    method: str | None,
    path: Path,
    remedy: str = "Use a different --out directory.",
) -> None:
    """Raise `CuriobenchError` unless `current` matches the protocol that is stored at `path`.

    If `method` is None, only the task's settings are compared.
    """
    prefix = "task." if method is None else ""
    if difference := stored.describe_difference(current, prefix, ("the stored runs", "this run")):
        cell = f"task={task}" if method is None else f"task={task}, method={method}"
        raise CuriobenchError(f"Settings mismatch for {cell} in {path}: {difference}. {remedy}")


def get_task_protocol(task: registry.Task) -> dict[str, Any]:
    fixed = {"revision": task.revision, "score": task.score, "bin_steps": task.bin_steps}
    return {f"task.{key}": value for key, value in {**task.options, **fixed}.items()}
