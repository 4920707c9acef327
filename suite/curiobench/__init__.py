"""A reproducibility benchmark for curiosity-driven reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from curiobench.errors import CuriobenchError as CuriobenchError

__version__ = "0.6.0"

# Loaded on first use, so that the command line and the reports never wait for torch.
_MODULES = {
    "Bonus": "bonuses.base",
    "Encoder": "learning.networks",
    "LogRange": "registry.tuning",
    "RecordRun": "gym.record_run",
    "Spec": "learning.spec",
    "Transitions": "learning.spec",
    "check": "commands.check",
    "compare": "commands.compare",
    "describe": "commands.describe",
    "evaluate": "commands.evaluate",
    "export": "commands.export",
    "import_results": "commands.import_results",
    "list_records": "registry",
    "load": "store.read",
    "load_policy": "commands.evaluate",
    "report": "commands.report",
    "make_bonus": "config.parts",
    "mlp": "learning.networks",
    "promote": "commands.promote",
    "tune": "commands.tune",
    "run": "commands.run",
    "status": "commands.status",
    "verify": "commands.verify",
    "watch": "commands.watch",
}

if TYPE_CHECKING:
    from curiobench.bonuses.base import Bonus as Bonus
    from curiobench.commands.check import check as check
    from curiobench.commands.compare import compare as compare
    from curiobench.commands.describe import describe as describe
    from curiobench.commands.evaluate import evaluate as evaluate
    from curiobench.commands.evaluate import load_policy as load_policy
    from curiobench.commands.export import export as export
    from curiobench.commands.import_results import import_results as import_results
    from curiobench.commands.promote import promote as promote
    from curiobench.commands.report import report as report
    from curiobench.commands.run import run as run
    from curiobench.commands.status import status as status
    from curiobench.commands.tune import tune as tune
    from curiobench.commands.verify import verify as verify
    from curiobench.commands.watch import watch as watch
    from curiobench.config.parts import make_bonus as make_bonus
    from curiobench.gym.record_run import RecordRun as RecordRun
    from curiobench.learning.networks import Encoder as Encoder
    from curiobench.learning.networks import mlp as mlp
    from curiobench.learning.spec import Spec as Spec
    from curiobench.learning.spec import Transitions as Transitions
    from curiobench.registry import list_records as list_records
    from curiobench.registry.tuning import LogRange as LogRange
    from curiobench.store.read import load as load


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'curiobench' has no attribute '{name}'")
    return getattr(import_module(f"curiobench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return ["CuriobenchError", *_MODULES]
