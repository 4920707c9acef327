"""The generated parts of docs/reference/. Each generator yields blocks of Markdown."""

from generators.api import generate_api
from generators.cli import generate_commands
from generators.methods import generate_definitions
from generators.records import generate_experiments, generate_tasks
from generators.settings import generate_settings

GENERATORS = {
    "docs/reference/cli": generate_commands,
    "docs/reference/api": generate_api,
    "docs/reference/definitions": generate_definitions,
    "docs/reference/settings": generate_settings,
    "docs/reference/tasks": generate_tasks,
    "docs/reference/experiments": generate_experiments,
}
