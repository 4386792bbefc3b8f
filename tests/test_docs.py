"""The examples in the README, the docs and the docstrings run as printed."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import shrinkage
from shrinkage.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name != "tutorials"]  # Those have tests of their own.

# The examples that read one of these files run apart, where the shared data is at hand.
SHARED_FILES = {"nba_possessions.csv.gz": "sports", "stroup_nin.csv": "trials"}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in GUIDES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__docs__"}
    for block in blocks(page, "python"):
        if not any(name in block for name in SHARED_FILES):
            exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")


def run_on_shared(name, shared, monkeypatch):
    monkeypatch.chdir(shared / "data" / SHARED_FILES[name])
    (block,) = [block for page in PAGES for block in blocks(page, "python") if name in block]
    namespace = {"pd": pd, "sh": shrinkage}
    exec(compile(block, name, "exec"), namespace)
    return namespace


def test_the_players_are_as_uncertain_as_the_guide_says(shared, monkeypatch):
    defenders = run_on_shared("nba_possessions.csv.gz", shared, monkeypatch)["defenders"]
    ranks = defenders.ranks(best="low")
    best = defenders.table.loc[ranks.index[0]]
    assert best.lower < best.estimate < 0 < best.upper
    assert ranks.rank_upper.iloc[0] > len(ranks) / 2


def test_the_field_has_the_published_estimates(shared, monkeypatch):
    fit = run_on_shared("stroup_nin.csv", shared, monkeypatch)["fit"]
    found = fit.varcomp().loc[0, ["variance", "rho_row", "rho_col"]].tolist()
    assert found == pytest.approx([48.713, 0.4375, 0.6555], rel=1e-4)
    assert fit.criterion == pytest.approx(1107.4109, abs=1e-3)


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
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    results = [doctest.testmod(own) for own in modules if ">>>" in Path(own.__file__).read_text("utf-8")]
    plt.close("all")
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
