"""The source hash of release 0.5.1, which identifies the plug-in runs that it stored.

It covers the bytes of a file and of some of its imports. Any change here orphans those runs.
"""

import hashlib
from pathlib import Path

from curiobench.config.source_analysis import list_import_statements, parse_source


def hash_released_file(path: Path) -> tuple[str, tuple[Path, ...]]:
    """Return the digest of the plug-in file `path`, and the files that it covers."""
    return _hash_sources(path, path.parent, None)


def hash_released_package(path: Path, module_name: str) -> tuple[str, tuple[Path, ...]]:
    """The same for an entry point whose class is defined in `module_name`, at `path`."""
    return _hash_sources(path, path.parents[module_name.count(".")], module_name.partition(".")[0])


def _hash_sources(path: Path, root: Path, package: str | None) -> tuple[str, tuple[Path, ...]]:
    sources: dict[Path, bytes] = {}
    pending_files = [path]
    while pending_files:
        file = pending_files.pop()
        if file in sources or not file.is_file():
            continue
        sources[file] = file.read_bytes()
        for level, parts in list_import_statements(parse_source(sources[file])):
            if level or package in (None, parts[0]):
                base = file.parents[:level][-1] if level else root
                for length in range(1, len(parts) + 1):
                    stem = base.joinpath(*parts[:length])
                    pending_files += [stem.with_name(f"{stem.name}.py"), stem / "__init__.py"]
    return hashlib.sha256(b"\0".join(sources.values())).hexdigest(), tuple(sources)
