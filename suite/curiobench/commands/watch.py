"""`watch`: record a video of a finished run's policy, with its bonus plotted underneath."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from curiobench.agents.common.rewards import compute_bonus
from curiobench.agents.common.rollout import collect_rollout
from curiobench.commands.stored_labels import expand_variants
from curiobench.config.method import MethodReference, resolve_method
from curiobench.config.stored_hash import match_stored_hash
from curiobench.errors import CuriobenchError
from curiobench.registry.labels import MethodLabel
from curiobench.reporting.video import check_video_format, encode_video
from curiobench.store.outputs import check_outputs, write_outputs
from curiobench.store.read import read
from curiobench.training.deep import DeepTrainer
from curiobench.training.stored_runs import check_policies_exist, open_trainer, select_single_run

MAX_FRAMES = 4500


def watch(
    folder: str | Path,
    *,
    task: str | None = None,
    method: MethodReference | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    frames: int = 600,
) -> Path:
    """Write one episode of a trained policy as a video.

    Args:
        folder: The results directory.
        task: Required if `folder` holds several.
        method: Required if `folder` holds several, or if the bonus is a plug-in.
        seed: Default: the lowest.
        out: A .gif or .mp4 file. Default: the run's name, in the working directory.
        frames: The maximum number of steps.

    Returns:
        The path of the video.

    Raises:
        CuriobenchError: The filters do not select one cell, the run has no checkpoint, or `out`
            exists and was not written by curiobench.
    """
    if not 1 <= frames <= MAX_FRAMES:
        raise CuriobenchError(f"--frames must be from 1 to {MAX_FRAMES}, got {frames}.")
    runs = read([folder]).runs
    resolved = match_stored_hash(resolve_method(method), runs["method"]) if method else None
    labels = expand_variants(resolved.label, runs["method"].unique()) if resolved else []
    run = select_single_run(Path(folder), runs, task, labels, seed)
    path = Path(out or f"{run.name}.gif")
    check_video_format(path)
    check_outputs(path.parent, [path.name])
    check_policies_exist([run])
    # Code is loaded only from a file that the user names, never from one that the results do.
    if resolved is None and (".py" in run.method or MethodLabel.parse(run.method).source_hash):
        raise CuriobenchError(
            f"{run.method} is your own bonus. Name it: --method AGENT+FILE.py:CLASS."
        )
    with open_trainer(run, resolved or resolve_method(run.method)) as trainer:
        images, bonuses = zip(*_play_episode(trainer, frames), strict=True)
    write_outputs(path.parent, {path.name: encode_video(images, np.array(bonuses), path.suffix)})
    return path


def _play_episode(trainer: DeepTrainer, max_steps: int) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the first environment's image before each step, and that step's raw bonus."""
    act = trainer.agent.make_actor()
    bonus = trainer.bonus
    for step in range(max_steps):
        image = trainer.env.render()
        batch, _ = collect_rollout(trainer.env, act, 1, trainer.agent.device)
        batch = trainer.agent.add_policy_outputs(bonus, batch)
        if step == 0:  # ends the episodes that an episodic bonus remembers from training
            compute_bonus(bonus, replace(batch, truncated=torch.ones_like(batch.truncated)))
        yield image, float(compute_bonus(bonus, batch)[0, 0])
        if batch.done[0, 0]:
            return
