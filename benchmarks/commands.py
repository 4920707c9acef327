"""Time every command and public function, on small and large inputs.

    python benchmarks/commands.py [commands | functions | sweeps]... [--smoke]

`sweeps` are `make reproduce`, `make figures` and the tutorial's comparison.
They need two idle cores.
"""

import argparse
import shlex
import shutil
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import psutil
from markdown_tables import format_number, print_header, print_row

ROOT = Path(__file__).resolve().parents[1]
CELL = "--task keycorridor-sparse --method ppo+rnd"
SMALL_RUN = f"run {CELL} --seeds 1000-1001 --steps 8192 --out"
SWEEP_TASKS = ["keycorridor-dense", "keycorridor-sparse", "doorkey-dense", "doorkey-sparse"]
SWEEP_METHODS = ["ppo", "ppo+icm", "ppo+rnd", "ppo+noveld", "ppo+eco"]
MIN_POLL_SECONDS = 0.25


def run_command(arguments):
    """Return the wall seconds, the CPU seconds and the peak bytes of the largest process."""
    started_at, initial_times = time.perf_counter(), psutil.Process().cpu_times()
    command, peak_bytes = [sys.executable, "-m", "curiobench", *shlex.split(arguments)], 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
        # Polled, because a child's `ru_maxrss` starts at the size of this process.
        poll_seconds = MIN_POLL_SECONDS
        while not psutil.wait_procs([process], poll_seconds)[0]:
            poll_seconds *= 1.1  # so that polling takes no measurable time from a long command
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, *(each.memory_info().rss for each in processes))
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"curiobench {arguments} failed:\n{log.read()}")
    wall_seconds, times = time.perf_counter() - started_at, psutil.Process().cpu_times()
    return wall_seconds, sum(times[2:4]) - sum(initial_times[2:4]), peak_bytes


def print_command_header():
    print_header("Command", "Input", "Wall seconds", "CPU seconds", "Memory, GB")


def time_command(arguments, input_description):
    wall_seconds, cpu_seconds, peak_bytes = run_command(arguments)
    memory = f"{peak_bytes / 1e9:.2f}" if wall_seconds > 4 * MIN_POLL_SECONDS else ""
    seconds = map(format_number, (wall_seconds, cpu_seconds))
    print_row(f"`{arguments.split()[0]}`", input_description, *seconds, memory)


def time_result_commands(directory, description, compare_options, verify_options):
    name = Path(directory).name
    time_command(f"status {directory}", description)
    time_command(f"report {directory} --out {name}-report", description)
    time_command(f"compare {directory} {compare_options} --out {name}-comparison", description)
    time_command(f"export {directory} --out {name}-export", description)
    time_command(f"import {name}-export/curves.csv --out {name}-import", description)
    time_command(f"verify {directory} {verify_options}", f"{description}: one cell")


def time_large_sweep(seed_count):
    from generated_inputs import write_finished_runs

    seeds = f"0-{seed_count - 1}"
    arguments = f"run --seeds {seeds} --out large-sweep "
    arguments += " ".join(f"--task={task}" for task in SWEEP_TASKS)
    arguments += "".join(f" --method={method}" for method in SWEEP_METHODS)
    description = f"{len(SWEEP_TASKS) * len(SWEEP_METHODS) * seed_count:,} runs"
    time_command(f"{arguments} --dry-run", f"{description}, `--dry-run`")
    write_finished_runs(Path("large-sweep"), tasks=SWEEP_TASKS, methods=SWEEP_METHODS, seeds=seeds)
    time_command(arguments, f"{description}, all finished")
    time_command("status large-sweep", description)


def time_commands(is_smoke_test):
    from generated_inputs import write_curve_table
    from report_scale import write_case

    from curiobench.store.read import baselines_folder

    for arguments in (f"{SMALL_RUN} warm-up", "check ngu"):  # fills numba's cache
        run_command(arguments)
    print_command_header()
    time_command("--help", "")
    time_command("list", "")
    time_command("describe ppo+rnd", "`ppo+rnd`")
    time_command("check ngu", "`ngu`, on vectors and images")
    small = "2 runs of 8,192 steps"
    time_command(f"{SMALL_RUN} small", small)
    time_command("evaluate small", small)
    time_command("watch small --frames 100", "100 frames")
    time_command("tune agents --method ppo+rnd --steps 8192", "12 runs of 8,192 steps")
    time_result_commands("small", small, "--against ppo", "")
    baselines = shlex.quote(str(baselines_folder()))
    time_result_commands(baselines, "All stored baselines", "--experiment quick", CELL)
    time_command("run bandit --seeds 0 --out bandit", "`bandit`, one seed")
    time_command("promote bandit --into promoted --partial", "Those runs")

    scale = 1 if is_smoke_test else 10
    time_command(
        f"run {CELL} --seeds 1000 --steps {50 * scale}k --out long", f"{50 * scale}k steps"
    )
    time_large_sweep(seed_count=50 * scale)
    _, run_count = write_case(Path("synthetic"), str(100 if is_smoke_test else 500))
    time_command("report synthetic", f"{run_count:,} runs of 20 methods")
    write_curve_table("curves.csv", row_count := 100_000 * scale)
    time_command("import curves.csv --out imported", f"{row_count:,} CSV rows of 5,000 runs")


def time_function(name, input_description, function, call_count=1):
    """Print the CPU time of a call, after a first call that imports modules and loads kernels."""
    function()
    started_at = time.process_time()
    for _ in range(call_count):
        function()
    milliseconds = (time.process_time() - started_at) / call_count * 1000
    print_row(f"`{name}`", input_description, format_number(milliseconds))


def time_functions(is_smoke_test):
    """Time the public functions that no command calls directly."""
    import gymnasium
    import numpy as np
    import torch

    import curiobench
    from curiobench.gym.intrinsic_reward import IntrinsicReward

    torch.set_num_threads(1)
    run_command(f"{SMALL_RUN} runs")
    print_header("Function", "Input", "CPU milliseconds")
    time_function("list_records", "Methods", lambda: curiobench.list_records("methods"))
    time_function("load", "2 runs", lambda: curiobench.load("runs"))
    time_function("load", "All stored baselines", curiobench.load)
    time_function("load_policy", "`ppo+rnd`", lambda: curiobench.load_policy("runs", seed=1000))
    env = gymnasium.make("curiobench.gym:curiobench/keycorridor-sparse-v0")
    obs, _ = env.reset(seed=0)
    policy = curiobench.load_policy("runs", seed=1000)
    time_function("Policy", "One observation", lambda: policy(obs), 1000)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    spec = curiobench.Spec(**spaces, num_envs=16)
    time_function("mlp", "3 layers of 256", lambda: curiobench.mlp(147, 256, 256, 256))
    time_function("Encoder", "KeyCorridor", lambda: curiobench.Encoder(spec))
    time_function("make_bonus", "`ngu`", lambda: curiobench.make_bonus("ngu", spec))

    def time_steps(name, description, stepped_env):
        def take_step():
            if any(stepped_env.step(0)[2:4]):
                stepped_env.reset()

        stepped_env.reset(seed=0)
        time_function(name, description, take_step, 1000 if is_smoke_test else 20_000)

    time_steps("Env.step", "KeyCorridor, through Gymnasium", env)
    with curiobench.RecordRun(env, "recorded", method="timed", seed=0) as recorded_env:
        time_steps("RecordRun.step", "The same", recorded_env)
    rng = np.random.default_rng(0)
    for step_count, env_count in ((16, 4), (512, 64)):
        shape = (step_count, env_count)
        bonus = IntrinsicReward("icm", **spaces, num_envs=env_count)
        frames = rng.random((step_count + 1, env_count, *obs.shape), np.float32)
        action, done = rng.integers(7, size=shape), np.zeros(shape, bool)
        columns = frames[:-1], action, np.zeros(shape), frames[1:], done, done
        time_function(
            "IntrinsicReward.process_rollout",
            f"`icm`, {step_count} steps of {env_count} environments",
            lambda bonus=bonus, columns=columns: bonus.process_rollout(*columns),
        )


def time_sweeps(is_smoke_test):
    options = "--workers 2" + (" --steps 4096 --seeds 0-1" if is_smoke_test else "")
    shutil.copy(ROOT / "examples/masked_rnd.py", ".")
    print_command_header()
    time_command(f"run quick {options}", "`quick`, the first step of `make reproduce`")
    time_command("report results/quick", "Its results, the second step")
    time_command("report --out stored", "All stored baselines, as in `make figures`")
    against = [f"--against ppo{bonus}" for bonus in ("", "+rnd", "+noveld", "+icm", "+e3b")]
    time_command(
        f"compare masked_rnd.py:MaskedRND --experiment maze-density {' '.join(against)} {options}",
        "The [tutorial](tutorial.md)'s bonus, with its training",
    )


GROUPS = {
    "commands": time_commands,
    "functions": time_functions,
    "sweeps": time_sweeps,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="default: all")
    parser.add_argument("--smoke", action="store_true", help="use tiny inputs, to test the script")
    arguments = parser.parse_args()
    for group in arguments.groups or GROUPS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            GROUPS[group](arguments.smoke)
