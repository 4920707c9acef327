"""Choose the score among a log's metrics."""

from collections.abc import Collection

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers.options import ImportOptions

# The training return, as CleanRL and Stable-Baselines3 log it.
_RETURN_TAGS = ("charts/episodic_return", "rollout/ep_rew_mean")


def choose_tag(source: object, tags: Collection[str], options: ImportOptions) -> str:
    """Return the requested tag, the only tag, or the only known tag of a training return."""
    requested = options.score_name
    if requested is not None and requested in tags:
        return requested
    if not tags:
        raise CuriobenchError(f"{source} holds no series of numbers.")
    if requested is None:
        if len(tags) == 1:
            return next(iter(tags))
        if len(known := [tag for tag in _RETURN_TAGS if tag in tags]) == 1:
            options.add_note(f"The score is '{known[0]}'. --tag changes that.")
            return known[0]
    cause = f"has no '{requested}'" if requested else "holds several series"
    raise CuriobenchError(
        f"{source} {cause}. Choose the score with --tag: {format_list(sorted(tags), 50)}."
    )
