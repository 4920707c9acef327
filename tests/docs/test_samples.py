"""Parse every code sample of the manual, and run those that a small budget allows."""

import ast
import re
import runpy
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import typer

import curiobench
from curiobench import registry
from curiobench.cli import app
from curiobench.registry.labels import MethodLabel
from helpers.doc_samples import PAGES, ROOT, list_code_blocks, list_samples, split_commands
from helpers.results import TASK, add_sweep

COMMANDS = typer.main.get_group(app).commands
STEPS = "4096"
PLACEHOLDER = re.compile(r"\b(DIR|OUT|FILE|METHOD|TASK|NAME|EXPERIMENT)\b")
PAGES_WITH_SAMPLES = [page for page in PAGES if list_samples(page)]
# tests/test_tutorial.py runs this page from a wheel.
RUNNABLE_PAGES = [page for page in PAGES_WITH_SAMPLES if page != "docs/tutorial.md"]
# tests/reporting/test_doc_samples.py runs the Python samples of these pages on known scores.
PAGES_WITH_OWN_TEST = ("docs/statistics.md", "docs/report.md")
# By page, the results directories that it assumes, each with a task and methods.
ASSUMED_RESULTS = {
    "docs/results.md": {"quick": (TASK, ["ppo"])},
    "docs/report.md": {
        "quick": (TASK, ["ppo", "ppo+rnd"]),
        "a": ("maze-sparse", ["ppo", "ppo+Mine@3fa9c1"]),
        "b": ("maze-sparse", ["ppo+rnd"]),
    },
}


def parse_arguments(arguments):
    """Return the parameters of a curiobench command. Raise if an option or an id is unknown."""
    name, *options = arguments
    parameters = COMMANDS[name].make_context(name, options).params

    def list_ids(*keys):
        values = [value for key in keys for value in parameters.get(key) or ()]
        return [value for value in values if not PLACEHOLDER.search(value)]

    for task in list_ids("tasks"):
        registry.find_task(task)
    for label in map(MethodLabel.parse, list_ids("methods", "against")):
        is_builtin = label.name.islower()
        assert label.agent in registry.AGENTS, label
        assert label.name in registry.METHODS or not is_builtin, label
    experiment = parameters.get("experiment")
    if experiment and not (experiment.endswith(".toml") or PLACEHOLDER.search(experiment)):
        assert experiment in registry.EXPERIMENTS
    return parameters


def check_command(words):
    """Check that a shell command's options, make targets and scripts exist."""
    if words[0] == "curiobench" or "-m curiobench" in " ".join(words):
        arguments = words[words.index("curiobench") + 1 :]
        if arguments not in (["--version"], ["--help"]):
            parse_arguments(arguments)
    elif words[0] == "make":
        subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    for index, word in enumerate(words):
        if re.fullmatch(r"(benchmarks|scripts|examples|tests)/\S+\.(py|sh)", word):
            source = (ROOT / word).read_text("utf-8")
            for option in (item for item in words[index:] if item.startswith("--")):
                assert option.partition("=")[0] in source, word


def reduce_command(arguments):
    """Return `arguments` with a small budget, or None if the command can only be parsed."""
    name = arguments[0]
    if name not in COMMANDS or PLACEHOLDER.search(" ".join(arguments)):
        return None
    parameters = parse_arguments(arguments)
    is_search = name == "tune" or parameters.get("tune")
    needs_cluster = parameters.get("executor") == "slurm"
    has_directory = parameters.get("directory") or parameters.get("directories")
    uses_all_baselines = name in ("report", "verify", "export") and not has_directory
    if is_search or needs_cluster or uses_all_baselines or name == "promote":
        return None
    if name == "report" and not all(map(has_results, parameters["directories"])):
        return None
    if name == "run":
        return [*arguments, *list_reducing_options(parameters)]
    if name == "compare" and not Path(parameters["target"]).is_dir():
        return [*arguments, "--steps", STEPS, "--seeds", "0"]
    options = {
        "verify": ["--steps", STEPS],
        "evaluate": ["--episodes", "2"],
        "watch": ["--frames", "2"],
    }
    return [*arguments, *options.get(name, [])]


def has_results(argument):
    """Whether `argument` is not a study that another page trains."""
    path = Path(argument)
    return path.suffix != ".toml" or Path("results", path.stem).exists()


def list_reducing_options(parameters):
    """Return the options that reduce `run` to one short seed, or to a dry run on a slow task."""
    options = ["--steps", STEPS, "--seeds", "0"]
    tasks = parameters["tasks"] or ()
    if experiment := registry.EXPERIMENTS.get(parameters["experiment"]):
        if not tasks:
            tasks = experiment.tasks[:1]
            options += ["--task", *tasks]
        if not parameters["methods"]:
            options += ["--method", experiment.methods[0]]
    is_slow = any(task.pixels or task.unit != "steps" for task in map(registry.find_task, tasks))
    return ["--dry-run"] if is_slow else options


def run_python_sample(text, path):
    """Run `text` as the file `path`, and check each bonus that it defines."""
    path.write_text(re.sub(r"\.learn\([\d_]+", f".learn({STEPS}", text), "utf-8")
    runpy.run_path(str(path))
    for node in ast.parse(text).body:
        if isinstance(node, ast.ClassDef):
            curiobench.check(f"{path}:{node.name}", inputs=["vectors"])


@pytest.fixture
def working_directory(tmp_path, monkeypatch, write):
    """The working directory, with the files that the samples assume."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    write("my.py", list_code_blocks("README.md", "python")[0] + "class Mine(Change): ...")
    write("study.toml", list_code_blocks("docs/studies.md", "toml")[0])
    registration = "'Maze-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv', max_episode_steps=50"
    write("my_envs.py", f"import gymnasium\ngymnasium.register({registration})")
    write("runs.csv", "task,method,seed,step,score\nmontezuma,a,0,100,0\nmontezuma,a,0,200,100\n")
    write("logs/monitor.csv", '#{"t_start": 0}\nr,l,t\n0,100,1\n100,100,2\n')
    write("tables/b/montezuma.csv", "seed,step,score\n0,100,0\n0,200,400\n")
    run = '{"task": "atari_venture", "method": "c", "seed": 0, "xs": [100, 200], "ys": [0, 100]}'
    write("atari.json", f"[{run}]")
    return tmp_path


@pytest.mark.parametrize("page", PAGES_WITH_SAMPLES)
def test_samples_parse(page):
    for language, text in list_samples(page):
        assert language in ("sh", "python", "toml", "latex", "text", "bibtex"), text
        if language == "python":
            ast.parse(text)
        elif language == "toml":
            tomllib.loads(text)
        elif language == "sh":
            subprocess.run(["bash", "-n", "-c", text], check=True)
            for words in split_commands(text):
                check_command(words)


@pytest.mark.parametrize(
    "line",
    [
        "curiobench run quick --unknown 0",
        "curiobench run unknown",
        "curiobench tune maze --method ppo+unknown",
        "curiobench verify --task maze-unknown",
        "make unknown-target",
        "python benchmarks/unknown.py",
    ],
)
def test_check_command_rejects_unknown_names(line):
    with pytest.raises(Exception, match="unknown"):
        check_command(line.split())


@pytest.mark.slow
@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("page", RUNNABLE_PAGES)
def test_samples_run(page, working_directory):
    for name, (task, methods) in ASSUMED_RESULTS.get(page, {}).items():
        add_sweep(Path("results", name), name, [task], {method: [0.5] for method in methods})
    for index, (language, text) in enumerate(list_samples(page)):
        if language == "python" and page not in PAGES_WITH_OWN_TEST:
            run_python_sample(text, working_directory / f"sample_{index}.py")
        elif language == "sh":
            for program, *arguments in split_commands(text):
                if program == "curiobench" and (reduced := reduce_command(arguments)):
                    assert not app(reduced, standalone_mode=False), reduced
