"""Count the runs that solve a task and later collapse.

python benchmarks/collapses.py results/tuning-maze results/tuning-maze/finalists
"""

import sys

import numpy as np
import pandas as pd

from curiobench.analysis.scores import compute_windowed_scores, normalise_scores
from curiobench.analysis.selection import make_experiment_grids
from curiobench.store.read import RUN, read

WINDOW_COUNT = 25
SOLVED_SCORE = 0.6
COLLAPSED_FRACTION = 0.5  # of the best score so far, in any later window


def classify_runs(grid):
    scores = normalise_scores(grid.runs["task"], compute_windowed_scores(grid, WINDOW_COUNT))
    best_scores = np.maximum.accumulate(scores, axis=1)
    is_solved = best_scores >= SOLVED_SCORE
    is_collapsed = is_solved & (scores < COLLAPSED_FRACTION * best_scores)
    return grid.runs[RUN].assign(solved=is_solved.any(1), collapsed=is_collapsed.any(1))


if __name__ == "__main__":
    grids = (grid for path in sys.argv[1:] for grid in make_experiment_grids(read([path])))
    runs = pd.concat(map(classify_runs, grids)).drop_duplicates(RUN)
    print(runs.loc[runs["collapsed"], RUN].to_string(index=False))
    print(f"{runs['collapsed'].sum()} of {runs['solved'].sum()} solved runs collapsed.")
