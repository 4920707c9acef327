"""The generated references, and the lists that the manual keeps by hand."""

import re
from dataclasses import replace
from importlib import import_module

import pytest

from curiobench import registry
from curiobench.analysis.claims import ALL_CLAIMS
from curiobench.bonuses.noveld import NovelD
from curiobench.config.cell import resolve_cell
from curiobench.config.method import resolve_method
from helpers.doc_samples import ROOT


@pytest.fixture
def settings_generator(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    return import_module("generators.settings")


def read_page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


@pytest.mark.slow
def test_frozen_rows_determine_the_settings_of_a_run(settings_generator):
    task = registry.TASKS["maze-sparse"]
    task_with_defaults = replace(task, family="untuned")
    rows = dict(settings_generator.iterate_frozen_rows([task]))
    for method in ("ppo", "ppo+noveld", "ppo+eco"):
        assignments = re.findall(r"`(.*?)`", rows["All of `ppo`"] + rows.get(f"`{method}`", ""))
        documented_method = resolve_method(f"{method}[{','.join(assignments)}]")
        expected = resolve_cell(task, resolve_method(method)).settings
        assert resolve_cell(task_with_defaults, documented_method).settings == expected


@pytest.mark.slow
def test_find_description_uses_the_base_class(settings_generator):
    assert "Adam" in settings_generator.find_description(NovelD.Settings, "learning_rate")
    with pytest.raises(ValueError, match="needs a `#:` comment"):
        settings_generator.find_description(NovelD.Settings, "unknown")


def test_methods_page_has_a_row_for_each_deep_agent_and_bonus():
    first_columns = " ".join(re.findall(r"^\|(.*?)\|", read_page("methods.md"), re.MULTILINE))
    agents = [agent.id for agent in registry.AGENTS.values() if agent.families is None]
    assert {*agents, *registry.BONUSES} <= set(re.findall(r"`(.*?)`", first_columns))


def test_bibliography_has_each_source_of_the_registry():
    sources = " ".join(item.source for item in (*registry.BONUSES.values(), *ALL_CLAIMS))
    citations = set(re.findall(r"[A-Z]\w+(?: et al\.)? \d{4}", sources))
    assert len(citations) > 15
    assert {text for text in citations if text not in read_page("bibliography.md")} == set()
