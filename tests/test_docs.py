"""The examples in the README, the docs and the docstrings run as printed."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import shrinkage
from shrinkage.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__docs__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")


def test_readme_commands_print_results(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks(ROOT / "README.md", "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(part, comments=True) for line in lines for part in line.split("&&")]
    ours = [command[1:] for command in commands if command[:1] == ["shrinkage"]]
    assert ours
    for arguments in ours:
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        assert stopped.value.code == 0, arguments
        assert capfd.readouterr().out, arguments


def test_docstring_examples_hold():
    names = [found.name for found in pkgutil.walk_packages(shrinkage.__path__, "shrinkage.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names if "__main__" not in name]
    plt.close("all")
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
