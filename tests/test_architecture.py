"""Imports point down the layers of docs/architecture.md."""

import ast
from pathlib import Path

import shrinkage

LAYERS = [
    "cli",
    "reports",
    "league",
    "designs",
    "empirical_bayes",
    "mixed",
    "estimates",
    "formula",
    "engine",
    "partitions",
    "display",
    "files",
]


def test_imports_point_down():
    root, upward = Path(shrinkage.__file__).parent, []
    for path in root.rglob("*.py"):
        home = path.relative_to(root).parts[0].removesuffix(".py")
        if home.startswith("__"):
            continue
        above = LAYERS[: LAYERS.index(home)] if home in LAYERS else LAYERS
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            parts = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) else []
            if parts[:1] == ["shrinkage"] and set(parts[1:2]) & set(above):
                upward.append(f"{path.relative_to(root)} imports {node.module}")
    assert upward == []
