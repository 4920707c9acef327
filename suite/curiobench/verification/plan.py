"""What `verify` reruns: for each stored task and method, the code, the check and the length."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from curiobench import registry
from curiobench.config.cell import CellConfig, resolve_cell, round_up_to_rollout
from curiobench.config.method import MethodReference, ResolvedMethod, resolve_method
from curiobench.config.plugins import is_plugin_reference, list_installed_bonuses
from curiobench.config.stored_hash import match_stored_hash
from curiobench.errors import CuriobenchError, make_unknown_name_error
from curiobench.registry.labels import MethodLabel
from curiobench.runner.plan import estimate_seconds
from curiobench.runner.released_settings import match_stored_settings
from curiobench.runner.resources import choose_device
from curiobench.store.protocol import RunProtocol
from curiobench.store.schema import is_on_gpu
from curiobench.training import provenance
from curiobench.verification.statistics import FIRST_SEED_COUNT

DEFAULT_SECONDS = 120  # of one worker, at the tasks' registered speeds
_DEFAULT_BINS = 17  # one more than a window of training statistics


class OutdatedProtocolError(CuriobenchError):
    """The code no longer follows the protocol of the stored runs."""


@dataclass(frozen=True, eq=False)
class Rerun:
    cell: CellConfig
    runs: pd.DataFrame  # the stored runs to compare with: one, if the check is exact
    steps: int
    device: str
    inexact_reason: str = ""  # why the curves may differ; empty if they must be identical

    @property
    def is_exact(self) -> bool:
        return not self.inexact_reason

    @property
    def seconds(self) -> float:
        seed_count = 1 if self.is_exact else FIRST_SEED_COUNT
        return seed_count * estimate_seconds(self.cell.task, self.steps, self.device)


def select_runs(
    runs: pd.DataFrame, tasks: Sequence[str], methods: Sequence[MethodReference]
) -> tuple[pd.DataFrame, dict[str, ResolvedMethod]]:
    """Return the requested runs, and the plug-ins that `methods` names, by label name.

    A method that is given without settings selects all its variants.
    """
    for task in set(tasks).difference(runs["task"]):
        raise make_unknown_name_error("stored task", task, runs["task"].unique())
    if tasks:
        runs = runs[runs["task"].isin(tasks)]
    stored_labels = [MethodLabel.parse(method) for method in runs["method"].unique()]
    selected: list[str] = []
    plugins = {}
    for reference in methods:
        text = reference if isinstance(reference, str) else resolve_method(reference).reference
        label = MethodLabel.parse(text)
        if ".py" in text or is_plugin_reference(label.bonus or ""):
            method = match_stored_hash(resolve_method(text), runs["method"])
            label = MethodLabel.parse(method.label)
            plugins[label.name] = method
        matches = [str(other) for other in stored_labels if str(label) in (str(other), other.name)]
        if not matches and any(
            other.source_hash and (other.agent, other.bonus) == (label.agent, label.bonus)
            for other in stored_labels
        ):
            raise CuriobenchError(
                f"The stored runs come from other source or settings than {text}."
            )
        if not matches:
            raise make_unknown_name_error("stored method", str(label), map(str, stored_labels))
        selected += matches
    return runs[runs["method"].isin(selected)] if methods else runs, plugins


def plan_rerun(
    runs: pd.DataFrame, plugins: dict[str, ResolvedMethod], steps: int | None, device: str
) -> Rerun:
    """Plan the check of one cell's stored runs, or raise with the reason that there is none."""
    if not runs["verified"].all():
        raise CuriobenchError("trained elsewhere, so there is no code to rerun")
    method = _resolve_stored_method(MethodLabel.parse(runs["method"].iloc[0]), plugins)
    cell = resolve_cell(registry.find_task(runs["task"].iloc[0]), method)
    cell = match_stored_settings(cell, RunProtocol.from_json(runs["protocol"].iloc[0]))
    for text in runs["protocol"].unique():
        if difference := RunProtocol.from_json(text).describe_difference(cell.protocol):
            raise OutdatedProtocolError(f"settings mismatch: {difference}")
    default_steps = _count_steps_before_update(cell) + _DEFAULT_BINS * cell.task.bin_steps
    steps = round_up_to_rollout(steps or default_steps, cell)
    reasons = pd.Series([_find_inexact_reason(run) for run in runs.itertuples()], runs.index)
    repeatable = runs[reasons == ""]
    if len(repeatable) and device != "cuda":
        return Rerun(cell, repeatable[:1], min(steps, int(repeatable["steps"].iloc[0])), "cpu")
    if len(repeatable):
        reason = "--device cuda"
    else:
        reason = "trained on a GPU" if is_on_gpu(runs).all() else reasons.iloc[0]
    steps = min(steps, int(runs["steps"].quantile(0.5, interpolation="lower")))
    device = choose_device(device, cell.task.pixels)
    return Rerun(cell, runs[runs["steps"] >= steps], steps, device, reason)


def _find_inexact_reason(run: Any) -> str:
    """Return why this process may not repeat a stored run bit for bit, or "" if it must."""
    if run.hardware != provenance.get_hardware("cpu"):
        return "other hardware"
    stored, current = json.loads(run.versions), json.loads(provenance.get_versions())
    # The check exists to compare curiobench's versions, so those may differ.
    release = stored.pop("curiobench", None)
    del current["curiobench"]
    if stored != current:
        return "other library versions"
    if release is None:  # it drew other MiniGrid levels, and summed in another order
        return "trained by curiobench 0.5.1 or earlier"
    if ";" in release or ";" in run.commit:
        return "resumed under another commit"
    return ""


def _resolve_stored_method(
    label: MethodLabel, plugins: dict[str, ResolvedMethod]
) -> ResolvedMethod:
    """Load code only from a file that the user names, never from one that the results name."""
    reference = replace(label, source_hash=None)
    if label.name in plugins and (plugin := plugins[label.name].plugin):
        reference = replace(reference, bonus=plugin.reference)
    elif label.source_hash:
        if label.bonus not in list_installed_bonuses():
            raise CuriobenchError(
                f"name its source with --method {label.agent}+FILE.py:{label.bonus}"
            )
    elif label.name not in registry.METHODS:
        raise CuriobenchError("this version has no such method")
    method = match_stored_hash(resolve_method(str(reference)), [str(label)])
    if MethodLabel.parse(method.label).name != label.name:
        raise CuriobenchError("its source has changed since")
    return method


def _count_steps_before_update(cell: CellConfig) -> int:
    """Return the steps before the agent's first update, as far as the settings show."""
    if cell.task.unit != "steps":
        return 0
    default = getattr(cell.method.bonus_class, "warmup_steps", 0)
    warmup_steps = getattr(cell.settings.get("bonus"), "warmup_steps", default)
    return warmup_steps + getattr(cell.settings["agent"], "learning_starts", 0)


def sample_reruns(reruns: Sequence[Rerun]) -> list[Rerun]:
    """Return the fastest that fit in `DEFAULT_SECONDS`, preferring new tasks and methods."""
    selected: list[Rerun] = []
    covered_names: set[str] = set()
    total_seconds = 0.0
    remaining = sorted(reruns, key=lambda rerun: rerun.seconds)
    for min_new_names in (2, 1, 0):
        for rerun in list(remaining):
            names = {rerun.cell.task.id, MethodLabel.parse(rerun.cell.method.label).name}
            fits = not selected or total_seconds + rerun.seconds <= DEFAULT_SECONDS
            if fits and len(names - covered_names) >= min_new_names:
                remaining.remove(rerun)
                selected.append(rerun)
                covered_names |= names
                total_seconds += rerun.seconds
    return selected
