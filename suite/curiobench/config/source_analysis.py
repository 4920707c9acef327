"""What a Python source file does and imports, from its syntax tree."""

import ast
import hashlib
import warnings
from collections.abc import Iterator, Set
from functools import lru_cache
from typing import Any, NamedTuple

_MAIN_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
_DYNAMIC_LOADERS = frozenset(
    ("import_module", "__import__", "spec_from_file_location", "SourceFileLoader", "run_path",
     "exec")
)  # fmt: skip
_IGNORED_FIELDS = ("ctx", "kind", "type_comment", "type_ignores", "str")


class Import(NamedTuple):
    level: int  # the number of leading dots
    parts: list[str]  # the last may be an attribute or "*"


class _RemoveInertCode(ast.NodeTransformer):
    """Removes docstrings, `pass` and the body of `if __name__ == "__main__"`."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) in _MAIN_TESTS else node

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, ast.expr) else super().visit(node)


@lru_cache(maxsize=256)
def parse_source(source: bytes) -> ast.Module | None:
    """Return the syntax tree of `source`, or None: running the file reports its syntax error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError):
            return None


@lru_cache(maxsize=256)
def _parse_active_code(source: bytes) -> ast.Module | None:
    tree = parse_source.__wrapped__(source)  # a tree of its own, because it is modified
    return tree and _RemoveInertCode().visit(tree)


def compute_code_digest(source: bytes) -> bytes:
    """Hash `source` without its comments, docstrings, formatting and `__main__` block.

    Unlike `ast.dump`, this omits every empty field, so that the fields that a later Python adds
    to a node do not change the digest.
    """
    tree = _parse_active_code(source)
    if tree is None:
        return hashlib.sha256(source).digest()
    tokens = []
    pending: list[Any] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            tokens.append(f"Constant {item.value!a}")
        elif isinstance(item, ast.AST):
            fields = {
                name: value
                for name, value in sorted(ast.iter_fields(item))
                if value and name not in _IGNORED_FIELDS
            }
            if isinstance(item, ast.JoinedStr):  # Python 3.12 adds empty parts to format specs
                fields = {"values": [v for v in item.values if getattr(v, "value", None) != ""]}
            tokens.append(" ".join([type(item).__name__, *fields]))
            pending += fields.values()
        elif isinstance(item, list):
            tokens.append(f"list {len(item)}")
            pending += item
        else:
            tokens.append(ascii(item))
    return hashlib.sha256("\n".join(tokens).encode()).digest()


def list_import_statements(tree: ast.Module | None) -> list[Import]:
    """Return the imports of all the import statements in `tree`, those in functions included."""
    imports = []
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            imports += [Import(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            imports += [Import(node.level, [*package, alias.name]) for alias in node.names]
    return imports


def list_imports(source: bytes) -> list[Import]:
    """Return what `source` may import: by a statement, or by a string given to `importlib`."""
    imports = list_import_statements(_parse_active_code(source))
    for text in iterate_strings(source):
        name = text.lstrip(".")
        parts = f"{name}*".split(".") if name.endswith(".") else name.split(".")  # "nets." + name
        if parts[0].isidentifier():
            imports.append(Import(len(text) - len(name), parts))
    return imports


def iterate_strings(source: bytes, functions: Set[str] = _DYNAMIC_LOADERS) -> Iterator[str]:
    """Yield every string literal of `source`, if it uses any of `functions`."""
    tree = _parse_active_code(source)
    nodes = list(ast.walk(tree)) if tree else []
    names = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
    if names & functions:
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.JoinedStr) and node.values:  # "nets." of f"nets.v{version}"
                prefix = getattr(node.values[0], "value", None)
                if isinstance(prefix, str):
                    yield prefix[: prefix.rfind(".") + 1]
