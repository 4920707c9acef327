from itertools import count

import pytest

import curiobench


@pytest.fixture
def import_rows(tmp_path):
    """Import into a new directory. Returns its rows of task, method, seed, step and score."""
    numbers = count()

    def run_import(*files, **options):
        out = tmp_path / f"out-{next(numbers)}"
        run_import.notes = " ".join(curiobench.import_results(files, out=out, **options).notes)
        run_import.curves = curiobench.load(out)
        return list(run_import.curves.iloc[:, :5].itertuples(index=False, name=None))

    return run_import


@pytest.fixture
def get_import_error(tmp_path):
    """Return the error message of an import that must fail and write nothing."""

    def run_import(*files, **options):
        with pytest.raises(curiobench.CuriobenchError) as error:
            curiobench.import_results(files, out=tmp_path / "rejected", **options)
        assert not (tmp_path / "rejected").exists()
        return str(error.value)

    return run_import
