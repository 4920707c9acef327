"""TensorBoard logs. The event files of one directory are one run, as in TensorBoard."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.importers.formats.tags import choose_tag
from curiobench.importers.options import ImportOptions
from curiobench.importers.restarts import is_restart
from curiobench.importers.series import Format, Series, make_points, number_repeats
from curiobench.importers.units import infer_score_type
from curiobench.store.files import translate_os_errors

# A record is its length and that length's checksum, the event, and the event's checksum.
_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_SCALAR = np.dtype([("time", float), ("step", float), ("value", float)])


class _Scalar(NamedTuple):
    tag: str
    time: float
    step: int
    value: float


def read_event_logs(paths: list[Path], options: ImportOptions) -> Iterator[Series]:
    if not find_spec("tensorboard"):
        raise CuriobenchError("Event files need the tensorboard package: pip install tensorboard")
    tag = options.score_name or _choose_tag(paths, options)
    directories = defaultdict(list)
    for path in paths:
        directories[path.absolute().parent].append(path)
    without_tag = []
    for group in directories.values():
        files = [_read_values(path, tag, options) for path in group]
        scalars = _join_files(group[0].parent, files, options)
        if not len(scalars):
            without_tag.append(str(group[0].parent))
            continue
        steps = scalars["step"]
        yield Series(
            path=group[0],
            format=Format.TENSORBOARD,
            points=make_points(scalars["value"], step=steps, episode=number_repeats(steps)),
            is_directory=True,
            score_type=infer_score_type(tag),
        )
    if len(without_tag) == len(directories):
        _choose_tag(paths, options)  # raises the error that lists the tags
    if without_tag:
        options.add_note(f"These have no '{tag}', and are left out: {format_list(without_tag)}.")


def _choose_tag(paths: list[Path], options: ImportOptions) -> str:
    tags = {scalar.tag for path in paths for scalar in _read_scalars(path, None, options)}
    return choose_tag(paths[0] if len(paths) == 1 else "The log", tags, options)


def _read_values(path: Path, tag: str, options: ImportOptions) -> np.ndarray:
    return np.fromiter(
        ((s.time, s.step, s.value) for s in _read_scalars(path, tag, options)), _SCALAR
    )


def _join_files(directory: Path, files: list[np.ndarray], options: ImportOptions) -> np.ndarray:
    """Join the files of a resumed run. A later file replaces the steps that it repeats."""
    run = np.empty(0, _SCALAR)
    for scalars in sorted(filter(len, files), key=lambda scalars: scalars["time"][0]):
        if len(run):
            start = scalars["step"][0]
            repeats_steps = start <= run["step"][-1]
            if repeats_steps and scalars["time"][0] < run["time"][-1]:
                raise CuriobenchError(
                    f"The event files in {directory} were written at the same time, by different "
                    "runs or by an evaluation. Give each its own directory."
                )
            if not options.resumed and is_restart(run["step"], scalars["step"]):
                raise CuriobenchError(
                    f"The event files in {directory} start from the beginning more than once. Give "
                    "each run its own directory, without the files of abandoned attempts. If it "
                    f"is one run that was resumed at step {start:,.0f}, give --resumed."
                )
            if repeats_steps:
                run = run[run["step"] < start]
                options.add_note(
                    f"{directory} was resumed at step {start:,.0f}; the later values count."
                )
        run = np.concatenate([run, scalars])
    return run


def _read_scalars(path: Path, tag: str | None, options: ImportOptions) -> Iterator[_Scalar]:
    """Yield the file's values of `tag`, or of every tag if it is None.

    TensorBoard's `RawEventFileLoader` takes 7 times as long on a log of 10 tags, because it
    computes every record's checksum in Python, and it stops silently at a corrupt record.
    """
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c
    from tensorboard.util.tensor_util import make_ndarray

    corrupt_error = CuriobenchError(f"{path} is corrupt, or is not a TensorBoard event file.")
    encoded_tag = (tag or "").encode()
    remaining_bytes = path.stat().st_size
    with translate_os_errors("read", path), path.open("rb") as file:
        while remaining_bytes >= _HEADER.size:
            header = file.read(_HEADER.size)
            length, checksum = _HEADER.unpack(header)
            record_size = _HEADER.size + length + _FOOTER.size
            if record_size > remaining_bytes:
                if masked_crc32c(header[:8]) != checksum:
                    raise corrupt_error
                break
            remaining_bytes -= record_size
            record = file.read(length)
            footer = file.read(_FOOTER.size)
            if encoded_tag not in record:
                continue
            if tag and masked_crc32c(record) != _FOOTER.unpack(footer)[0]:
                raise corrupt_error
            try:
                event = Event.FromString(record)
            except DecodeError:
                raise corrupt_error from None
            for value in event.summary.value:
                if tag not in (None, value.tag):
                    continue
                if value.HasField("simple_value"):
                    yield _Scalar(value.tag, event.wall_time, event.step, value.simple_value)
                elif value.HasField("tensor"):  # as TensorFlow 2 writes scalars
                    array = make_ndarray(value.tensor)
                    if array.ndim == 0 and array.dtype.kind in "fiu":
                        yield _Scalar(value.tag, event.wall_time, event.step, float(array))
    if remaining_bytes:
        options.add_note(f"{path} ends in a truncated record, which is left out.")
