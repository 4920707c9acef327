"""The parser of an experiment's TOML file."""

from pathlib import Path

import pytest

from curiobench import CuriobenchError
from curiobench.registry.experiment_file import read_experiment_file

TASKS = 'tasks = ["keycorridor-dense"]\n'
MINIMAL = f'{TASKS}methods = ["ppo"]\n'
METHOD_TABLE = f'{TASKS}[[methods]]\nmethod = "ppo"\n'


def test_read_experiment_file_parses_every_key(write):
    text = """
        tasks = ["keycorridor-dense", "gym:CartPole-v1"]
        seeds = "0-1,5"
        steps = "1.5M"
        search = "maze"
        settings = { agent.gamma = 0.9, hidden = [[8, 8], "16"] }

        [[methods]]
        method = "ppo+code/mine.py:Mine[window=4]"
        label = "Ours"
        settings.scale = [1, 2.5]
    """
    path = write("paper/study.toml", text)
    experiment = read_experiment_file(path)
    assert experiment.tasks == ("keycorridor-dense", "gym:CartPole-v1")
    assert (experiment.seeds, experiment.steps, experiment.search) == ((0, 1, 5), 1_500_000, "maze")
    assert experiment.settings == {"agent.gamma": [0.9], "hidden": [(8, 8), "16"]}
    assert experiment.results_directory == Path("results/study")
    (entry,) = experiment.methods
    assert entry.reference == f"ppo+{path.parent}/code/mine.py:Mine"
    assert (entry.name, entry.label) == ("ppo+Mine", "Ours")
    assert entry.settings == {"window": ["4"], "scale": [1, 2.5]}


def test_experiment_file_id_differs_from_registered_experiment(write):
    assert read_experiment_file(write("quick.toml", MINIMAL)).id == "quick-file"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MINIMAL}steps = 300k", "not valid TOML.*line 3"),
        (b"\xff\xfe", "not valid TOML"),
        (f"{MINIMAL}seed = [1]", "Unknown key 'seed'. Did you mean seeds"),
        (TASKS, "'methods' is missing"),
        (MINIMAL.replace("dense", "dens"), "tasks: .*Did you mean keycorridor-dense"),
        (f'{TASKS}methods = "ppo"', "methods: Expected a non-empty array"),
        (f'{TASKS}methods = ["ppo", 3]', r"methods\[1\]: Expected a string or a table"),
        (f"{MINIMAL}seeds = 5", "seeds: Expected a range"),
        (f"{MINIMAL}seeds = [0.5]", "seeds: seeds must be integers"),
        (f"{MINIMAL}steps = true", "steps: steps must be an integer"),
        (f'{MINIMAL}search = "mace"', "search: .*Did you mean maze"),
        (f"{MINIMAL}settings = 3", "settings: Expected a table"),
        (f"{MINIMAL}settings.gamma = []", "settings.gamma: Expected a non-empty array"),
        (f'{MINIMAL}settings.gamma = "0.9,1"', "settings.gamma: .*comma"),
        (f"{METHOD_TABLE}settings.agent.gamma = 2027-01-01", r"\[0\].settings.agent.gamma: Exp"),
        (f'{METHOD_TABLE}lable = "PPO"', r"methods\[0\]: .*Did you mean label"),
        (f"{METHOD_TABLE}label = 1", r"methods\[0\].label: Expected a non-empty string"),
        (f"{METHOD_TABLE}steps = 1", "'steps' is a top-level key"),
        (f'{TASKS}methods = ["ppo[gamma]"]', "must be KEY=VALUE"),
        (f'{TASKS}methods = ["ppo", "ppo"]', r"methods\[1\]: It duplicates methods\[0\]"),
        (f'{TASKS}methods = ["ppo+a.py:Mine", "ppo+b.py:Mine"]', "Rename one"),
        (f'{METHOD_TABLE}label = "A"\n[[methods]]\nmethod = "a2c"\nlabel = "A"', "label 'A' too"),
    ],
)
def test_read_experiment_file_error_names_line_or_key(write, text, message):
    with pytest.raises(CuriobenchError, match=f"study.toml.*{message}"):
        read_experiment_file(write("study.toml", text))
