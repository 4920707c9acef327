"""Checkpoints: tensors and plain data, which load without unpickling any code."""

import io
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from curiobench.errors import CuriobenchError
from curiobench.store.files import open_atomic

FORMAT_VERSION = 2  # format 1 is the same without the packed tensors of `learning.block_sparse`


class CorruptCheckpointError(CuriobenchError):
    pass


@dataclass(frozen=True)
class Checkpoint:
    """The fields are the file's keys. An older file may lack those that have a default."""

    snapshot: dict[str, Any]
    protocol: str
    reference: str  # of the method; never read, but part of the format
    wall_seconds: float
    # The distinct values over all segments of the run, oldest first.
    commits: list[str]
    hardware: list[str]
    versions: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    buffer = io.BytesIO()  # on a file, torch.save replaces ENOSPC with its own error
    torch.save(vars(checkpoint), buffer)
    with open_atomic(path) as file:
        file.write(buffer.getbuffer())


def load_checkpoint(path: Path) -> Checkpoint:
    with path.open("rb") as file:  # outside the try: an OSError here is not corruption
        try:
            if zipfile.ZipFile(file).testzip():  # torch writes checksums, but never verifies them
                raise ValueError("a checksum differs")
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
            if content["format_version"] <= FORMAT_VERSION:
                return Checkpoint(**content)
        except MemoryError:
            raise
        except Exception as error:  # corruption can raise almost any type
            raise CorruptCheckpointError(
                f"The checkpoint {path} is truncated or corrupt."
            ) from error
    raise CuriobenchError(f"{path} comes from a newer curiobench. Upgrade to continue it.")
