"""`run` from Python: a class as the method, a dictionary of settings, and `debug`."""

import pytest

import curiobench

OPTIONS = {"tasks": ["keycorridor-dense"], "seeds": 0, "steps": 16, "device": "cpu", "debug": True}


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.slow
def test_debug_run_prints_and_stops_at_breakpoints(tmp_path, capsys, monkeypatch):
    class Verbose(curiobench.Bonus):
        def reward(self, batch):
            breakpoint()
            return batch.done.float()

    monkeypatch.setattr("sys.breakpointhook", lambda: print("at the breakpoint"))
    settings = {"num_envs": 2, "rollout_steps": [4, 8]}
    sweep = curiobench.run(methods=Verbose, settings=settings, out=tmp_path / "out", **OPTIONS)
    assert capsys.readouterr().out.count("at the breakpoint") == 2 + 1  # once for each rollout
    assert (sweep.trained, len(sweep.methods)) == (2, 2)


def test_debug_run_raises_the_exception_of_the_bonus(tmp_path):
    class Broken(curiobench.Bonus):
        def reward(self, batch):
            return 1 / 0

    with pytest.raises(ZeroDivisionError):
        curiobench.run(methods=[Broken], out=tmp_path / "out", **OPTIONS)
