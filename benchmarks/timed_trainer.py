"""The `TimedProcess` script that trains with curiobench, or with the peers in peers.py.

A request has a `task`, a `method` and the `steps` to time. Optional keys are `settings`, which
replace the method's own, `untimed_steps` to train for first, and `peer_simulator`.
"""

import json
import sys
import time
from contextlib import closing
from dataclasses import fields, replace
from itertools import groupby

import torch

from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from curiobench.registry import find_task
from curiobench.runner.execute import configure_libraries


def replace_settings(settings, values):
    """Return `settings` with each of `values` that it has a field for."""
    names = {field.name for field in fields(settings)} & values.keys()
    changes = {name: values[name] for name in names}
    changes |= {name: tuple(value) for name, value in changes.items() if isinstance(value, list)}
    return replace(settings, **changes)


def make_trainer(request):
    cell = resolve_cell(find_task(request["task"]), resolve_method(request["method"]))
    settings = {
        owner: replace_settings(own_settings, request.get("settings", {}).get(owner, {}))
        for owner, own_settings in cell.settings.items()
    }
    cell = replace(cell, settings=settings)
    if "peer_simulator" in request:
        from peers import Peer

        return Peer(cell, request["peer_simulator"])
    trainer = cell.trainer(cell, 1000, torch.device("cpu"))
    warmup_steps = getattr(trainer.bonus, "warmup_steps", 0)
    train_steps(trainer, max(warmup_steps, request.get("untimed_steps", 0)))
    return trainer


def train_steps(trainer, min_steps):
    """Train for whole rollouts, and return the number of steps taken."""
    counter = getattr(trainer, "recorder", trainer)
    first_step = counter.steps
    while counter.steps - first_step < min_steps:
        trainer.advance()
    return counter.steps - first_step


if __name__ == "__main__":
    configure_libraries()
    for request, turns in groupby(map(json.loads, sys.stdin)):
        with closing(make_trainer(request)) as trainer:
            for _ in turns:
                start = time.process_time()
                steps = train_steps(trainer, request["steps"])
                print("result", steps, time.process_time() - start, flush=True)
