import pandas as pd
import pytest

from curiobench.importers import sheet, table_files

HEADER = "task,method,seed,step,score\n"
CLEAN = HEADER + "maze,NA,0,1000,0.5\nmaze,NA,0,2000000,-1234.25\n"
ROWS = [("maze", "NA", 0, 1000, 0.5), ("maze", "NA", 0, 2_000_000, -1234.25)]

SPREADSHEET_FORMS = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": 'My runs,,,,\n"Saved today, at noon"\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "typed": " Task, METHOD ,Seed,Step ,Score\nmaze, NA ,0.0,1e3,50%\nmaze,NA,0,2E+06,−1234.25\n",
    "thousands": HEADER + 'maze,NA,0,"1,000",0.5\nmaze,NA,0,"2,000,000","-1,234.25"\n',
    "German": "task;method;seed;step;score\nmaze;NA;0;1.000;0,5\nmaze;NA;0;2.000.000;-1.234,25\n",
    "French": HEADER.replace(",", ";") + "maze;NA;0;1 000;0,5\nmaze;NA;0;2 000 000;-1\u202f234,25",
    "accounting": CLEAN.replace("-1234.25", "(1234.25)"),
    "joined twice": CLEAN + CLEAN,
    "reordered": "score,step,note,seed,method,task\n-1234.25,2e6,x,0,NA,maze\n.5,1000,,0,NA,maze",
}


@pytest.mark.parametrize("form", SPREADSHEET_FORMS)
@pytest.mark.slow
def test_csv_spreadsheet_forms_give_same_rows(form, write, import_rows):
    assert import_rows(write("runs.csv", SPREADSHEET_FORMS[form])) == ROWS


@pytest.mark.slow
def test_parquet_and_json_give_same_rows(write, import_rows, tmp_path):
    table = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))
    table.set_index(["task", "seed"]).to_parquet(tmp_path / "runs.parquet")
    assert import_rows(tmp_path / "runs.parquet") == ROWS
    assert import_rows(write("runs.json", table.to_json(orient="records"))) == ROWS
    assert import_rows(write("runs.jsonl", table.to_json(orient="records", lines=True))) == ROWS


def test_csv_decimal_mark_follows_other_columns(write, import_rows):
    path = write("runs.csv", "seed;step;score;loss\n0;1.000;1,250;0,5\n")
    assert import_rows(path, task="t", method="m") == [("t", "m", 0, 1000, 1.25)]


def test_names_are_unicode_normalised(write, import_rows):
    rows = import_rows(write("runs.csv", HEADER + "caf\u00e9,m,0,1,1\ncafe\u0301,m,0,2,1\n"))
    assert [row[0] for row in rows] == ["caf\u00e9"] * 2


def test_options_map_columns_and_frames(write, import_rows):
    path = write("runs.csv", "Game,run,frames,Mean Return\npong,3,400,1\npong,3,800,2\n")
    columns = ["task=game", "seed=run", "step=frames", "score=mean_return"]
    rows = import_rows(path, method="dqn", columns=columns, frames_per_step=4)
    assert rows == [("pong", "dqn", 3, 100, 1), ("pong", "dqn", 3, 200, 2)]


def test_steps_per_iteration_scales_fractional_steps(write, import_rows):
    path = write("runs.csv", HEADER + "t,m,0,0.1,1\nt,m,0,1.1,2\n")
    assert [row[3] for row in import_rows(path, steps_per_iteration=10**6)] == [100_000, 1_100_000]


def test_final_scores_are_stored_at_step_zero(write, import_rows):
    path = write("runs.csv", "task,method,seed,score\nt,m,0,3\nt,m,1,4\nt,m,1,4\n")
    assert import_rows(path) == [("t", "m", 0, 0, 3), ("t", "m", 1, 0, 4)]
    assert "count once: 1" in import_rows.notes


def test_episode_column_averages_only_when_named(write, import_rows, get_import_error):
    path = write("runs.csv", "task,method,seed,episode,score\nt,m,0,0,1\nt,m,0,1,1\nt,m,0,2,4\n")
    assert "--column episode=NAME" in get_import_error(path)
    assert import_rows(path, columns=["episode=episode"]) == [("t", "m", 0, 0, 2)]
    assert import_rows.curves["episodes"].tolist() == [3]


def test_episodes_running_total_is_not_a_weight(write, import_rows):
    import_rows(
        write("runs.csv", "task,method,seed,step,score,episodes\nt,m,0,1,1,10\nt,m,0,2,1,20\n")
    )
    assert import_rows.curves["episodes"].tolist() == [1, 1]


def test_text_seeds_are_numbered(write, import_rows):
    path = write("runs.csv", "task,method,seed,score\nt,m,red,3\nt,m,blue,4\nt,n,red,5\n")
    assert [row[1:3] for row in import_rows(path, seed=7)] == [("m", 7), ("m", 8), ("n", 7)]
    assert "7 for red" in import_rows.notes


def test_empty_scores_are_dropped_with_note(write, import_rows):
    path = write("runs.csv", HEADER + "t,m,0,1,5\nt,m,0,2,#N/A\nt,m,0,3,\nt,m,0,4,6\n")
    assert [row[3:] for row in import_rows(path)] == [(1, 5), (4, 6)]
    assert "left out: 2" in import_rows.notes and "row 3" in import_rows.notes


def test_task_option_renames_one_task_and_rejects_two(write, import_rows, get_import_error):
    assert import_rows(write("one.csv", CLEAN), task="montezuma")[0][0] == "montezuma"
    assert "would merge" in get_import_error(
        write("two.csv", CLEAN + "b,NA,1,1,1\n"), task="montezuma"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "t,m,0,1,1\nt,m,0,1,2\n", "Duplicate scores for m on t, seed 0 at step 1"),
        ("task,method,score\nt,m,1\nt,m,1\n", "row 3 is a duplicate"),
        ("task,method,seed,frames,score\nt,m,0,1,0\nt,m,0,2,0\n", "--column step=NAME"),
        ("task,method,seed,score\nt,m,1,\n", "missing for m on t, seed 1"),
        (HEADER + "t,m,0,1,1\n,m,0,2,1\n", "row 3: task is empty"),
        (HEADER + "t,m,0,1,1\nt,m,,2,1\n", "row 3: seed is empty"),
        (HEADER + "t,m,0,1,1\nt,m,0,,1\n", "row 3: step is empty"),
        (HEADER + "t,m,0.5,1,1\n", "seed is '0.5'"),
        (HEADER + "t,m,-1,1,1\n", "seed is '-1'"),
        (HEADER + "t,m,0,-1,1\n", "step is '-1'"),
        (HEADER + "t,m,0,1.5,1\n", "step 1.5 is not an integer"),
        (HEADER + "t,m,0,1e30,1\n", "not an integer"),
        (HEADER + "t,m,0,1,inf\n", "not finite"),
        (HEADER + "t,m,0,1,1\nt,m,0,2,good\n", "row 3: score is 'good'"),
        (HEADER + "t,m,0,1,0,5\n", "more fields than the header"),
        (HEADER + 't,m,0,1,"1,234"\n', "three decimals or a thousands separator"),
        (HEADER + 't,"m,0,1,1\n', "not a well-formed table"),
        (HEADER + "t" * 201 + ",m,0,1,1\n", "longer than 200"),
        (HEADER + "t,m,0,1,3.0 ± 1.2\n", "mean ± deviation"),
        ("task,method,mean,std\nt,m,3,1\n", "mean ± deviation"),
        ("task,method,step,score,score_std\nt,m,1,3,1\n", "mean ± deviation"),
        ("task,method,seed,return\nt,m,0,1\n", "--column score=NAME. It has: task; method"),
        ("task,seed,score\nt,0,1\n", "--method"),
        ("task,method,seed,score,Score\nt,m,0,1,2\n", "2 columns named"),
        (HEADER + "t,ppo,0,1,1\nt,PPO,0,2,1\n", "differ only in spelling: ppo; PPO"),
        (HEADER + 't,"a\nb",0,1,1\n', "line break"),
        (HEADER, "no rows"),
        ("\n", "is empty"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_invalid_table_error_names_cause(content, cause, write, get_import_error):
    assert cause in get_import_error(write("runs.csv", content))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"columns": ["score"]}, "OURS=THEIRS"),
        ({"columns": ["scor=x"]}, "Did you mean score"),
        ({"columns": ["step=frames"]}, "no column 'frames'"),
        ({"frames_per_step": 0}, "--frames-per-step"),
        ({"method": " "}, "--method"),
        ({"seed": 3}, "name no seeds"),
        ({"select": ["seed=0"]}, "Unknown --select key"),
        ({"select": ["task=maize"]}, "Did you mean maze"),
        ({"unit": "frames"}, "Unknown --unit"),
        ({"path_pattern": "{algo}/x"}, "field 'algo'"),
        ({"path_pattern": "*.csv"}, "must contain"),
        ({"path_pattern": "{method}.json"}, "does not match"),
    ],
)
def test_invalid_option_is_rejected(options, cause, write, get_import_error):
    assert cause in get_import_error(write("runs.csv", CLEAN), **options)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("runs.pkl", "pickle"),
        ("runs.xlsx", "workbook"),
        ("runs.parquet", "as parquet"),
        ("runs.json", "not valid JSON"),
        ("runs.csv.gz", "Cannot decompress"),
        ("runs.npz", "arrays of numbers"),
        ("events.out.tfevents.1", "corrupt"),
    ],
)
def test_file_with_wrong_extension_is_rejected(name, cause, write, get_import_error):
    assert cause in get_import_error(write(name, CLEAN))


def test_oversized_file_is_rejected_unread(tmp_path, get_import_error):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    assert "limit of 1,073,741,824 bytes" in get_import_error(tmp_path / "huge.csv")


@pytest.mark.parametrize("name", ["runs.csv", "runs.jsonl"])
def test_row_limit_is_checked_before_parsing(name, write, get_import_error, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_ROWS", 3)
    assert "limit of 3 rows" in get_import_error(write(name, HEADER + "unparsable\n" * 4))


@pytest.mark.parametrize(("delimiter", "decimal_mark"), [(",", "."), (";", ",")])
@pytest.mark.slow
def test_csv_chunks_keep_values_and_row_numbers(
    delimiter, decimal_mark, write, import_rows, get_import_error, monkeypatch
):
    monkeypatch.setattr(table_files, "_MAX_DICTIONARY_SIZE", 10)
    monkeypatch.setattr(table_files, "_CHUNK_VALUES", 6 * 25)
    monkeypatch.setattr(sheet, "_BLOCK_ROWS", 7)
    expected = [("t", m, 0, step, step / 4) for m in ("a", "b") for step in range(1, 41)]
    lines = [delimiter.join(map(str, row)).replace(".", decimal_mark) for row in expected]
    text = "\n".join([HEADER.replace(",", delimiter), *lines, ""])
    assert import_rows(write("runs.csv", text)) == expected
    for fields, cause in (("tc01x", "row 83: score is 'x'"), ("tc0111", "row 83 has more")):
        assert cause in get_import_error(write("bad.csv", text + delimiter.join(fields)))


def test_json_lines_error_names_row(write, get_import_error):
    assert "row 3 is not valid JSON" in get_import_error(write("a.jsonl", '{"a": 1}\n\n{"a"\n'))


def test_unrelated_variance_column_is_not_a_summary(write, import_rows):
    path = write("log.csv", "step,score,train/explained_variance,policy_std\n5,2,0.1,1\n")
    assert import_rows(path, task="t", method="m") == [("t", "m", 0, 5, 2)]


def test_final_score_beside_curve_is_rejected(write, get_import_error):
    curve = write("curve.csv", HEADER + "t,m,0,10,1\n")
    final = "task,method,seed,score\nt,m,{},1\n"
    assert "one or the other" in get_import_error(curve, write("a.csv", final.format(0)))
    assert "other seeds have curves" in get_import_error(curve, write("b.csv", final.format(1)))
