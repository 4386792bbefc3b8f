"""The tutorials print what they show, and their prose quotes what they print.

After a deliberate change, `python scripts/tutorials.py` rewrites the outputs and the pictures.
"""

import re

import matplotlib.pyplot as plt
import pytest
from tutorials import STEP, TUTORIALS, run

DECIMAL = r"\d+\.\d+"

each_page = pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)


def assert_same(printed, shown):
    """The last digit of a decimal may round the other way on another machine."""
    assert re.sub(DECIMAL, "#", printed).split() == re.sub(DECIMAL, "#", shown).split()
    for new, old in zip(re.findall(DECIMAL, printed), re.findall(DECIMAL, shown), strict=True):
        last_digit = 10.0 ** -len(old.partition(".")[2])
        assert float(new) == pytest.approx(float(old), abs=1.01 * last_digit), printed


@each_page
def test_the_code_prints_and_draws_what_is_shown(page, request, monkeypatch):
    if "upworthy.csv" in page.read_text(encoding="utf-8"):
        monkeypatch.chdir(request.getfixturevalue("shared") / "data" / "experiments")
    for step, printed in run(page):
        assert_same(printed, step["output"] or "")
        assert bool(plt.get_fignums()) == bool(step["picture"])


@each_page
def test_the_prose_quotes_the_outputs(page):
    text = page.read_text(encoding="utf-8")
    outputs = "".join(step["output"] or "" for step in STEP.finditer(text))
    prose = re.sub(r"```.*?```|`[^`]*`|\([^)]*CC BY[^)]*\)", "", text, flags=re.DOTALL)
    figure = rf"{DECIMAL}|\d+%"
    quoted = set(re.findall(figure, prose))
    assert quoted
    assert quoted <= set(re.findall(figure, outputs))
