"""Print the table of a search's winners for docs/baselines.md.

python scripts/format_tuning_table.py baselines/tuning/maze.csv
"""

import sys

import pandas as pd

from curiobench.registry.labels import MethodLabel


def format_tuning_table(path):
    lines = ["| Method | Best trial | AUC on new seeds | Median trial's AUC |", "|---" * 4 + "|"]
    for method, trials in pd.read_csv(path).groupby("method", sort=False):
        best = trials.iloc[0]
        settings = ", ".join(f"`{text}`" for text in MethodLabel.parse(best["trial"]).settings)
        numbers = (best["final_area"], trials["area"].median())
        lines.append(f"| `{method}` | {settings} | {' | '.join(f'{x:.3f}' for x in numbers)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(format_tuning_table(sys.argv[1]))
