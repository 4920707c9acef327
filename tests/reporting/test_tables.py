import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from curiobench.analysis.claims import ALL_CLAIMS, evaluate_claims
from curiobench.analysis.ranking import Summary
from curiobench.registry import EXPERIMENTS
from curiobench.registry.tasks import KEYCORRIDOR, MAZE
from curiobench.reporting.claim_table import make_claim_table
from curiobench.reporting.table_writers import ReportTable
from curiobench.reporting.tables import make_tables
from curiobench.store.protocol import RunProtocol
from helpers.results import BIN, TASK, add_sweep, read_single_grid

MINE = "ppo+Mine@abc123"
SPECIAL_TEXTS = ["=1+1", "a|b <i>c</i>", r"[50%] $x_1^2$ & #{~} \end", "*ζ--é 好", "W" * 90]


def make_named_tables(directory, display_names=None):
    grid = replace(read_single_grid(directory), display_names=display_names or {})
    return {table.name.removeprefix("custom-"): table for table in make_tables(Summary(grid))}


@pytest.mark.slow
def test_score_table_has_task_columns_with_best_and_ties_in_bold(tmp_path):
    add_sweep(tmp_path, "custom", ["maze-dense"], {"ppo": [1.0] * 2, MINE: [1.0] * 2}, BIN)
    add_sweep(tmp_path, "custom", ["maze-sparse"], {"ppo": [0.0, 0.2], MINE: [0.5, 0.7]}, BIN)
    tables = make_named_tables(tmp_path)
    files = tables["scores"].format_files()
    assert files["md"].splitlines()[:4] == [
        "| Method | Maze, dense | Maze, sparse |",
        "| --- | --- | --- |",
        r"| PPO | **1.000 \[1.000, 1.000\]** | 0.100 \[0.000, 0.200\] |",
        r"| PPO + Mine | **1.000 \[1.000, 1.000\]** | **0.600 \[0.500, 0.700\]** |",
    ]
    assert r"\textbf{0.600 \interval{0.500, 0.700}}" in files["tex"]
    assert r"\label{tab:custom-scores}" in files["tex"]
    assert f"maze-sparse,{MINE},0.6,0.5,0.7,auc,True" in files["csv"]
    assert "ablation" not in tables


def test_ablation_table_has_column_for_each_varied_setting_with_defaults(tmp_path):
    variants = {
        f"{MINE}[gamma=0.9,window=128]": 0.2,
        f"{MINE}[gamma=0.9]": 0.4,
        f"{MINE}[episodic=false,gamma=0.9,window=16]": 0.6,
    }
    protocol = RunProtocol({"bonus.window": 32, "bonus.episodic": True}, frozenset())
    scores = {method: [score] for method, score in variants.items()} | {"ppo": [0.9]}
    add_sweep(tmp_path, "custom", [TASK], scores, BIN, protocol=protocol)
    table = make_named_tables(tmp_path)["ablation"]
    assert list(table.text)[:4] == ["Method", "episodic", "window", "Mean AUC"]
    assert table.text.iloc[:, :4].to_numpy().tolist() == [
        ["PPO + Mine", "false", "16", "0.600"],
        ["PPO + Mine", "true", "32", "0.400"],
        ["PPO + Mine", "true", "128", "0.200"],
    ]
    assert table.best_values == {(0, 3), (0, 4)}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_fit_article_page(tmp_path):
    variants = [
        f"ppo+BidirectionalEpisodicCuriosityModule@abc123[learning_rate={rate},window={window}]"
        for rate in (0.001, 0.0003)
        for window in (16, 64)
    ]
    methods = [*EXPERIMENTS["minigrid-density"].methods[:13], *variants]
    rng = np.random.default_rng(0)
    scores = {method: list(rng.random(2)) for method in methods}
    tasks = [task.id for task in (*MAZE[:3], *KEYCORRIDOR)]
    hardware = "AMD EPYC 9654 96-Core Processor, NVIDIA H100 80GB HBM3"
    add_sweep(tmp_path, "custom", tasks, scores, BIN, wall_seconds=1.0, hardware=hardware)
    long_name = "Intrinsic curiosity module with an inverse model (Pathak et al., 2017)"
    tables = make_named_tables(tmp_path, {"ppo+icm": long_name})
    assert {"scores", "ablation", "verdicts", "cost"} <= set(tables)
    assert tables["scores"].text.shape == (17, 7)
    short_names = {method: f"Ours {index}" for index, method in enumerate(variants)}
    tables["short"] = replace(make_named_tables(tmp_path, short_names)["scores"], name="short")
    assert "continued" not in tables["short"].format_files()["tex"]
    wide_scores = ["−12,345 [−123,456, 234,567]"] * len(SPECIAL_TEXTS)
    wide = pd.DataFrame({"Name": SPECIAL_TEXTS} | {f"Game {i}": wide_scores for i in range(26)})
    tables["wide"] = ReportTable("wide_é", "Wide", "100% of a_b", wide, wide, emphasis=4)
    tables["claims"] = make_claim_table(evaluate_claims(ALL_CLAIMS, []))
    lines = [r"\documentclass{article}\usepackage{booktabs}\begin{document}"]
    for name, table in tables.items():
        (tmp_path / f"{name}.tex").write_text(table.format_files()["tex"], "utf-8")
        lines.append(rf"\input{{{name}}}\clearpage")
    lines.append(r"Table~\ref{tab:custom-scores}\end{document}")
    (tmp_path / "paper.tex").write_text("\n".join(lines))
    for _ in range(2):  # the second pass resolves the references
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert process.returncode == 0, process.stdout
    log = (tmp_path / "paper.log").read_text("latin-1").splitlines()
    assert [line for line in log if "Overfull" in line or "LaTeX Warning" in line] == []
