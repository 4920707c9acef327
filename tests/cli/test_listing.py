"""The text that `curiobench list` prints."""

import re

import pytest
from typer.testing import CliRunner

from curiobench import cli, registry


def run_list(*arguments):
    return CliRunner().invoke(cli.app, ["list", *arguments], catch_exceptions=False).stdout


def test_list_names_every_id_within_one_screen():
    output = run_list()
    ids = {*registry.TASKS, *registry.AGENTS, *registry.BONUSES, *registry.EXPERIMENTS}
    assert {name.removesuffix("-paper") for name in ids} <= set(re.split(r"[\s,]+", output))
    assert len(output.splitlines()) <= 50


@pytest.mark.parametrize("kind", ["tasks", "experiments"])
def test_list_marks_exactly_the_ids_with_a_paper_variant(kind):
    rows = re.findall(r"^  (\S+)( \*)?", run_list(kind), re.MULTILINE)
    ids = [name for name, _ in rows] + [f"{name}-paper" for name, mark in rows if mark]
    assert sorted(ids) == sorted(registry.LISTS[kind])


def test_list_methods_shows_agents_and_bonuses_once():
    ids = re.findall(r"^  (\S+)", run_list("methods"), re.MULTILINE)
    assert sorted(ids) == sorted([*registry.AGENTS, *registry.BONUSES])
