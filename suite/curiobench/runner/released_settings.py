"""Continue and verify the runs that release 0.5.1 stored with tuned settings that have changed."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from curiobench.config.cell import CellConfig, resolve_cell
from curiobench.formatting import format_list
from curiobench.registry.hyperparameters import RELEASED_SETTINGS
from curiobench.store.files import format_cell_name
from curiobench.store.index import Index
from curiobench.store.protocol import RunProtocol
from curiobench.training.checkpoint import CorruptCheckpointError, load_checkpoint

_logger = logging.getLogger(__name__)


def match_stored_settings(cell: CellConfig, stored: RunProtocol) -> CellConfig:
    """Return `cell` with the released settings if `stored` has those, and else unchanged."""
    if cell.task.family not in RELEASED_SETTINGS or not stored.describe_difference(cell.protocol):
        return cell
    released = resolve_cell(cell.task, cell.method, released=True)
    return cell if stored.describe_difference(released.protocol) else released


def continue_stored_settings(cells: Sequence[CellConfig], index: Index) -> list[CellConfig]:
    """Return each of `cells` with the settings of its runs in the directory of `index`."""
    entries = {entry.cell: entry for entry in filter(index.is_complete, index.list_entries())}
    checkpoints = {
        path.stem.rpartition("_seed")[0]: path for path in index.directory.glob("checkpoints/*.pt")
    }

    def match_cell(cell: CellConfig) -> CellConfig:
        name = format_cell_name(cell.task.id, cell.method.label)
        if cell.task.family not in RELEASED_SETTINGS:
            return cell
        if entry := entries.get(name):
            if entry.digest != cell.protocol.digest:
                return match_stored_settings(cell, index.read_protocols([entry])[0].protocol)
        elif path := checkpoints.get(name):  # an interrupted run has no other file
            with suppress(CorruptCheckpointError, OSError):  # the run itself reports these
                stored = RunProtocol.from_json(load_checkpoint(path).protocol)
                return match_stored_settings(cell, stored)
        return cell

    matched_cells = list(map(match_cell, cells))
    if labels := dict.fromkeys(cell.method.label for cell in matched_cells if cell.is_released):
        _logger.info(
            f"The runs of {format_list(list(labels))} in {index.directory} continue with the "
            "settings of release 0.5.1. For the current tuned settings, use another --out."
        )
    return matched_cells
