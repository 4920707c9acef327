"""The tables of a results directory. Each is a subdirectory of parquet files."""

from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1

CELL = ["task", "method"]
RUN = [*CELL, "seed"]

_KEY = [("run", pa.string()), ("task", pa.string()), ("method", pa.string()), ("seed", pa.int64())]
KEY_COLUMNS = [name for name, _ in _KEY]

RUN_TABLES = ("curves", "metrics", "episodes")  # those with several rows for each run

SCHEMAS = {
    # A run's row here is written last: without it, the run's other rows do not count.
    "runs": pa.schema(
        [
            *_KEY,
            ("steps", pa.int64()),
            ("unit", pa.string()),
            ("format_version", pa.int64()),
            ("protocol", pa.string()),
            ("verified", pa.bool_()),
            ("commit", pa.string()),
            ("versions", pa.string()),
            ("hardware", pa.string()),
            ("wall_seconds", pa.float64()),
        ]
    ),
    "curves": pa.schema(
        [
            *_KEY,
            ("step", pa.int64()),
            ("episodes", pa.int64()),
            ("score_sum", pa.float64()),
            ("score", pa.float64()),
        ]
    ),
    "metrics": pa.schema(
        [
            *_KEY,
            ("name", pa.string()),
            ("x", pa.int64()),
            ("x_unit", pa.string()),
            ("key", pa.string()),
            ("value", pa.float64()),
        ]
    ),
    "episodes": pa.schema(
        [
            *_KEY,
            ("step", pa.int64()),
            ("env", pa.int64()),
            ("return", pa.float64()),
            ("bonus_return", pa.float64()),
            ("length", pa.int64()),
            ("places", pa.int64()),
        ]
    ),
    # The runs that each sweep planned, so that a missing run can be reported.
    "plans": pa.schema(
        [
            ("experiment", pa.string()),
            *_KEY[1:],
            ("steps", pa.int64()),
            ("planned_at", pa.float64()),
        ]
    ),
}


def is_on_gpu(runs: "pd.DataFrame") -> "pd.Series":
    """Return which rows of `runs` were trained on a GPU, in whole or in part.

    `hardware` is "CPU CAPABILITY, GPU". A CPU's name may hold commas too, so the separator is
    identified by the values of `torch.backends.cpu.get_cpu_capability`.
    """
    return runs["hardware"].str.contains(r" (?:DEFAULT|AVX\w*|VSX|SVE\w*|Z VECTOR), ")
