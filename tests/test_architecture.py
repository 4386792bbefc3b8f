"""Imports point down the layers of docs/architecture.md, and no modules import each other in a ring."""

import ast
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import shrinkage

ROOT = Path(shrinkage.__file__).parent
LAYERS = {
    "shrinkage": "cli reports storage league designs trials encoding empirical_bayes mixed relationships "
    "populations estimates formula engine tables display core",
    "shrinkage.league": "fitting result outlook evaluation markets models season reading",
    "shrinkage.engine": "inference objectives search solve families model",
}
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(source, package):
    """Every module of ours that the source names in an import, wherever that stands."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                name = f"{base}.{alias.name}"
                if base == "shrinkage" and name not in FILES and alias.name in shrinkage.__all__:
                    name = getattr(shrinkage, alias.name).__module__
                names.add(name if name in FILES else base)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            names |= {resolve_name(a.value, package) for a in node.args[:1] if isinstance(a, ast.Constant)}
    return names & set(FILES)


@cache
def graph():
    """Without the top package, which only lists the public names, and loads each on first use."""
    return {
        name: imported(path.read_text("utf-8"), name if path.stem == "__init__" else name.rpartition(".")[0])
        for name, path in FILES.items()
        if name not in ("shrinkage", "shrinkage.__main__")
    }


def folder(name, parent):
    return name.removeprefix(parent + ".").split(".")[0] if name.startswith(parent + ".") else None


@pytest.mark.parametrize(
    "source",
    [
        "import shrinkage.mixed.linear",
        "import os, shrinkage.mixed.linear as linear",
        "from shrinkage.mixed import linear",
        "from shrinkage import lmer",
        "from ..mixed.linear import lmer",
        "if TYPE_CHECKING:\n    from ..mixed import linear",
        "def late():\n    return importlib.import_module('shrinkage.mixed.linear')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert imported(source, "shrinkage.engine") == {"shrinkage.mixed.linear"}


@pytest.mark.parametrize("parent", LAYERS)
def test_imports_point_down(parent):
    order = LAYERS[parent].split()
    assert {folder(name, parent) for name in graph()} - {None} == set(order)
    upward = [
        f"{name} imports {other}"
        for name, others in graph().items()
        for other in others
        if folder(name, parent) and folder(other, parent)
        if order.index(folder(other, parent)) < order.index(folder(name, parent))
    ]
    assert upward == []


def test_no_import_cycle():
    TopologicalSorter(graph()).prepare()


def test_the_engine_needs_only_the_core():
    needed = {folder(other, "shrinkage") for name in graph() if ".engine" in name for other in graph()[name]}
    assert needed == {"engine", "core"}


def test_no_part_reaches_for_the_public_names():
    """`import shrinkage` would hide what is used. The version alone may come from there."""
    for name, others in graph().items():
        if "shrinkage" in others:
            assert "from shrinkage import __version__" in FILES[name].read_text("utf-8"), name


def test_a_class_name_has_one_meaning():
    trees = (ast.parse(path.read_text("utf-8")) for path in FILES.values())
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
