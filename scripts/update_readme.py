"""Copy the leaderboard's top rows from reports/ into README.md. `make figures` runs this."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
START, END = "<!-- leaderboard:start -->", "<!-- leaderboard:end -->"


def main() -> None:
    path = ROOT / "README.md"
    table = (ROOT / "reports/tables/leaderboard-top.md").read_text("utf-8")
    text, count = re.subn(
        f"(?s){START}.*?{END}", lambda _: f"{START}\n\n{table}\n{END}", path.read_text("utf-8")
    )
    if count != 1:
        sys.exit(f"{path} needs the lines {START} and {END}, once each.")
    path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
