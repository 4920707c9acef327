"""Give a plug-in the identity under which release 0.5.1 stored its runs."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from curiobench.config.method import ResolvedMethod
from curiobench.config.plugins import HASH_LENGTH, Plugin
from curiobench.registry.labels import MethodLabel

_logger = logging.getLogger(__name__)


def match_stored_hash(method: ResolvedMethod, labels: Iterable[str]) -> ResolvedMethod:
    """Return `method` with the hash that it has in `labels`, to read or rerun the stored runs."""
    plugin = method.plugin
    if plugin is None or plugin.is_released:
        return method
    hashes = {MethodLabel.parse(label).source_hash for label in labels}
    released = replace(plugin, is_released=True)
    if plugin.digest[:HASH_LENGTH] not in hashes and released.digest[:HASH_LENGTH] in hashes:
        return replace(method, plugin=released)
    return method


def continue_stored_runs(method: ResolvedMethod, directory: Path) -> ResolvedMethod:
    """Return `method` with the hash under which `directory` holds runs of the same source."""
    plugin = method.plugin
    if plugin is None or plugin.is_released or _list_run_files(directory, plugin):
        return method
    released = replace(plugin, is_released=True)
    run_files = _list_run_files(directory, released)
    if not run_files:
        return method
    released_method = replace(method, plugin=released)
    first_write_time = min(path.stat().st_mtime for path in run_files)
    # That hash omits some imported files, so only their age shows that they are unchanged.
    for path in plugin.files:
        if path not in plugin.released_files and path.stat().st_mtime > first_write_time:
            _logger.info(
                f"{path} is newer than the runs of {released_method.label}, so new runs are "
                f"trained. If it is unchanged, continue them as {released_method.reference}."
            )
            return method
    if method.inherited_bonus:
        _logger.info(
            f"{released_method.label} continues runs of release 0.5.1 with their settings, which "
            f"are not the tuned ones of {method.inherited_bonus.id}. For those, use another --out."
        )
    return released_method


def _list_run_files(directory: Path, plugin: Plugin) -> list[Path]:
    """Return the plug-in's run tables and checkpoints: an interrupted run has only the latter."""
    name = re.sub(r"[^A-Za-z0-9+]+", "-", f"+{plugin.name}@{plugin.digest[:HASH_LENGTH]}")
    return [path for part in ("runs", "checkpoints") for path in directory.glob(f"{part}/*{name}*")]
