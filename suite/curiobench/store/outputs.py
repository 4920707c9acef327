"""Write reports, exports and videos without replacing a file that curiobench did not write.

A hidden manifest in the output directory holds a digest of each file that was written there. A
file may be replaced only while it still has that digest, so a user's edits are protected too.
Files that are under version control are also listed in a second manifest, which is committed with
them, so that they stay replaceable after a checkout while the first manifest stays local.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from curiobench.errors import CuriobenchError
from curiobench.formatting import format_list
from curiobench.locks import make_lock
from curiobench.store.files import open_atomic, translate_os_errors

MANIFEST_NAME = ".curiobench-outputs.json"
COMMITTED_MANIFEST_NAME = ".curiobench-committed.json"

# By relative path. A file has two digests while it is being replaced.
type Manifest = dict[str, list[str]]

# Release 0.5.1 wrote no manifest, so its outputs are recognised by their content.
_REPORT_TITLE = b"<title>curiobench report</title>"
_REPORT_LINK = re.compile(rb'<a href="((?:tables/)?[^"/#]+\.(?:csv|md|tex|pdf|png))">')
_EXPORT_HEADERS = {
    "curves.csv": b"task,method,seed,step,score,episodes,score_sum,run_steps\n",
    "scores.csv": b"experiment,task,method,seed,budget,unit,verified,score,normalised_score,area\n",
}
_EXPORT_AXES = re.compile(rb'\{"tasks": \[.*"seeds": \{.*"normalised": .*"notes": \[')


def check_outputs(directory: Path, names: Iterable[str]) -> None:
    """Raise what `write_outputs` would for `names`, so that a command can fail before its work."""
    with translate_os_errors("read", directory):
        _check_replaceable(directory, names, _read_manifest(directory))


def write_outputs(
    directory: Path, files: Mapping[str, bytes | str], committed_names: Iterable[str] = ()
) -> list[Path]:
    """Write `files`, given by their paths relative to `directory`, and return the full paths.

    `committed_names` are those of `files` that may be under version control.

    Raises:
        CuriobenchError: A target exists that curiobench did not write, or that has been edited
            since. No file has been changed.
    """
    contents = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in files.items()
    }
    digests = {name: [_compute_digest(content)] for name, content in contents.items()}
    with translate_os_errors("write", directory), _lock_manifest(directory):
        manifest = _read_manifest(directory)
        _check_replaceable(directory, contents, _merge(manifest, digests))
        # After a crash, each file has either its old digest or its new one.
        _write_manifest(directory, _merge(manifest, digests))
        for name, content in contents.items():
            with open_atomic(directory / name) as file:
                file.write(content)
        _write_manifest(directory, manifest | digests)
        if committed := {name: digests[name] for name in committed_names}:
            _write_manifest(directory, committed, COMMITTED_MANIFEST_NAME)
    return [directory / name for name in contents]


def _check_replaceable(directory: Path, names: Iterable[str], manifest: Manifest) -> None:
    conflicts: list[Path] = []
    for name in names:
        path = directory / name
        if path.is_symlink() or path.is_dir():
            conflicts.append(path)
        elif not path.exists():
            conflicts += [parent for parent in path.parents if parent.is_file()]
        elif not path.is_file() or _compute_digest(path.read_bytes()) not in manifest.get(name, ()):
            conflicts.append(path)
    if conflicts:
        raise CuriobenchError(
            "Cannot overwrite what curiobench did not write, or what was edited since: "
            f"{format_list(map(str, dict.fromkeys(conflicts)))}. No output was written. Move or "
            "delete it, or use a different --out."
        )


def _compute_digest(content: bytes) -> str:
    # git may convert the line endings of a committed report.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _merge(first: Manifest, second: Manifest) -> Manifest:
    return first | {name: sorted({*first.get(name, ()), *second[name]}) for name in second}


@contextmanager
def _lock_manifest(directory: Path) -> Iterator[None]:
    path = directory / f"{MANIFEST_NAME}.lock"
    with make_lock(path):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _load_manifest(path: Path) -> Manifest:
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {}
        return {name: digests.split() for name, digests in stored.items()}
    except (ValueError, AttributeError) as error:
        raise CuriobenchError(f"{path} is corrupt. Delete it and repeat the command.") from error


def _read_manifest(directory: Path) -> Manifest:
    """Return the entries of the files that exist, those of release 0.5.1 included."""
    manifest = _merge(
        _load_manifest(directory / MANIFEST_NAME),
        _load_manifest(directory / COMMITTED_MANIFEST_NAME),
    )
    for name in list(_find_unlisted_outputs(directory, manifest)):
        with suppress(FileNotFoundError, IsADirectoryError):
            manifest.setdefault(name, [_compute_digest((directory / name).read_bytes())])
    return {name: digests for name, digests in manifest.items() if (directory / name).exists()}


def _write_manifest(directory: Path, manifest: Manifest, file_name: str = MANIFEST_NAME) -> None:
    stored = {name: " ".join(digests) for name, digests in manifest.items()}
    with open_atomic(directory / file_name) as file:
        file.write(f"{json.dumps(stored, indent=0, sort_keys=True)}\n".encode())


def _find_unlisted_outputs(directory: Path, manifest: Manifest) -> Iterator[str]:
    def read_unlisted(name: str, size: int = -1) -> bytes:
        with suppress(OSError):
            if name not in manifest and (directory / name).is_file():
                with (directory / name).open("rb") as file:
                    return file.read(size)
        return b""

    if _REPORT_TITLE in read_unlisted("index.html", 1024):
        yield "index.html"
        yield from (link.decode() for link in _REPORT_LINK.findall(read_unlisted("index.html")))
    for name, header in _EXPORT_HEADERS.items():
        if read_unlisted(name, len(header)) == header:
            yield name
    for path in directory.glob("rliable/*.json"):
        if _EXPORT_AXES.match(read_unlisted(f"rliable/{path.name}")):
            yield from (f"rliable/{path.name}", f"rliable/{path.stem}.npz")
