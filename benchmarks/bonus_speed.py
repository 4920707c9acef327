"""Scoring plus learning on one batch, ours against RLeXplore's, in turns on one core.

The batch is a real rollout of a random policy. RLeXplore gets our encoder, feature size,
minibatch size and number of passes.
"""

import argparse
import statistics
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import torch
from gymnasium import spaces
from markdown_tables import format_number, print_header, print_row
from peers import make_bonus
from timed_process import pin_to_one_core

from curiobench.agents.common.rollout import collect_rollout, make_random_actor
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry import TASKS
from curiobench.runner.execute import configure_libraries

PEERS = {"icm": "ICM", "rnd": "RND", "e3b": "E3B", "ride": "RIDE", "ngu": "NGU", "re3": "RE3"}
PEERS["disagreement"] = "Disagreement"


def measure_cpu_seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def run_bonus(bonus, batch):
    batch = replace(batch)  # without the results that an earlier turn cached
    bonus.reward(batch)
    bonus.update(batch)


def run_peer_bonus(bonus, samples):
    for row in zip(*samples.values(), strict=True):
        bonus.watch(*row)
    bonus.compute(samples)


def measure_bonus(task, name, turns):
    method = resolve_method(f"ppo+{name}")
    method = method.override_settings(
        {"bonus.epochs": "1"} if "bonus.epochs" in method.types else {}
    )
    cell = resolve_cell(task, method)
    with closing(cell.trainer(cell, 0, torch.device("cpu"))) as trainer:
        spec = trainer.agent.spec
        batch, reward = collect_rollout(trainer.env, make_random_actor(spec), 128, spec.device)
    trainer.bonus.warm_up(replace(batch))

    def convert_obs(obs):
        obs = spec.newest_frame(obs) if name == "rnd" else obs
        return (obs.permute(0, 1, 4, 2, 3) if task.pixels else obs).float().contiguous()

    samples = {
        "observations": convert_obs(batch.obs),
        "actions": batch.action,
        "rewards": reward,
        "terminateds": batch.terminated.float(),
        "truncateds": batch.truncated.float(),
        "next_observations": convert_obs(batch.next_obs),
    }
    space = spaces.Box(0, 255, samples["observations"].shape[2:], np.float32)
    peer = make_bonus(PEERS[name], space, spec.action_space, 16, cell.settings["bonus"])
    peer.mrs = 5.0  # the limit on NGU's multiplier, which release 1.0.1 does not store
    times = [
        (
            measure_cpu_seconds(run_peer_bonus, peer, samples),
            measure_cpu_seconds(run_bonus, trainer.bonus, batch),
        )
        for _ in range(turns + 1)
    ]
    peer_seconds, seconds = (statistics.median(side) for side in zip(*times[1:], strict=True))
    return 2048 / peer_seconds, 2048 / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=["keycorridor-sparse", "vizdoom-sparse"])
    parser.add_argument("--bonus", action="append", choices=PEERS, help="default: all")
    parser.add_argument("--turns", type=int, help="default: 3 on vectors and 1 on images")
    arguments = parser.parse_args()
    pin_to_one_core()
    configure_libraries()
    names = arguments.bonus or PEERS
    print_header("Task", "Side", *(PEERS[name] for name in names))
    for task in (TASKS[task_id] for task_id in arguments.tasks):
        turn_count = arguments.turns or (1 if task.pixels else 3)
        pairs = [measure_bonus(task, name, turn_count) for name in names]
        peer_rates, rates = zip(*pairs, strict=True)
        print_row(f"`{task.id}`", "RLeXplore", *map(format_number, peer_rates))
        print_row("", "curiobench", *map(format_number, rates))
        print_row("", "Ratio", *(f"{format_number(rate / peer)}x" for peer, rate in pairs))


if __name__ == "__main__":
    main()
