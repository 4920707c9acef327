"""Rebuild the level banks that ship with curiobench, with the installed `minigrid` package.

    python scripts/build_level_banks.py [LEVEL...]

The default is every level of a registered task, which takes about a minute. If a bank's levels
change, increase the `revision` of the tasks that use it.
"""

import sys

from curiobench.envs.minigrid.bank import BANK_SEEDS, write_bank
from curiobench.envs.minigrid.generation import generate_bank
from curiobench.envs.minigrid.loading import SHIPPED_BANK_DIRECTORY
from curiobench.registry.tasks import MINIGRID_LEVELS


def main() -> None:
    for level in sys.argv[1:] or MINIGRID_LEVELS:
        path = SHIPPED_BANK_DIRECTORY / f"{level}.npz"
        write_bank(generate_bank(level, BANK_SEEDS), path)
        print(f"{path.name}: {len(BANK_SEEDS):,} levels, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
