"""Read a run's task, method and seed from its file's path."""

import re
from os.path import normpath
from pathlib import Path
from typing import Any

from curiobench.errors import CuriobenchError, make_unknown_name_error

_FIELDS = {"task": "[^/]+?", "method": "[^/]+?", "seed": r"\d{1,10}"}
# The tool chooses these file names, so they cannot be a task, a method or a seed.
_FIXED_FILE_NAME = re.compile(r"(\d+\.)?monitor\.csv|progress\.csv|evaluations\.npz|.*tfevents.*")
_EXTENSION = re.compile(r"(\.monitor)?\.[A-Za-z]+(\.gz)?$")


class PathPattern:
    """A template for the end of a path, such as "{method}/{task}.csv" or "{method}_*/s{seed}"."""

    def __init__(self, text: str) -> None:
        self.text = text
        expression = ""
        for part in re.split(r"(\{[^{}]*\}|\*+)", text.removeprefix("./").strip("/")):
            if part.startswith("*"):
                expression += "[^/]*"
            elif part.startswith("{"):
                name = part.strip("{}")
                if name not in _FIELDS:
                    raise make_unknown_name_error("--path-pattern field", name, _FIELDS)
                is_repeated = f"(?P<{name}>" in expression
                expression += f"(?P={name})" if is_repeated else f"(?P<{name}>{_FIELDS[name]})"
            else:
                expression += re.escape(part)
        self._regex = re.compile(f"/{expression}$")
        if not self._regex.groups:
            raise CuriobenchError(
                f"--path-pattern must contain {{task}}, {{method}} or {{seed}}, got '{text}'."
            )

    def match(self, path: Path) -> dict[str, Any] | None:
        """Return the fields in `path`, or else in its directory. None if neither matches."""
        path = Path(normpath(path.absolute()))
        if not self.text.rstrip("/").endswith("}"):
            candidates = [str(path), str(path.parent)]
        elif _FIXED_FILE_NAME.fullmatch(path.name):
            candidates = [str(path.parent)]
        else:
            candidates = [_EXTENSION.sub("", str(path)), str(path.parent)]
        for match in filter(None, map(self._regex.search, candidates)):
            fields = match.groupdict().items()
            return {name: int(value) if name == "seed" else value for name, value in fields}
        return None
