"""Load a level's bank: the one that ships with curiobench, or else one in the user's cache."""

import hashlib
import os
import zlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from zipfile import BadZipFile

from curiobench.envs.minigrid.bank import BANK_SEEDS, LevelBank, read_bank, write_bank
from curiobench.errors import CuriobenchError
from curiobench.locks import make_lock

SHIPPED_BANK_DIRECTORY = Path(__file__).with_name("levels")
_CACHE_FORMAT = 1  # increase when the tile format or the set of supported rules changes


@cache
def load_bank(level: str) -> LevelBank:
    """Return the levels of `BANK_SEEDS`. The arrays are shared, and must not be modified."""
    shipped_path = SHIPPED_BANK_DIRECTORY / f"{level}.npz"
    return read_bank(shipped_path) if shipped_path.is_file() else _load_cached_bank(level)


def check_level(level: str, **options: object) -> None:
    """Reject an unsupported level at planning time, and fill the cache for the workers."""
    load_bank(level)


def _load_cached_bank(level: str) -> LevelBank:
    # Imported here so that registered tasks do not import the `minigrid` package.
    from curiobench.envs.minigrid.generation import find_level_spec, generate_bank

    spec = find_level_spec(level)
    key = (_CACHE_FORMAT, metadata.version("minigrid"), BANK_SEEDS, spec.entry_point, spec.kwargs)
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache_directory / "curiobench" / "minigrid" / f"{spec.name}-{digest}.npz"
    try:
        with make_lock(path.with_suffix(".lock")):
            with suppress(
                FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError, zlib.error
            ):
                return read_bank(path)  # a missing or corrupt file is generated again
            bank = generate_bank(level, BANK_SEEDS)
            temporary_path = path.with_suffix(".tmp.npz")
            write_bank(bank, temporary_path)
            temporary_path.replace(path)
            return bank
    except OSError as error:
        raise CuriobenchError(
            f"Cannot cache the levels of {level} in {path.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a writable directory."
        ) from error
