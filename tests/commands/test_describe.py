"""`describe`: a method's definition and resolved settings."""

import re

import pytest
from typer.testing import CliRunner

from curiobench import cli, describe, registry
from helpers.training import make_cell


def test_describe_prints_the_equation_source_departures_and_settings():
    text = CliRunner().invoke(cli.app, ["describe", "ppo+noveld[discount=0.25]"]).stdout
    for expected in ("bonus = max(", "Zhang et al. 2021", "Departures", "Schulman"):
        assert expected in text
    assert re.search(r"^bonus\.discount +0\.25 +0\.5$", text, re.MULTILINE)


@pytest.mark.parametrize("task", ["keycorridor-sparse", "vizdoom-sparse"])
def test_describe_gives_the_settings_of_a_run_on_the_task(task):
    protocol = make_cell(task, "ppo+rnd", tiny=False).protocol
    settings = describe("rnd", task=task).settings
    assert "bonus.features" in settings
    assert settings.items() <= protocol.settings.items()


@pytest.mark.parametrize("name", [*registry.AGENTS, *registry.BONUSES])
@pytest.mark.slow
def test_describe_has_a_definition_of_every_agent_and_bonus(name):
    entry = registry.AGENTS.get(name) or registry.BONUSES[name]
    assert describe(name).definitions[entry.code]
