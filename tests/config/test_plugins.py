"""A plug-in's identity covers the user's code that it loads, and that code is what runs."""

import importlib
import json
import sys

import pytest

from curiobench import CuriobenchError
from curiobench.config.method import resolve_method
from curiobench.config.overrides import expand_assignments
from curiobench.config.source_analysis import compute_code_digest
from helpers.training import make_trainer, write_files

TASK = "keycorridor-dense"


def format_bonus(header="", statement="pass", value="VALUE"):
    return f"""
import importlib.util, sys, pathlib, torch, curiobench
HERE = pathlib.Path(__file__).parent
{header}
class Constant(curiobench.Bonus):
    def reward(self, batch):
        {statement}
        return torch.full(batch.done.shape, {value})
"""


def compute_bonus_mean(method):
    with make_trainer(TASK, method, rollout_steps=2) as trainer:
        return trainer.advance()["bonus_mean"]


# The path of the module that defines VALUE, and the plug-in's header and statement in `reward`.
IMPORT_CASES = {
    "sibling": ("project/utils.py", "from utils import VALUE", "pass"),
    "in function": ("project/utils.py", "", "from utils import VALUE"),
    "namespace package": ("project/a/b/utils.py", "", "from a.b.utils import VALUE"),
    "transitive": ("project/utils.py", "", "from indirect import VALUE"),
    "pythonpath": ("library/lab_utils.py", "", "from lab_utils import VALUE"),
    "relative": ("project/utils.py", "from .utils import VALUE", "pass"),
    "relative parent": ("other/utils.py", "", "from ..other.utils import VALUE"),
    "sys.path": ("other/far.py", "sys.path.append(f'{HERE}/../other')", "from far import VALUE"),
    "import_module": ("project/utils.py", "", "VALUE = importlib.import_module('utils').VALUE"),
    "computed submodule": (
        "project/nets/v2.py",
        "",
        "VALUE = importlib.import_module(f'nets.v{1 + 1}').VALUE",
    ),
    "computed at load": ("project/v2.py", "VALUE = __import__(f'v{1 + 1}').VALUE", "pass"),
    "by path": ("project/data.py", "exec((HERE / 'data.py').read_text())", "pass"),
}


@pytest.mark.parametrize("case", IMPORT_CASES)
@pytest.mark.slow
def test_edit_to_an_imported_module_changes_the_label_and_the_reward(case, tmp_path, monkeypatch):
    path, header, statement = IMPORT_CASES[case]
    files = {"project/bonus.py": format_bonus(header, statement), "library/unused.py": ""}
    write_files(tmp_path, files | {"project/indirect.py": "from utils import *"})
    monkeypatch.syspath_prepend(tmp_path / "library")
    method = f"ppo+{tmp_path}/project/bonus.py:Constant"
    labels = []
    for source, expected in (("VALUE = 1.0", 1), ("VALUE = 2.0", 2), ("VALUE=2.  # same", 2)):
        write_files(tmp_path, {path: source})
        labels.append(resolve_method(method).label)
        assert compute_bonus_mean(method) == expected
    assert labels[0] != labels[1] == labels[2]


@pytest.mark.parametrize("directory", ["checkout", "site-packages"])
@pytest.mark.parametrize("reference", ["first-sight", "my_package:Constant"])
@pytest.mark.slow
def test_edit_to_an_installed_package_changes_the_label(
    directory, reference, tmp_path, monkeypatch
):
    root = tmp_path / directory
    write_files(
        root,
        {
            "my_package/__init__.py": "from my_package.bonus import Constant",
            "my_package/bonus.py": format_bonus(statement="from .nets import VALUE"),
            "my_package-1.dist-info/METADATA": "Name: my_package\nVersion: 1\n",
            "my_package-1.dist-info/entry_points.txt": (
                "[curiobench.bonuses]\nfirst-sight = my_package:Constant\n"
            ),
        },
    )
    monkeypatch.syspath_prepend(root)
    labels = set()
    for value in (1.0, 2.0):
        write_files(root, {"my_package/nets.py": f"VALUE = {value}"})
        labels.add(resolve_method(f"ppo+{reference}").label)
        assert compute_bonus_mean(f"ppo+{reference}") == value
    assert len(labels) == 2


def test_hash_covers_a_locally_installed_project_but_no_library(tmp_path, monkeypatch):
    write_files(
        tmp_path,
        {
            "bonus.py": format_bonus("import json, third_party, lab_project"),
            "unused.py": "",
            "json.py": "raise ImportError('shadows the standard library')",
            "site-packages/third_party.py": "",
            "site-packages/lab_project.py": "",
            "site-packages/lab-1.dist-info/RECORD": "lab_project.py,,\n",
            "site-packages/lab-1.dist-info/direct_url.json": json.dumps({"dir_info": {}}),
        },
    )
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    plugin = resolve_method(f"ppo+{tmp_path}/bonus.py:Constant").plugin
    assert sorted(path.name for path in plugin.files) == ["bonus.py", "lab_project.py"]


def test_plugins_and_the_calling_program_keep_their_own_modules(tmp_path, monkeypatch):
    source = format_bonus("import utils", "from lazy import FACTOR", "utils.VALUE * FACTOR")
    for value in (1.0, 2.0, 3.0):
        files = {"utils.py": f"VALUE = {value}", "lazy.py": f"FACTOR = {value}", "b.py": source}
        write_files(tmp_path / f"v{value:.0f}", files)
    monkeypatch.syspath_prepend(tmp_path / "v3")
    own_module, path = importlib.import_module("utils"), list(sys.path)
    try:
        with (
            make_trainer(TASK, f"ppo+{tmp_path}/v1/b.py:Constant") as first,
            make_trainer(TASK, f"ppo+{tmp_path}/v2/b.py:Constant") as second,
        ):
            write_files(tmp_path, {"v1/lazy.py": "FACTOR = 9.0"})  # after it was hashed
            assert [run.advance()["bonus_mean"] for run in (first, second, first)] == [1, 4, 1]
    finally:
        assert sys.modules.pop("utils") is own_module
    assert sys.path == path
    assert "lazy" not in sys.modules


def test_import_by_an_unhashed_name_is_an_error(tmp_path):
    source = format_bonus(statement="VALUE = importlib.import_module(f'v{1 + 1}').VALUE")
    write_files(tmp_path, {"bonus.py": source, "v2.py": "VALUE = 1.0"})
    with pytest.raises(CuriobenchError, match="Add `import v2`"):
        compute_bonus_mean(f"ppo+{tmp_path}/bonus.py:Constant")


def test_label_ignores_the_location_and_name_of_the_file(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a/old.py", "b/new.py"], format_bonus(value="1.0")))
    first, second = (resolve_method(f"ppo+{tmp_path}/{n}.py:Constant") for n in ("a/old", "b/new"))
    assert first.label == second.label


def test_resolve_method_rejects_the_hash_of_another_source(tmp_path):
    write_files(tmp_path, {"bonus.py": format_bonus(value="1.0")})
    with pytest.raises(CuriobenchError, match=r"has changed.*not abc123"):
        resolve_method(f"ppo+{tmp_path}/bonus.py:Constant@abc123")


SOURCE = b"""
import a.b as c
from . import d
class E[T](c.F, key=None):
    pass
async def g(x, /, y=0, *, z, w="", **k) -> int:
    with c.h() as i:
        return [f"{x!r:>{y}.2f} {z=}" for j in i if j], {**k, 1: b"", 2.0: ...}, lambda: -x[1:]
"""


def test_code_digest_has_one_value_on_every_python_version():
    assert compute_code_digest(SOURCE).hex()[:16] == "143d48097888bffc"


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (b"\nimport", b'"""Module."""\n# comment\n\nimport', True),
        (b"    pass", b'    """Class."""', True),
        (b"int:\n", b'int:\n    """Function."""\n', True),
        (b'w=""', b"w = (\n u'' ''\n)", True),
        (b"\n", b"\r\n", True),
        (b"-x[1:]\n", b"-x[1:]\nif __name__ == '__main__':\n    g()", True),
        (b"y=0", b"y=0.0", False),
        (b"y=0", b"y=False", False),
        (b"y=0", b"y=None", False),
        (b"x[1:]", b"x[:1]", False),
        (b'z, w=""', b'z="", w', False),
        (b"from . ", b"from .. ", False),
        (b"\nasync def g", b"\nasync def h", False),
    ],
)
def test_code_digest_ignores_only_what_does_not_run(old, new, is_same):
    assert old in SOURCE
    assert (compute_code_digest(SOURCE.replace(old, new)) == compute_code_digest(SOURCE)) == is_same


def resolve_with_setting(directory, declaration):
    source = format_bonus("import dataclasses") + (
        f"    @dataclasses.dataclass(frozen=True)\n    class Settings:\n        {declaration}"
    )
    write_files(directory, {"bonus.py": source})
    return resolve_method(f"ppo+{directory}/bonus.py:Constant")


@pytest.mark.parametrize(
    "default", ["lambda x: x", "torch.relu", "(1, object())", "frozenset('ab')", "float('nan')"]
)
@pytest.mark.slow
def test_load_rejects_a_setting_that_differs_between_processes(default, tmp_path):
    with pytest.raises(CuriobenchError, match=r"Constant\.Settings\.value is .* cannot be stored"):
        resolve_with_setting(tmp_path, f"value: object = {default}")


@pytest.mark.parametrize("default", ["torch.nn.ReLU", "torch.float16", "pathlib.Path('a')"])
@pytest.mark.slow
def test_load_accepts_a_setting_whose_text_is_stable(default, tmp_path):
    method = resolve_with_setting(tmp_path, f"value: 'object' = {default}")
    assert method.types["bonus.value"] is object


@pytest.mark.parametrize("text", ["64,64", "[64,64]", "(64, 64)"])
def test_expand_assignments_rejects_a_comma_list_for_a_tuple(text):
    with pytest.raises(CuriobenchError, match="hidden=64x64 for one tuple"):
        expand_assignments([f"hidden={text}"], resolve_method("ppo").types)


def test_expand_assignments_accepts_variants_of_a_tuple():
    method = resolve_method("ppo")
    variants = expand_assignments(["hidden=8x,16x16", "clip=0.1,0.2"], method.types)
    changes = [dict(method.override_settings(variant).changes) for variant in variants]
    assert [change["agent.hidden"] for change in changes] == [(8,), (8,), (16, 16), (16, 16)]
