import tempfile

import pytest
import torch
from hypothesis import settings

import curiobench
from curiobench.runner.events import JobStatus
from curiobench.runner.execute import _resolve_method, try_job
from curiobench.runner.pool import PoolResult
from helpers.sweeps import DEFAULT_SWEEP

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    # The Slurm tests mostly wait, so they start while there is other work for the cores.
    items.sort(key=lambda item: "cluster" not in item.fixturenames)


@pytest.fixture(autouse=True)
def control_directory(tmp_path_factory, monkeypatch):
    """The directory whose files control the scripted bonus. It is also the temporary directory."""
    directory = tmp_path_factory.mktemp("control_directory")
    monkeypatch.setenv("CONTROL_DIRECTORY", str(directory))
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture(scope="session")
def reference_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_results")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTROL_DIRECTORY", str(tmp_path_factory.mktemp("control_directory")))
        curiobench.run(**DEFAULT_SWEEP, out=directory, quiet=True)
    return directory


@pytest.fixture
def in_process(monkeypatch):
    """Run jobs without starting a worker process. The value lists them in the order tried."""
    tried = []

    def run_local(jobs, workers, on_finish=lambda job: None, **_):
        _resolve_method.cache_clear()  # as in a new worker process
        result = PoolResult()
        for job in jobs:
            tried.append(job)
            end = try_job(job, lambda: False, lambda event: None)
            if end.status in (JobStatus.DONE, JobStatus.SKIPPED):
                result.finished.append(job)
                on_finish(job)
            else:
                result.failed[job] = end.message
        return result

    for module in ("commands.run", "verification.checker"):
        monkeypatch.setattr(f"curiobench.{module}.run_local", run_local)
    return tried


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
