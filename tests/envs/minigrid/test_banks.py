from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest

from curiobench.envs.minigrid import generation, loading
from curiobench.envs.minigrid.bank import BANK_SEEDS
from curiobench.envs.minigrid.generation import generate_bank
from curiobench.envs.minigrid.loading import SHIPPED_BANK_DIRECTORY, load_bank
from curiobench.errors import CuriobenchError
from curiobench.registry.tasks import MINIGRID_LEVELS
from helpers.training import make_cell, make_trainer

LEVEL = "MiniGrid-LavaGapS5-v0"
load_without_memo = load_bank.__wrapped__


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield tmp_path / "curiobench/minigrid"
    load_bank.cache_clear()


@pytest.fixture
def generated_levels(monkeypatch):
    """Limit generated banks to 8 levels, and list the level id of each generation."""
    levels = []

    def generate_small_bank(level, seeds):
        levels.append(level)
        return generate_bank(level, seeds[:8])

    monkeypatch.setattr(generation, "generate_bank", generate_small_bank)
    return levels


@pytest.fixture
def register_level(monkeypatch):
    def register(entry_point="minigrid.envs:EmptyEnv", **fields):
        spec = gymnasium.envs.registration.EnvSpec("MiniGrid-Custom-v0", entry_point, **fields)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return register


def test_shipped_banks_are_those_of_the_registered_levels():
    assert sorted(path.stem for path in SHIPPED_BANK_DIRECTORY.iterdir()) == MINIGRID_LEVELS


@pytest.mark.parametrize("level", MINIGRID_LEVELS)
@pytest.mark.slow
def test_shipped_bank_matches_the_package(level, cache_directory):
    bank, expected = load_without_memo(level), generate_bank(level, BANK_SEEDS[::500])
    assert len(bank.tiles) == 8192 + 1024
    np.testing.assert_array_equal(bank.tiles[::500], expected.tiles)
    np.testing.assert_array_equal(bank.starts[::500], expected.starts)
    assert not cache_directory.exists()


def test_cached_bank_is_generated_once_by_concurrent_loads(generated_levels):
    with ThreadPoolExecutor(4) as pool:
        banks = list(pool.map(load_without_memo, [LEVEL] * 4))
    assert generated_levels == [LEVEL]
    for bank in banks:
        np.testing.assert_equal(vars(bank), vars(generate_bank(LEVEL, range(8))))


@pytest.mark.parametrize("size", [0, 3, 300])
def test_truncated_cached_bank_is_generated_again(size, generated_levels, cache_directory):
    expected = load_without_memo(LEVEL)
    (path,) = cache_directory.glob("*.npz")
    path.write_bytes(path.read_bytes()[:size])
    np.testing.assert_array_equal(load_without_memo(LEVEL).tiles, expected.tiles)
    assert generated_levels == [LEVEL, LEVEL]


def test_cache_key_includes_kwargs_and_package_version(
    generated_levels, register_level, monkeypatch
):
    for size in (5, 6):
        level = register_level(kwargs={"size": size})
        assert load_without_memo(level).tiles.shape == (8, size, size)
    monkeypatch.setattr(loading.metadata, "version", lambda name: "99.0")
    load_without_memo(level)
    assert len(generated_levels) == 3


def test_unwritable_cache_directory_names_the_variable(tmp_path):
    (tmp_path / "curiobench").touch()
    with pytest.raises(CuriobenchError, match="Set XDG_CACHE_HOME"):
        load_without_memo(LEVEL)


@pytest.mark.parametrize("name", ["minigrid:MiniGrid-LavaGapS5-v0", "minigrid:LavaGapS5-v0"])
def test_minigrid_level_task_trains_with_the_family_settings(name, generated_levels):
    assert make_cell(name, "ppo+rnd").settings == make_cell("doorkey-dense", "ppo+rnd").settings
    assert generated_levels == [LEVEL]  # at planning time
    with make_trainer(name, "ppo+rnd") as trainer:
        for _ in range(4):
            trainer.advance()
        assert trainer.recorder.episode_count > 0


@pytest.mark.parametrize(
    ("level", "env_class"),
    [
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", "DynamicObstaclesEnv"),
        ("MiniGrid-Fetch-5x5-N2-v0", "FetchEnv"),
        ("MiniGrid-GoToDoor-5x5-v0", "GoToDoorEnv"),
        ("MiniGrid-GoToObject-6x6-N2-v1", "GoToObjectEnv"),
        ("MiniGrid-MemoryS7-v0", "MemoryEnv"),
        ("MiniGrid-PutNear-6x6-N2-v1", "PutNearEnv"),
        ("MiniGrid-RedBlueDoors-6x6-v0", "RedBlueDoorEnv"),
        ("BabyAI-GoToRedBall-v0", "GoToRedBall"),
    ],
)
def test_planning_rejects_a_level_with_other_rules(level, env_class):
    with pytest.raises(CuriobenchError, match=rf"{env_class}\.step .* gym:minigrid:{level}"):
        make_cell(f"minigrid:{level}", "ppo")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"kwargs": {"agent_view_size": 5}}, "agent_view_size is 5"),
        ({"kwargs": {"size": 129}}, "exceeds 128"),
        ({"max_episode_steps": 10}, "max_episode_steps"),
        ({"entry_point": "other:Env"}, "not from the minigrid package"),
        ({"kwargs": {"size": 2}}, "failed to generate"),
    ],
)
def test_generate_bank_rejects_an_unsupported_registration(fields, reason, register_level):
    with pytest.raises(CuriobenchError, match=reason):
        generate_bank(register_level(**fields), range(1))


def test_planning_suggests_a_level_for_a_misspelled_one():
    with pytest.raises(CuriobenchError, match="Did you mean MiniGrid-FourRooms-v0"):
        make_cell("minigrid:FourRoom", "ppo")
